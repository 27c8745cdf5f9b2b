package txn

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
)

// A reader is a cluster as steps and effects read it. It keeps secrets secret, and
// notes the permissions that are used.
type reader struct {
	cluster.Reader
	txn  *Txn
	need func(cluster.Query)
}

func (t *Txn) reader(from cluster.Reader, need func(cluster.Query)) reader {
	return reader{Reader: from, txn: t, need: need}
}

func (r reader) Objects(ctx context.Context, q cluster.Query) ([]*cluster.Object, error) {
	r.need(q)
	objects, err := r.Reader.Objects(ctx, q)
	for _, object := range objects {
		conceal(r.txn.journal.Secrets, object.Object)
	}
	return objects, err
}

func (r reader) Typed(ctx context.Context, q cluster.Query) ([]metav1.Object, error) {
	r.need(q)
	return r.Reader.Typed(ctx, q)
}

func (r reader) Indexes(ctx context.Context, namespace string) bool {
	return cluster.Indexes(ctx, r.Reader, namespace)
}

func (r reader) Admit(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
	r.txn.Needs.Require(cluster.Pods.Access("create", pod.Namespace, ""))
	return r.Reader.Admit(ctx, pod)
}

// conceal makes what must not be shown of an object secret.
func conceal(secrets *journal.Secrets, object map[string]any) {
	if object["kind"] == cluster.Secrets.Kind && object["apiVersion"] == cluster.Secrets.APIVersion() {
		secrets.AddData(object)
	}
}
