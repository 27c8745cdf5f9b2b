package engine_test

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/runbook/runbook/engine"
	"github.com/runbook/runbook/engine/internal/runner"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/trial"
	"github.com/runbook/runbook/runbooks"
)

func TestTheCasesOfBuiltinsAndExamplesPass(t *testing.T) {
	report, err := engine.Test(t.Context(), "../runbooks", "../examples")
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range report.Files {
		if file.Errors != nil {
			t.Error(file.Errors)
		}
	}
	if !report.Passed {
		var text strings.Builder
		_ = report.WriteText(&text, trial.OfFailures) // a Builder takes all
		t.Error(text.String())
	}
}

func TestEveryBuiltinAndExampleHasCases(t *testing.T) {
	for _, name := range runner.Loader.Builtins() {
		wantCases(t, name, "../runbooks/tests/"+name+".test.yaml")
	}
	examples, _ := filepath.Glob("../examples/*.yaml") // a valid pattern
	examples = slices.DeleteFunc(examples, func(path string) bool {
		return strings.HasSuffix(path, ".test.yaml") || strings.HasSuffix(path, ".params.yaml")
	})
	if len(examples) == 0 {
		t.Fatal("there is no example")
	}
	for _, path := range examples {
		wantCases(t, path, strings.TrimSuffix(path, ".yaml")+".test.yaml")
	}
}

// wantCases demands a test of that runbook, with a success and a failure in the middle.
func wantCases(t *testing.T, ref, path string) {
	t.Helper()
	runbook, err := runner.Loader.Load(ref)
	if err != nil {
		t.Error(err)
		return
	}
	suite, err := runner.Loader.LoadSuite(path)
	if err != nil {
		t.Errorf("%s needs a test: %v", ref, err)
		return
	}
	if suite.Runbook.Digest() != runbook.Digest() {
		t.Errorf("%s tests %s, and not %s", path, suite.Runbook.Name, ref)
	}
	for _, outcomes := range [][]engine.Outcome{{engine.Succeeded}, {engine.RolledBack, engine.NeedsAttention}} {
		if !slices.ContainsFunc(suite.Cases, func(c *spec.Case) bool { return slices.Contains(outcomes, c.Outcome) }) {
			t.Errorf("%s has no case that expects one of %v", path, outcomes)
		}
	}
}

func TestNoTestIsEmbeddedAsABuiltin(t *testing.T) {
	err := fs.WalkDir(runbooks.FS, ".", func(name string, _ fs.DirEntry, err error) error {
		if spec.IsSuite(filepath.Join("../runbooks", name)) {
			t.Errorf("runbooks/%s is a test, and would be listed as a built-in; move it to runbooks/tests", name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
