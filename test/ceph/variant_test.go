package ceph

import (
	"slices"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/runbook/runbook/runbooks"
	"github.com/runbook/runbook/test/drive"
)

type mapping = map[string]any

// variant writes a copy of ceph-csi-infra in which the steps that edit returns
// take the place of the named one.
func variant(t *testing.T, name string, edit func(step mapping) []any) string {
	t.Helper()
	found := false
	var walk func(group mapping)
	walk = func(group mapping) {
		steps, _ := group["steps"].([]any)
		for i, step := range steps {
			if step.(mapping)["name"] == name {
				group["steps"], found = slices.Concat(steps[:i], edit(step.(mapping)), steps[i+1:]), true
				return
			}
			walk(step.(mapping))
		}
	}
	runbook := builtin(t)
	walk(runbook)
	if !found {
		t.Fatalf("ceph-csi-infra has no step %q", name)
	}
	text, err := yaml.Marshal(runbook)
	if err != nil {
		t.Fatal(err)
	}
	return drive.File(t, "ceph-csi-infra.yaml", string(text))
}

func builtin(t *testing.T) (runbook mapping) {
	t.Helper()
	text, err := runbooks.FS.ReadFile("ceph-csi-infra.yaml")
	if err == nil {
		err = yaml.Unmarshal(text, &runbook)
	}
	if err != nil {
		t.Fatal(err)
	}
	return runbook
}

// stepNames lists a group's steps in order, with those of its loops in their place.
func stepNames(group mapping) (names []string) {
	for _, step := range group["steps"].([]any) {
		if step := step.(mapping); step["steps"] != nil {
			names = append(names, stepNames(step)...)
		} else {
			names = append(names, step["name"].(string))
		}
	}
	return names
}

// impatientAt gives a short deadline to one step that can never end.
func impatientAt(t *testing.T, name string) string {
	t.Helper()
	return variant(t, name, func(step mapping) []any {
		step["timeout"] = "3s"
		return []any{step}
	})
}

const forcedFailure = "This failure is forced."

// failingAfter adds a check that cannot hold, and that only a cluster can show to be false.
func failingAfter(t *testing.T, name string) string {
	t.Helper()
	return variant(t, name, func(step mapping) []any {
		return []any{step, mapping{"name": "Fail", "assert": mapping{
			"resource": "nodes", "all": true, "that": "len(objects) == 0", "message": forcedFailure,
		}}}
	})
}
