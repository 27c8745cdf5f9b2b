package runner

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/eval"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/spec"
)

func encodeOutputs(outputs map[string]any) json.RawMessage { return []byte(change.Show(outputs)) }

// replay returns what a step gave when it ended, in an earlier process.
func (s *session) replay(ended journal.Step) (outputs map[string]any, err error) {
	if ended.Outputs != nil {
		if err := kjson.Unmarshal(ended.Outputs, &outputs); err != nil {
			return nil, fmt.Errorf("reading the outputs of step %s from the journal: %w", ended.Key, err)
		}
		objects, _ := outputs["objects"].([]any)
		for _, object := range objects {
			s.conceal(object.(map[string]any))
		}
	}
	if ended.Status == journal.Warned {
		err = spec.ErrWarned
	}
	return outputs, err
}

// conceal makes what must not be shown of an object secret.
func (s *session) conceal(object map[string]any) {
	if object["kind"] == cluster.Secrets.Kind && object["apiVersion"] == cluster.Secrets.APIVersion() {
		s.journal.Secrets.AddData(object)
	}
}

// inspect sees each evaluation. It fails one that reads a field which cannot
// exist, and makes text that is computed from a secret a secret too.
func (s *session) inspect(e *eval.Expr, values map[string]any, result any) error {
	_, isText := result.(string)
	for _, read := range e.Reads {
		if s.watcher != nil && read.Path[0] == "run" {
			s.watcher.usesRun = true
		}
		s.concealLastApplied(read, values, isText)
		if s.journal.Secrets.Any() {
			s.concealDerived(result, read.Values(values))
		}
		if read.Optional {
			continue
		}
		if err := s.checkPath(values, read.Path, nil, nil, read.Path[0] == "workload"); err != nil {
			return err
		}
	}
	return nil
}

// concealLastApplied makes kubectl's copy of an object secret wherever an
// expression could show it. A whole object is shown by its name, unless it is
// turned into text.
func (s *session) concealLastApplied(read eval.Read, values map[string]any, asText bool) {
	path := change.Keys("metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	for _, value := range read.Values(values) {
		fields, _ := value.(map[string]any)
		if s.journal.Secrets.Add([]any{path[1:].Get(fields), path[2:].Get(fields)}); asText {
			s.journal.Secrets.Add(path.Get(fields))
		}
		if read.Path[len(read.Path)-1] == corev1.LastAppliedConfigAnnotation {
			s.journal.Secrets.Add(value)
		}
	}
}

// concealDerived makes secret what was computed from a secret among the inputs:
// any text, and in a list or a map whatever is a piece of one. Reading an object
// is not reading its secrets.
func (s *session) concealDerived(result any, inputs []any) {
	for _, input := range inputs {
		if _, isMap := input.(map[string]any); isMap || !s.journal.Secrets.Holds(input) {
			continue
		}
		if _, isText := result.(string); isText {
			s.journal.Secrets.Add(result)
		} else if secret, isText := input.(string); isText {
			decoded, _ := base64.StdEncoding.DecodeString(secret) // as a Secret's data is
			s.concealPieces(result, secret+string(decoded))
		}
	}
}

func (s *session) concealPieces(value any, secret string) {
	if piece, isText := value.(string); isText && strings.Contains(secret, piece) {
		s.journal.Secrets.Add(piece)
	}
	for _, inner := range eval.Children(value, eval.Wildcard) {
		s.concealPieces(inner, secret)
	}
}

// checkPath follows a path through a value, remembering the innermost object on
// the way. Only where a field is missing does it need that object's schema.
func (s *session) checkPath(value any, path []string, object map[string]any, within []string, anyWorkload bool) error {
	if fields, _ := value.(map[string]any); fields["apiVersion"] != nil && fields["kind"] != nil && fields["metadata"] != nil {
		object, within = fields, path
	}
	if value == nil && object != nil {
		return s.checkField(&cluster.Object{Object: object}, within, anyWorkload)
	}
	if len(path) == 0 {
		if s.watcher != nil && object["kind"] == cluster.Pods.Kind && slices.Equal(within, []string{"spec", "nodeName"}) {
			s.watcher.readNodeOf((&cluster.Object{Object: object}).GetUID())
		}
		return nil
	}
	for _, child := range eval.Children(value, path[0]) {
		if err := s.checkPath(child, path[1:], object, within, anyWorkload); err != nil {
			return err
		}
	}
	return nil
}

// checkField lets a workload be asked for a field of any kind of workload, since
// one expression sees them all.
func (s *session) checkField(object *cluster.Object, path []string, anyWorkload bool) error {
	question := fmt.Sprint(object.GetAPIVersion(), object.GetKind(), path, anyWorkload)
	if verdict, asked := s.fields[question]; asked {
		return verdict
	}
	resource, err := s.cluster.Resolve(s.running, cluster.KindName(object.GetAPIVersion(), object.GetKind()))
	if err != nil {
		return nil //nolint:nilerr // a map that only looks like an object has no schema
	}
	resources := []cluster.Resource{resource}
	if anyWorkload && resource.IsWorkload() {
		resources = append(slices.Clone(cluster.Workloads), resource)
	}
	for _, resource := range resources {
		schema, failure := s.cluster.Schema(s.running, resource)
		if failure != nil {
			return failure
		}
		if err = schema.Check(path); err == nil {
			break
		}
		err = fmt.Errorf("%s: %w (if only some versions have it, write ?. before it)", resource.Kind, err)
	}
	s.fields[question] = err
	return err
}
