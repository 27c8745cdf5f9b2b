package lab

import (
	"context"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"
)

// A Writer is somebody else who works on the cluster, under a field manager of
// their own. Its methods take a manifest that need only name its object.
type Writer struct {
	life Life
	name string
}

// Writer returns a second writer, whose field manager is name.
func (f Life) Writer(name string) Writer { return Writer{f, name} }

// Patch merges a manifest into its object, as a JSON merge patch.
func (w Writer) Patch(manifest string) {
	w.life.t.Helper()
	client, object := w.find(manifest)
	must(w.life.t, w.patch(w.life.t.Context(), client, object))
}

// Churn keeps changing an object's annotation NAME/beat, where NAME is the
// writer's, so that others meet conflicts. It begins before it returns.
func (w Writer) Churn(manifest string) (stop func()) {
	w.life.t.Helper()
	client, object := w.find(manifest)
	beats := 0
	write := func(ctx context.Context) error {
		beats++
		object.SetAnnotations(map[string]string{w.name + "/beat": strconv.Itoa(beats)})
		return w.patch(ctx, client, object)
	}
	must(w.life.t, write(w.life.t.Context()))
	return w.life.repeat(write)
}

func (w Writer) find(manifest string) (dynamic.ResourceInterface, *unstructured.Unstructured) {
	w.life.t.Helper()
	object := &unstructured.Unstructured{}
	must(w.life.t, yaml.Unmarshal([]byte(manifest), object))
	kind := object.GroupVersionKind()
	resource, err := w.life.lab.own.resourceOf(kind)
	must(w.life.t, err)
	return w.life.lab.own.dynamic.Resource(kind.GroupVersion().WithResource(resource.Name)).Namespace(object.GetNamespace()), object
}

func (w Writer) patch(ctx context.Context, client dynamic.ResourceInterface, object *unstructured.Unstructured) error {
	body, err := object.MarshalJSON()
	if err != nil {
		return err
	}
	_, err = client.Patch(ctx, object.GetName(), types.MergePatchType, body, metav1.PatchOptions{FieldManager: w.name})
	return err
}
