// Package request carries a person's word to the process that runs a runbook, as a ConfigMap
// in the state namespace. Whoever may create one there may stop a run or let it go on, and
// needs no right to write its journal or its lock.
package request

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
)

// label has the id of the run that a request is for.
const label = "runbook.dev/request"

// A Request is an intervention on its way.
type Request struct {
	journal.Intervention
	// To is the address of the run or the process that is to stop, or the token of the one question
	// that is answered. A request that is left over therefore does nothing.
	To string
}

// ConfigMap returns the request as it is stored. The server completes its name.
func (r Request) ConfigMap(namespace, run string) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "runbook-" + string(r.Kind) + "-", Labels: map[string]string{label: run}},
		Immutable:  new(true),
		Data: map[string]string{
			"kind": string(r.Kind), "to": r.To, "user": r.User, "groups": change.Show(r.Groups), "host": r.Host, "reason": r.Reason,
		},
	}
}

func of(object *cluster.Object) Request {
	field := func(key string) string {
		value, _ := change.Keys("data", key).Get(object.Object).(string)
		return value
	}
	r := Request{To: field("to"), Intervention: journal.Intervention{
		Kind: journal.InterventionKind(field("kind")), User: field("user"), Host: field("host"), Reason: field("reason"),
		Time: object.GetCreationTimestamp().UTC(),
	}}
	_ = json.Unmarshal([]byte(field("groups")), &r.Groups) // they are only for the record
	return r
}

// Query picks the requests for a run.
func Query(namespace, run string) cluster.Query {
	return cluster.Query{Resource: cluster.ConfigMaps, Namespace: namespace, Selector: labels.SelectorFromSet(labels.Set{label: run})}
}

// A Watcher can wait for a condition.
type Watcher interface {
	Await(context.Context, cluster.Condition) (cluster.Progress, error)
}

// Find returns the oldest request that is wanted, or nil.
func Find(ctx context.Context, from cluster.Source, q cluster.Query, wanted func(Request) bool) (oldest *journal.Intervention, _ error) {
	objects, err := from.Objects(ctx, q)
	for _, object := range objects {
		if r := of(object); wanted(r) && (oldest == nil || r.Time.Before(oldest.Time)) {
			oldest = &r.Intervention
		}
	}
	return oldest, err
}

// Await is Find, once there is one.
func Await(ctx context.Context, w Watcher, q cluster.Query, wanted func(Request) bool) (journal.Intervention, error) {
	var found *journal.Intervention
	_, err := w.Await(ctx, func(ctx context.Context, from cluster.Reader) (p cluster.Progress, err error) {
		found, err = Find(ctx, from, q, wanted)
		if found == nil {
			p.Wait("", "nobody has asked")
		}
		return p, err
	})
	if err != nil {
		return journal.Intervention{}, err
	}
	return *found, nil
}
