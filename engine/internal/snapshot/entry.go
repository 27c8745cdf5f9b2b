package snapshot

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/runbook/runbook/engine/internal/cluster"
)

// An entry is one object, in the least memory that can answer both kinds of query.
type entry struct {
	// Object is the trimmed Go type of a built-in, and the metadata of any other.
	metav1.Object
	kind  schema.GroupVersionKind
	whole packed
	// scrubbed is set if whole is fit to be written as it is.
	scrubbed bool
}

// emptyObject returns the Go type of a built-in, and that of any other's metadata.
func emptyObject(kind schema.GroupVersionKind) metav1.Object {
	if empty, err := scheme.Scheme.New(kind); err == nil {
		if typed, ok := empty.(metav1.Object); ok {
			return typed
		}
	}
	return &metav1.PartialObjectMetadata{}
}

func newEntry(kind schema.GroupVersionKind, text []byte) (*entry, error) {
	object, err := typed(kind, text)
	if err != nil {
		return nil, fmt.Errorf("%s %s is malformed: %w; correct the field", kind.Kind, object.GetName(), err)
	}
	if object.GetName() == "" {
		return nil, errors.New("the " + kind.Kind + " has no metadata.name; give it one")
	}
	cluster.Trim(object)
	return &entry{Object: object, kind: kind, whole: pack(text)}, nil
}

// object unpacks the whole object, with whatever loading has filled in.
func (e *entry) object(kind schema.GroupVersionKind) (*cluster.Object, error) {
	object := &cluster.Object{}
	text, err := e.whole.unpack()
	if err == nil {
		err = json.Unmarshal(text, &object.Object)
	}
	if err != nil {
		return nil, fmt.Errorf("%s %s in the snapshot: %w", kind.Kind, e.GetName(), err)
	}
	object.SetGroupVersionKind(kind)
	object.SetNamespace(e.GetNamespace())
	object.SetUID(e.GetUID())
	object.SetOwnerReferences(e.GetOwnerReferences())
	object.SetManagedFields(nil)
	return object, nil
}

// convertAll converts on all cores, and keeps the order.
func convertAll[From, To any](ctx context.Context, all []From, convert func(From) (To, error)) ([]To, error) {
	converted := make([]To, len(all))
	workers := min(runtime.GOMAXPROCS(0), len(all))
	group, ctx := errgroup.WithContext(ctx)
	for first := range workers {
		group.Go(func() (err error) {
			for i := first; i < len(all) && err == nil; i += workers {
				if err = ctx.Err(); err == nil {
					converted[i], err = convert(all[i])
				}
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return converted, nil
}
