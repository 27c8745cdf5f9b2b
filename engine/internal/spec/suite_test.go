package spec_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/runbook/runbook/engine/internal/spec"
)

func TestTheSchemaOfTestsTakesTheProjectsOwnAndNoMistake(t *testing.T) {
	check := editorWith(t, must(spec.SuiteSchema())(t))
	builtins, examples := must(filepath.Glob("../../../runbooks/tests/*.test.yaml"))(t), must(filepath.Glob("../../../examples/*.test.yaml"))(t)
	if builtins == nil || examples == nil {
		t.Fatal("no test file was found")
	}
	for _, path := range slices.Concat(builtins, examples) {
		if err := check(string(must(os.ReadFile(path))(t))); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
	for _, mistake := range []string{
		"{}", "{name: a, allow: [all]}", "{name: a, expects: {}}", "{name: a, expect: {outcome: failed}}", "{name: a, given: {b: {fails: true}}}", "{name: a, given: {b: {fail: '${{ x }}'}}}",
	} {
		if check("{apiVersion: runbook/v1, kind: Test, runbook: a.yaml, snapshot: b.json, cases: ["+mistake+"]}") == nil {
			t.Errorf("the schema takes the case %s", mistake)
		}
	}
}
