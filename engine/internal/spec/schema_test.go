package spec_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"gopkg.in/yaml.v3"

	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/step"
	"github.com/runbook/runbook/runbooks"
)

// editor returns the check that an editor makes of a file with the schema.
func editor(t *testing.T) func(text string) error {
	return editorWith(t, must(loader(nil).JSONSchema())(t))
}

func editorWith(t *testing.T, printed []byte) func(text string) error {
	compiler := jsonschema.NewCompiler()
	document := must(jsonschema.UnmarshalJSON(bytes.NewReader(printed)))(t)
	must(0, compiler.AddResource("runbook.json", document))(t)
	schema := must(compiler.Compile("runbook.json"))(t)
	return func(text string) error {
		var data any
		if err := yaml.Unmarshal([]byte(text), &data); err != nil {
			return err
		}
		return schema.Validate(data)
	}
}

func TestBuiltinsAndExamplesLoadAndPassTheSchema(t *testing.T) {
	check, l := editor(t), spec.Loader{Kinds: step.Kinds, FS: runbooks.FS}
	for _, pattern := range []string{"runbooks/*.yaml", "runbooks/parts/*.yaml", "examples/*.yaml"} {
		checked := 0
		for _, path := range must(filepath.Glob("../../../" + pattern))(t) {
			if text := string(must(os.ReadFile(path))(t)); strings.Contains(text, "kind: Runbook") {
				if _, err := l.Load(path); err != nil {
					t.Error(err)
				}
				if err := check(text); err != nil {
					t.Errorf("%s: %v", path, err)
				}
				checked++
			}
		}
		if checked == 0 {
			t.Errorf("no runbook matches %s", pattern)
		}
	}
}

func TestEveryPropertyOfTheSchemaIsDescribed(t *testing.T) {
	properties := 0
	var visit func(path string, value any)
	visit = func(path string, value any) {
		switch value := value.(type) {
		case []any:
			for _, element := range value {
				visit(path, element)
			}
		case object:
			for key, inner := range value {
				if strings.HasSuffix(path, "/properties") {
					properties++
					if inner.(object)["description"] == nil {
						t.Errorf("%s/%s has no description; give it a doc tag, or a row in kubernetesDocs", path, key)
					}
				}
				visit(path+"/"+key, inner)
			}
		}
	}
	visit("#", must(jsonschema.UnmarshalJSON(bytes.NewReader(must(loader(nil).JSONSchema())(t))))(t))
	if properties < 300 {
		t.Errorf("only %d properties were seen", properties)
	}
}

func TestTheSchemaRefusesAMisspelling(t *testing.T) {
	check := editor(t)
	for _, text := range []string{example(t), header + everyType, header + part} {
		must(0, check(text))(t)
	}
	for right, wrong := range map[string]string{
		"vars:": "var:", "required:": "requierd:", "type: bool": "type: boolean", "timeout:": "timout:", "10m": "300",
		"rollout:": "rolout:", "selector:": "selecter:", "effect:": "efect:",
	} {
		if check(strings.Replace(example(t), right, wrong, 1)) == nil {
			t.Errorf("%q passes in place of %q", wrong, right)
		}
	}
}
