package store

import (
	"context"
	"errors"
	"iter"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
)

type (
	kind struct{ group, kind string }
	name = types.NamespacedName
)

func kindOf(r cluster.Resource) kind { return kind{r.Group, r.Kind} }

func nameOf(object metav1.Object) name {
	return name{Namespace: object.GetNamespace(), Name: object.GetName()}
}

func nameIn(ref cluster.Ref) name { return name{Namespace: ref.Namespace, Name: ref.Name} }

// A History says how an object in the copy relates to the source.
type History struct {
	// Original is the object as the source has it; nil if it was created here.
	Original *cluster.Object
	// Reborn is set if it was deleted here before it was created.
	Reborn bool
}

// A record is one object of the overlay.
type record struct {
	History
	// written is the object as steps left it; nil if only a model has changed it.
	written *cluster.Object
	// status holds what a model says of a workload.
	status  map[string]any
	deleted bool
}

func (s *Store) record(ref cluster.Ref) *record {
	k, n := kindOf(ref.Resource), nameIn(ref)
	if s.overlay[k] == nil {
		s.overlay[k] = map[name]*record{}
	}
	if s.overlay[k][n] == nil {
		s.overlay[k][n] = &record{}
	}
	return s.overlay[k][n]
}

// History returns the history that an object has once the write is saved.
func (s *Store) History(w cluster.Write) History {
	rec := s.overlay[kindOf(w.Ref.Resource)][nameIn(w.Ref)]
	if rec == nil || rec.written == nil && !rec.deleted {
		return History{Original: w.Before}
	}
	return History{Original: rec.Original, Reborn: rec.Reborn || rec.deleted}
}

// CheckVersion refuses what the server would: a write on another state than its own.
func (s *Store) CheckVersion(ctx context.Context, w cluster.Write) error {
	rec, resource := s.overlay[kindOf(w.Ref.Resource)][nameIn(w.Ref)], w.Ref.GVR().GroupResource()
	switch {
	case w.Before == nil:
		existing, err := cluster.Get(ctx, s, w.Ref)
		if existing != nil {
			return apierrors.NewAlreadyExists(resource, w.Ref.Name)
		}
		return err
	case rec != nil && rec.deleted:
		return apierrors.NewNotFound(resource, w.Ref.Name)
	case rec != nil && rec.written != nil && rec.written.GetResourceVersion() != w.Before.GetResourceVersion():
		return apierrors.NewConflict(resource, w.Ref.Name, errors.New("the object has been modified"))
	}
	return nil
}

// Stamp returns the write with the server's bookkeeping in its result.
func (s *Store) Stamp(w cluster.Write) cluster.Write {
	if w.After == nil {
		return w
	}
	stored := withStatus(w.After, fieldsOf(w.Before)["status"])
	if stored.Object["status"] == nil {
		delete(stored.Object, "status")
	}
	metadata, _ := stored.Object["metadata"].(map[string]any)
	stored.Object["metadata"] = maps.Clone(metadata)
	version := s.NewUID()
	stored.SetResourceVersion(string(version))
	uid, generation := version, int64(1)
	switch {
	case w.Before != nil:
		uid, generation = w.Before.GetUID(), w.Before.GetGeneration()
		if w.Ref.Resource != cluster.Nodes && !change.Equal(w.Before.Object["spec"], stored.Object["spec"]) {
			generation++
		}
	case w.Ref.Resource == cluster.Namespaces:
		stored = withStatus(stored.DeepCopy(), map[string]any{"phase": string(corev1.NamespaceActive)})
		change.Keys("metadata", "labels", corev1.LabelMetadataName).Set(stored.Object, w.Ref.Name)
	}
	stored.SetUID(uid)
	stored.SetGeneration(generation)
	w.After, w.Ref.UID = stored, uid
	return w
}

// Save keeps the whole object that a write results in, or its deletion.
func (s *Store) Save(w cluster.Write, history History) {
	rec := s.record(w.Ref)
	rec.History, rec.written, rec.deleted = history, w.After, w.After == nil
	s.version++
}

// SetStatus gives the whole object the status that a model has worked out.
func (s *Store) SetStatus(ref cluster.Ref, status map[string]any) { s.record(ref).status = status }

// Convert returns both sides of a write as their Go types. A node keeps its status.
func (s *Store) Convert(ctx context.Context, w cluster.Write) (was, is metav1.Object, err error) {
	if w.Ref.Resource == cluster.Nodes || w.Ref.Resource == cluster.Pods {
		_ = s.Load(ctx, w.Ref.Resource, w.Ref.Namespace) // for their status; the models say what they lack
	}
	was = Get[metav1.Object](s, w.Ref.Resource, w.Ref.Namespace, w.Ref.Name)
	if was == nil && w.Before != nil {
		if was, err = cluster.ToTyped(w.Before); err != nil {
			return nil, nil, err
		}
	}
	switch node, isNode := was.(*corev1.Node); {
	case w.After == nil:
	case isNode && w.Before != nil:
		is, err = editedNode(node, w)
	default:
		is, err = cluster.ToTyped(w.After)
	}
	return was, is, err
}

// editedNode converts only what the models read, since a step may edit thousands.
func editedNode(node *corev1.Node, w cluster.Write) (*corev1.Node, error) {
	edited := *node
	edited.Labels, edited.Annotations, edited.ResourceVersion = w.After.GetLabels(), w.After.GetAnnotations(), w.After.GetResourceVersion()
	if change.Equal(w.Before.Object["spec"], w.After.Object["spec"]) {
		return &edited, nil
	}
	spec, _ := w.After.Object["spec"].(map[string]any)
	edited.Spec = corev1.NodeSpec{}
	return &edited, runtime.DefaultUnstructuredConverter.FromUnstructured(spec, &edited.Spec)
}

// A Divergence is an object that is not as the source has it.
type Divergence struct {
	Key cluster.Key
	// Created and Deleted are both false for one that was edited.
	Created, Deleted bool
}

// Divergences yields the objects that steps have written, and all that are gone.
func (s *Store) Divergences() iter.Seq[Divergence] {
	return func(yield func(Divergence) bool) {
		for k, records := range s.overlay {
			for n, rec := range records {
				key := cluster.Key{Group: k.group, Kind: k.kind, Namespace: n.Namespace, Name: n.Name}
				created := rec.written != nil && rec.Original == nil
				if (rec.written != nil || rec.deleted) && !yield(Divergence{Key: key, Created: created, Deleted: rec.deleted}) {
					return
				}
			}
		}
	}
}

// Define serves the resource of a CRD that exists only here.
func (s *Store) Define(crd *cluster.Object) error {
	definitions, err := cluster.Defined([]byte(change.Show(crd.Object)))
	for _, d := range definitions {
		s.defined, s.schemas[d.Resource] = append(s.defined, d.Served), d.Schema
	}
	return err
}

// OnlyHere reports whether the source lacks an object's namespace or CRD.
func (s *Store) OnlyHere(ref cluster.Ref) bool {
	_, defined := s.schemas[ref.Resource]
	namespace := Get[*corev1.Namespace](s, cluster.Namespaces, "", ref.Namespace)
	return defined || namespace != nil && Imagined(namespace.UID)
}
