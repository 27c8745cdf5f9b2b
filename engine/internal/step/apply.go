package step

import (
	"cmp"
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/text"
)

// Apply creates objects, or merges into them.
type Apply struct {
	Objects   []Manifest `json:"objects" doc:"The objects, in the order in which to apply them."`
	Files     spec.Files `json:"files" doc:"Files of manifests, to apply after objects, by literal paths from this file. Each may hold several documents or a List, as YAML or JSON. Nothing in them is a template."`
	Namespace string     `json:"namespace" doc:"The namespace of those that name none; by default the context's."`
	IfAbsent  bool       `json:"ifAbsent" doc:"Only creates: an object that exists is left as it is."`
	Pacing
}

// A Manifest is a whole object, as a runbook gives it.
type Manifest map[string]any

// Validate demands what identifies the object.
func (m Manifest) Validate() error {
	if object := (&cluster.Object{Object: m}); object.GetAPIVersion() == "" || object.GetKind() == "" || object.GetName() == "" {
		return errors.New("an object needs apiVersion, kind and metadata.name; a generated name could not be found again")
	}
	return nil
}

// Check demands something to apply.
func (a *Apply) Check(given spec.Given) error {
	if given("objects", "files") == 0 {
		return errors.New("there is nothing to apply; give objects, files or both")
	}
	return nil
}

// Validate refuses a list that came out empty.
func (a *Apply) Validate() error {
	if len(a.Objects)+len(a.Files) == 0 {
		return spec.Faultf("objects", "the list of objects is empty; give at least one, or skip the step with when")
	}
	return nil
}

// Run implements Action. Objects go one by one, since each may need the last.
func (a *Apply) Run(ctx context.Context, r Runner) (Outputs, error) {
	manifests := slices.Clone(a.Objects)
	for _, object := range a.Files {
		manifests = append(manifests, object)
	}
	var refs []cluster.Ref
	err := inBatches(ctx, r, a.Pacing, manifests, func(batch []Manifest) error {
		for _, manifest := range batch {
			ref, err := a.apply(ctx, r, manifest)
			if err != nil {
				return err
			}
			refs = append(refs, ref)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return current(ctx, r, "objects", refs)
}

// current gives the objects as they are now, under that name.
func current(ctx context.Context, r Runner, name string, refs []cluster.Ref) (Outputs, error) {
	objects, err := cluster.GetAll(ctx, r, refs, cluster.WithStatus)
	list := []any{}
	for _, object := range objects {
		if object != nil {
			list = append(list, object.Object)
		}
	}
	return Outputs{name: list}, err
}

func (a *Apply) apply(ctx context.Context, r Runner, manifest Manifest) (cluster.Ref, error) {
	wanted := &cluster.Object{Object: runtime.DeepCopyJSON(manifest)}
	resource, err := r.Resolve(ctx, cluster.KindName(wanted.GetAPIVersion(), wanted.GetKind()))
	if err != nil {
		return cluster.Ref{}, err
	}
	wanted.SetNamespace(cmp.Or(wanted.GetNamespace(), a.Namespace, r.Namespace()))
	if !resource.Namespaced {
		wanted.SetNamespace("")
	}
	cluster.Unbind(wanted)
	ref := resource.Ref(wanted)
	// Elsewhere in a manifest, null asks for the default.
	removes := nullKeys([]any{wanted.Object["metadata"], wanted.Object["data"]})
	var kept []string
	merge := func(earlier map[string]any) error {
		return r.Do(ctx, effect.Edits(effect.Edit{Verb: effect.Ensure, Ref: ref, Named: true, Loose: true, Removes: removes, Mutate: func(object map[string]any) error {
			if len(object) == 0 {
				mergePatch(object, wanted.Object)
				return nil
			}
			if a.IfAbsent {
				return nil
			}
			err := mergeManifest(object, wanted.Object, earlier)
			kept = leftOver(object, wanted.Object)
			return err
		}}))
	}
	err = merge(nil)
	if err == nil && kept != nil {
		r.Warn("%s keeps %s, which kubectl apply would remove; set a field to null to remove it", ref, text.Fold(kept, ", "))
	}
	if !apierrors.IsInvalid(err) {
		return ref, err
	}
	// What is left of an earlier manifest may not go with this one, as a value with a valueFrom.
	live, _ := cluster.Get(ctx, r, ref) // without it, the first failure stands
	earlier := lastApplied(live)
	delete(earlier, "metadata") // which is not at fault, and holds others' labels and annotations
	if earlier == nil {
		return ref, err
	}
	if again := merge(earlier); apierrors.IsInvalid(again) {
		return ref, err
	} else if again != nil {
		return ref, again
	}
	r.Warn("%s: the manifest is not valid beside what kubectl last applied, so the fields that only that had are removed", ref)
	return ref, nil
}

// lastApplied returns the manifest that kubectl has recorded on an object, or nil.
func lastApplied(live *cluster.Object) (manifest map[string]any) {
	if live != nil {
		_ = kjson.Unmarshal([]byte(live.GetAnnotations()[corev1.LastAppliedConfigAnnotation]), &manifest)
	}
	return manifest
}

// leftOver returns the fields of a merged object that only kubectl's last manifest had.
func leftOver(merged, manifest map[string]any) (paths []string) {
	earlier := lastApplied(&cluster.Object{Object: merged})
	if earlier == nil {
		return nil
	}
	if len((&cluster.Object{Object: earlier}).GetAnnotations()) == 0 {
		change.Keys("metadata", "annotations").Set(earlier, nil) // kubectl records an empty map
	}
	pruned := runtime.DeepCopyJSON(merged)
	if mergeManifest(pruned, manifest, earlier) != nil {
		return nil
	}
	for _, f := range change.Diff(merged, pruned) {
		if f.After == nil {
			paths = append(paths, f.Path.String())
		}
	}
	return paths
}
