package spec_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"gopkg.in/yaml.v3"

	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/step"
)

// savings returns a clean file as people and their tools save it.
func savings(t *testing.T, clean string) map[string]string {
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	var data any
	must(0, yaml.Unmarshal([]byte(clean), &data))(t)
	compact := string(must(json.Marshal(data))(t))
	escaped := strings.NewReplacer("/", `\/`, "🙂", `\ud83d\ude42`).Replace(compact)
	return map[string]string{
		"BOM":               "\ufeff" + clean,
		"CRLF":              crlf,
		"UTF-16 LE":         must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf))(t),
		"UTF-16 BE":         must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(clean))(t),
		"leading ---":       "# Mine.\n---\n" + clean,
		"trailing ---":      clean + "---\n",
		"no last newline":   strings.TrimSpace(clean),
		"trailing spaces":   strings.ReplaceAll(clean, "\n", "  \n"),
		"JSON":              compact,
		"JSON with tabs":    "\ufeff" + string(must(json.MarshalIndent(data, "", "\t"))(t)),
		"JSON with escapes": escaped,
		"JSON after ---":    "# Mine.\n---\n" + escaped + "\n---\n",
	}
}

func TestARunbookReadsTheSameHoweverItIsSaved(t *testing.T) {
	read := func(t *testing.T, text string) []any {
		tr := must(walk(must(loader(nil).Parse("test.yaml", []byte(text)))(t), "nodes=a,b"))(t)
		return []any{tr.lines(), tr.tasks[2].Action.(*step.Label).Set, tr.tasks[3].Action.(*step.Place).Placement, tr.tasks[4].Timeout}
	}
	for name, text := range savings(t, example(t)) {
		t.Run(name, func(t *testing.T) { wantEqual(t, read(t, text), read(t, example(t))) })
	}
}

func TestParametersReadTheSameHoweverTheyAreSaved(t *testing.T) {
	r := must(parse(everyType))(t)
	for name, text := range savings(t, "text: |-\n  é\\/\n  🙂\ncount: 3\nlabels:\n  a/gpu: true\n  infra:\n") {
		t.Run(name, func(t *testing.T) {
			if name == "trailing spaces" { // which are part of a block's text
				text = strings.NewReplacer("/  ", "/", "🙂  ", "🙂").Replace(text)
			}
			wantJSON(t, must(r.Bind(spec.Input{Files: file(text)}))(t).Params, `{"count":3,"labels":{"a/gpu":"true","infra":""},"text":"é\\/\n🙂"}`)
		})
	}
}

func TestAnchorsAndMergeKeys(t *testing.T) {
	tasks := must(run(`steps:
  - name: a
    forEach: [x]
    label: &base {resource: nodes, name: "${{ item }}", set: &set {a: 1, b: 1}}
  - name: b
    forEach: [y]
    label:
      set: {b: 3, <<: [*set, {a: 2, c: 2}]}
      <<: *base`))(t).tasks
	label := tasks[1].Action.(*step.Label)
	wantJSON(t, []any{label.Name, label.Set}, `["y",{"a":"1","b":"3","c":"2"}]`)
}

func TestLineEndsDoNotChangeTheDigest(t *testing.T) {
	digest := func(text string) string { return must(loader(nil).Parse("test.yaml", []byte(text)))(t).Digest() }
	wantEqual(t, digest(savings(t, example(t))["UTF-16 LE"]), digest(example(t)))
	if digest(example(t)) == digest(strings.Replace(example(t), "10m", "11m", 1)) {
		t.Error("another text has the same digest")
	}
}

func FuzzRunbook(f *testing.F) {
	f.Add(example(f), "nodes=a,b")
	f.Add(header+everyType, "pools.data.nodes=[a]")
	f.Add(header+part, "nodes=a")
	f.Add(header+"vars: &v {a: [1, '${{ 2 }}']}\nsteps:\n- {name: a, id: a, forEach: vars, batch: 50%, use: find, with: {<<: {nodes: x}}}\noutputs: *v", "")
	f.Add(header+"steps:\n- name: a\n  when: !x\n  lable: {set: {a: ${{ b }}}}\n\tpatch:", "a")
	f.Add(header+"steps:\n- name: a\n  patch:\n  all: true\n  helm: {release: a, values: {labels: {a: 1}}}", "")
	l := loader(map[string]string{"find": part})
	f.Fuzz(func(t *testing.T, text, set string) {
		// Restore reads no files, whatever the text uses.
		r, err := l.Restore("test.yaml", map[string]string{"test.yaml": text, "builtin:find": header + part})
		if err == nil {
			_, err = walk(r, strings.Fields(set)...)
		}
		var faults spec.Errors
		if errors.As(err, &faults) {
			for _, fault := range faults {
				if fault.File == "" || fault.Message == "" || !strings.HasPrefix(fault.Error(), fault.Brief()) {
					t.Fatalf("the fault %#v lacks its file or its message", fault)
				}
			}
		} else if r == nil {
			t.Fatalf("got neither a runbook nor faults: %v", err)
		}
	})
}
