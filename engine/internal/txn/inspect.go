package txn

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/eval"
	"github.com/runbook/runbook/engine/internal/journal"
)

// An inspector sees each expression that is evaluated.
type inspector struct {
	ctx     context.Context
	txn     *Txn
	secrets *journal.Secrets
	// verdicts holds what schemas have said about fields.
	verdicts map[string]error
}

func newInspector(ctx context.Context, t *Txn) *inspector {
	return &inspector{ctx: ctx, txn: t, secrets: t.run.Secrets, verdicts: map[string]error{}}
}

// inspect fails an evaluation that reads a field which cannot
// exist, and makes text that is computed from a secret a secret too.
func (in *inspector) inspect(e *eval.Expr, values map[string]any, result any) error {
	for _, read := range e.Reads {
		if read.Path[0] == "run" {
			in.txn.Needs.Run = true
		}
		in.concealLastApplied(read, values, result)
		if in.secrets.Any() {
			in.concealDerived(result, read.Values(values))
		}
		if read.Optional {
			continue
		}
		if err := in.checkPath(values, read.Path, place{anyWorkload: read.Path[0] == "workload"}); err != nil {
			return err
		}
	}
	return nil
}

// concealLastApplied makes kubectl's copy of an object secret wherever an
// expression could show it. A whole object is shown by its name, unless it is
// turned into text.
func (in *inspector) concealLastApplied(read eval.Read, values map[string]any, result any) {
	_, asText := result.(string)
	path := change.Keys("metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	for _, value := range read.Values(values) {
		fields, _ := value.(map[string]any)
		in.secrets.Add([]any{path[1:].Get(fields), path[2:].Get(fields)})
		if asText {
			in.secrets.Add(path.Get(fields))
		}
		if read.Path[len(read.Path)-1] == corev1.LastAppliedConfigAnnotation {
			in.secrets.Add(value)
		}
	}
}

// concealDerived makes secret what was computed from a secret among the inputs:
// any text, and in a list or a map whatever is a piece of one. Reading an object
// is not reading its secrets.
func (in *inspector) concealDerived(result any, inputs []any) {
	for _, input := range inputs {
		if _, isMap := input.(map[string]any); isMap || !in.secrets.Holds(input) {
			continue
		}
		if _, isText := result.(string); isText {
			in.secrets.Add(result)
		} else if secret, isText := input.(string); isText {
			decoded, _ := base64.StdEncoding.DecodeString(secret) // as a Secret's data is
			in.concealPieces(result, secret+string(decoded))
		}
	}
}

func (in *inspector) concealPieces(value any, secret string) {
	if piece, isText := value.(string); isText && strings.Contains(secret, piece) {
		in.secrets.Add(piece)
	}
	for _, inner := range eval.Children(value, eval.Wildcard) {
		in.concealPieces(inner, secret)
	}
}

// A place is where a path has led: into an object, at a path within that.
type place struct {
	object map[string]any
	within []string
	// anyWorkload is set where one expression sees every kind of workload, and so may
	// ask one for a field of another.
	anyWorkload bool
}

// checkPath follows a path through a value, remembering the innermost object on
// the way. Only where a field is missing does it need that object's schema.
func (in *inspector) checkPath(value any, path []string, at place) error {
	if fields, _ := value.(map[string]any); fields["apiVersion"] != nil && fields["kind"] != nil && fields["metadata"] != nil {
		at.object, at.within = fields, path
	}
	if value == nil && at.object != nil {
		return in.checkField(at)
	}
	if len(path) == 0 {
		if at.object["kind"] == cluster.Pods.Kind && slices.Equal(at.within, []string{"spec", "nodeName"}) {
			in.txn.world.ReadsNodeOf((&cluster.Object{Object: at.object}).GetUID())
		}
		return nil
	}
	for _, child := range eval.Children(value, path[0]) {
		if err := in.checkPath(child, path[1:], at); err != nil {
			return err
		}
	}
	return nil
}

// checkField fails if the object's schema has no such field.
func (in *inspector) checkField(at place) error {
	object := &cluster.Object{Object: at.object}
	question := fmt.Sprint(object.GetAPIVersion(), object.GetKind(), at.within, at.anyWorkload)
	if verdict, asked := in.verdicts[question]; asked {
		return verdict
	}
	resource, err := in.txn.world.Resolve(in.ctx, cluster.KindName(object.GetAPIVersion(), object.GetKind()))
	if err != nil {
		return nil //nolint:nilerr // a map that only looks like an object has no schema
	}
	resources := []cluster.Resource{resource}
	if at.anyWorkload && resource.IsWorkload() {
		resources = append(slices.Clone(cluster.Workloads), resource)
	}
	for _, resource := range resources {
		schema, failure := in.txn.world.Schema(in.ctx, resource)
		if failure != nil {
			return failure
		}
		err = schema.Check(at.within)
		if err == nil {
			break
		}
		err = fmt.Errorf("%s: %w (if only some versions have it, write ?. before it)", resource.Kind, err)
	}
	in.verdicts[question] = err
	return err
}
