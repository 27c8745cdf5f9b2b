package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/step"
)

func TestCheckFailsOnlyForAStaleFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "reference.md")
	if err := os.WriteFile(path, []byte("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	if compare(path) == nil {
		t.Error("a stale file passes")
	}
	for _, do := range []func(string) error{write, compare} {
		if err := do(path); err != nil {
			t.Error(err)
		}
	}
}

func TestEveryFieldIsDescribedAndSharedOnesOnce(t *testing.T) {
	page, err := render()
	if err != nil {
		t.Fatal(err)
	}
	for _, k := range step.Kinds {
		for _, f := range spec.Fields(k.New()) {
			if f.Doc == "" || !strings.Contains(string(page), row("", f)) {
				t.Errorf("%s.%s is not described", k.Name, f.Name)
			}
		}
	}
	for _, f := range append(spec.Fields(&step.WorkloadTarget{}), spec.Fields(&step.Pacing{})...) {
		if n := strings.Count(string(page), row("", f)); n != 1 {
			t.Errorf("%s is described %d times", f.Name, n)
		}
	}
}
