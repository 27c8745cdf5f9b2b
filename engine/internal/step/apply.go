package step

import (
	"cmp"
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/spec"
)

// Apply creates objects, or merges into them.
type Apply struct {
	Objects   []Manifest `json:"objects" required:"true" doc:"The objects, in the order in which to apply them."`
	Namespace string     `json:"namespace" doc:"The namespace of those that name none; by default the context's."`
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

// Validate refuses a list that came out empty.
func (a *Apply) Validate() error {
	if len(a.Objects) == 0 {
		return spec.Faultf("objects", "the list of objects is empty; give at least one, or skip the step with when")
	}
	return nil
}

// Run implements Action. Objects go one by one, since each may need the last.
func (a *Apply) Run(ctx context.Context, r Runner) (Outputs, error) {
	var refs []cluster.Ref
	err := inBatches(ctx, r, a.Pacing, a.Objects, func(batch []Manifest) error {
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
	edit := effect.Edit{Verb: effect.Ensure, Ref: ref, Named: true, Loose: true, Removes: removes, Mutate: func(object map[string]any) error {
		if len(object) == 0 || resource.IsCustom() || resource == cluster.Definitions {
			mergePatch(object, wanted.Object)
			return nil
		}
		return mergeManifest(object, wanted.Object)
	}}
	return ref, r.Do(ctx, effect.Edits(edit))
}
