package spec_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/step"
)

type object = map[string]any

// header comes before a body, which therefore starts on line 4.
const header = "apiVersion: runbook/v1\nkind: Runbook\nmetadata: {name: test}\n"

// loader has the given bodies as its built-ins, by name.
func loader(builtins map[string]string) spec.Loader {
	files := fstest.MapFS{}
	for name, body := range builtins {
		files[name+".yaml"] = &fstest.MapFile{Data: []byte(header + body)}
	}
	return spec.Loader{Kinds: step.Kinds, FS: files}
}

func parse(body string) (*spec.Runbook, error) {
	return loader(nil).Parse("test.yaml", []byte(header+body))
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func example(t testing.TB) string { return string(must(os.ReadFile("testdata/move-web.yaml"))(t)) }

// A trip is a walk in which every step succeeds and finds one Deployment, except
// that a step whose name starts with "fail" fails.
type trip struct {
	tasks   []*spec.Task
	outputs object
}

func walk(r *spec.Runbook, set ...string) (*trip, error) {
	invocation, err := r.Bind(spec.Input{Set: set})
	if err != nil {
		return nil, err
	}
	tr := &trip{}
	tr.outputs, err = invocation.Walk(spec.Walker{RunID: "run-1", Secrets: &journal.Secrets{}, Visit: tr.visit})
	return tr, err
}

func (tr *trip) visit(task *spec.Task) (object, error) {
	tr.tasks = append(tr.tasks, task)
	err := task.Err
	if strings.HasPrefix(task.Name, "fail") {
		err = errors.New("it failed")
	}
	switch {
	case task.Skipped:
		return nil, nil
	case err != nil && task.Warn:
		return nil, spec.ErrWarned
	}
	return object{"objects": []any{object{
		"apiVersion": "apps/v1", "kind": "Deployment", "metadata": object{"name": "web"}, "spec": object{"replicas": int64(2)},
	}}}, err
}

// lines gives "key name" for each task, with a skipped one's name in brackets.
func (tr *trip) lines() []string {
	var lines []string
	for _, task := range tr.tasks {
		format := "%s %s"
		if task.Skipped {
			format = "%s (%s)"
		}
		lines = append(lines, fmt.Sprintf(format, task.Key, task.Name))
	}
	return lines
}

// run loads, binds and walks a body.
func run(body string, set ...string) (*trip, error) {
	r, err := parse(body)
	if err != nil {
		return nil, err
	}
	return walk(r, set...)
}

func wantEqual(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func wantJSON(t *testing.T, got any, want string) {
	t.Helper()
	if text := string(must(json.Marshal(got))(t)); text != want {
		t.Errorf("got  %s\nwant %s", text, want)
	}
}

// wantFaults checks that err holds just these faults, each given as parts of its
// one-line form with " … " between them.
func wantFaults(t *testing.T, err error, want ...string) {
	t.Helper()
	var faults spec.Errors
	if !errors.As(err, &faults) || len(faults) != len(want) {
		t.Errorf("got:\n%v\nwant %d faults: %q", err, len(want), want)
		return
	}
	for i, fault := range faults {
		for part := range strings.SplitSeq(want[i], " … ") {
			if !strings.Contains(fault.Brief(), part) {
				t.Errorf("got  %s\nwant %s", fault.Brief(), want[i])
				break
			}
		}
	}
}
