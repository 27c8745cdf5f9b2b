package spec_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/step"
)

const appliesApp = "steps:\n- {name: Apply, apply: {files: app.yaml}}"

// loadBeside loads a body from a folder that also holds the files.
func loadBeside(t *testing.T, body string, files map[string]string) (*spec.Runbook, error) {
	t.Helper()
	dir := t.TempDir()
	files["test.yaml"] = header + body
	for name, text := range files {
		path := filepath.Join(dir, name)
		must("", os.MkdirAll(filepath.Dir(path), 0o700))(t)
		must("", os.WriteFile(path, []byte(text), 0o600))(t)
	}
	return loader(nil).Load(filepath.Join(dir, "test.yaml"))
}

func applied(t *testing.T, r *spec.Runbook) spec.Files {
	t.Helper()
	return must(walk(r))(t).tasks[0].Action.(*step.Apply).Files
}

func TestManifestsReadAlikeHoweverTheyAreSaved(t *testing.T) {
	const (
		first  = `{"apiVersion":"v1","data":{"text":"${{ params.x }} é\n"},"immutable":true,"kind":"ConfigMap","metadata":{"labels":{"on":"no"},"name":"a"}}`
		second = `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"b"}}`
		plain  = "---\n# nothing\n---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, labels: {on: no}}\nimmutable: yes\ndata:\n  text: |\n    ${{ params.x }} é\n---\n" + second + "\n---\n"
	)
	utf16 := must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain))(t)
	for name, text := range map[string]string{
		"plain": plain, "BOM": "\ufeff" + plain, "CRLF": strings.ReplaceAll(plain, "\n", "\r\n"), "UTF-16": utf16,
		"a List in JSON":     "{\n\t\"kind\": \"List\",\n\t\"items\": [" + first + "," + second + "]}",
		"a list of one kind": "{apiVersion: v1, kind: ConfigMapList, items: [" + first + ", {metadata: {name: b}}]}",
	} {
		t.Run(name, func(t *testing.T) {
			wantJSON(t, applied(t, must(loadBeside(t, appliesApp, map[string]string{"app.yaml": text}))(t)), "["+first+","+second+"]")
		})
	}
}

func TestManifestsAreAmongTheSources(t *testing.T) {
	load := func(password string) *spec.Runbook {
		return must(loadBeside(t, "steps:\n- {name: Use, use: parts/part.yaml}", map[string]string{
			"parts/part.yaml": header + "steps:\n- {name: Apply, apply: {files: [./map.yaml, ../secret.yaml]}}",
			"parts/map.yaml":  "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}",
			"secret.yaml":     "{apiVersion: v1, kind: Secret, metadata: {name: b}, stringData: {password: " + password + "}}",
		}))(t)
	}
	r := load("one")
	wantEqual(t, r.Sensitive, []string{"secret.yaml"})
	wantEqual(t, len(applied(t, r)), 2)
	wantEqual(t, applied(t, must(loader(nil).Restore(r.Root, r.Sources))(t)), applied(t, r))
	if r.Digest() != load("one").Digest() || r.Digest() == load("two").Digest() {
		t.Error("the digest does not follow the manifests")
	}
}

func TestAFaultAroundManifestsHasItsPlace(t *testing.T) {
	const sound = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n"
	for text, want := range map[string]string{
		sound + "---\nkind: Job\napiVersion: batch/v1\nmetadata: {generateName: a}": "app.yaml:5:1: the Job needs metadata.name",
		sound + "---\nreplicas: 3":                  "app.yaml:3:1: a manifest needs apiVersion and kind",
		"kind: List\nitems:\n- " + sound + "- text": "app.yaml:4:3: a manifest must be a map",
		"apiVersion: v1\nkind: Secret\nstringData: {a: hunter2, a: hunter2}\nmetadata: {name: a}": "app.yaml:3: … duplicate key",
		"kind: Secret\nstringData: {a: \"hunter2}":                                                "app.yaml:2:",
		"# nothing\n":             "app.yaml: the file is empty",
		"{kind: List, items: []}": "app.yaml:1:1: the list is empty",
		header:                    "app.yaml:2:1: this is a runbook",
		sound + "#" + strings.Repeat("x", spec.MaxFileSize): "app.yaml: the file is larger than the limit",
	} {
		_, err := loadBeside(t, appliesApp, map[string]string{"app.yaml": text})
		wantFaults(t, err, want)
		if strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("a secret is shown: %v", err)
		}
	}
	for files, want := range map[string]string{
		"gone.yaml": "cannot be read", "/app.yaml": "must be relative", "'*.yaml'": "no pattern", ".": "it is a folder",
		"'https://example.com/app.yaml'": "download it", "'${{ run.id }}.yaml'": "cannot come from an expression",
		"[{a: b}]": "must be a file's path", "[]": "is empty", "null": "nothing to apply",
	} {
		_, err := loadBeside(t, "steps:\n- {name: Apply, apply: {files: "+files+"}}", map[string]string{"app.yaml": sound})
		wantFaults(t, err, "test.yaml:5: … "+want)
	}
}

func TestManifestsAreLimitedTogether(t *testing.T) {
	body, files := "steps:", map[string]string{}
	for i := range spec.MaxManifestsSize/spec.MaxFileSize + 1 {
		name := fmt.Sprint(i, ".yaml")
		files[name] = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n#" + strings.Repeat("x", spec.MaxFileSize-100)
		body += "\n- {name: Apply, apply: {files: " + name + "}}"
	}
	_, err := loadBeside(t, body, files)
	wantFaults(t, err, "test.yaml:13: … more than the limit of 8 MiB")
}
