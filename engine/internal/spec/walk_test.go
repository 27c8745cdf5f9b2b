package spec_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/runbook/runbook/engine/internal/placement"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/step"
)

const nothing = "assert: {that: 'true'}"

func TestAWholeRunbookIsDecoded(t *testing.T) {
	r := must(loader(nil).Load("testdata/move-web.yaml"))(t)
	tasks := must(walk(r, "nodes=a,b"))(t).tasks
	wantEqual(t, len(tasks), 7)

	check := tasks[1].Action.(*step.Assert)
	wantEqual(t, must(check.That.For("objects", nil))(t), true)
	wantEqual(t, check.Message.In(check.That.Scope), "Only 2 nodes were given.")
	wantEqual(t, tasks[1].Needs, []string{"1"})
	label := tasks[2].Action.(*step.Label)
	wantEqual(t, label.Names, []string{"a", "b"})
	wantEqual(t, label.Set, placement.Labels{"example.com/role": "web"})
	wantJSON(t, tasks[3].Action.(*step.Place).Placement,
		`{"nodeSelector":{"example.com/role":"web"},"tolerations":[{"key":"dedicated","value":"web","effect":"NoSchedule"}]}`)
	wantEqual(t, tasks[4].Timeout, 10*time.Minute)
	taint := tasks[5].Action.(*step.Taint)
	wantEqual(t, fmt.Sprintf("%s %s %s", taint.Resource, taint.Selector, taint.Add), "nodes example.com/role=web [dedicated=web:NoSchedule]")

	wantEqual(t, must(walk(r, "nodes=a", "taint=false"))(t).tasks[5].Skipped, true)
}

func TestOrderOfSteps(t *testing.T) {
	for name, c := range map[string]struct {
		steps string
		want  []string
	}{
		"when skips a step, a group and a loop": {`
  - {name: a, when: params.unset, ` + nothing + `}
  - {name: b, when: "1 > 2", steps: [{name: c, ` + nothing + `}]}
  - {name: d, when: false, forEach: [1, 2], ` + nothing + `}
  - {name: e, when: "${{ 1 < 2 }}", ` + nothing + `}`,
			[]string{"1 (a)", "2 (b)", "3 (d)", "4 e"}},
		"forEach over a list, a map and nothing": {`
  - {name: "${{ item }}", forEach: [x, 010], ` + nothing + `}
  - {name: "${{ item.key }}=${{ item.value }}", forEach: "{b: 1, a: 2}", ` + nothing + `}
  - {name: none, forEach: params.none, ` + nothing + `}`,
			[]string{"1.1 x", "1.2 010", "2.1 a=2", "2.2 b=1", "3 (none)"}},
		"nested loops": {`
  - name: outer
    forEach: [a, b]
    as: zone
    steps:
      - {name: "${{ zone }}${{ item }}", forEach: 1..2, ` + nothing + `}`,
			[]string{"1.1.1.1 a1", "1.1.1.2 a2", "1.2.1.1 b1", "1.2.1.2 b2"}},
		"batches": {`
  - {name: "${{ item }}", forEach: 1..3, batch: 2, ` + nothing + `}
  - {name: "${{ item }}", forEach: 1..2, batch: 10%, ` + nothing + `}`,
			[]string{"1.1 [1,2]", "1.2 [3]", "2.1 [1]", "2.2 [2]"}},
		"an id is seen within its round only": {`
  - name: loop
    forEach: [true, false]
    steps:
      - {name: get, id: got, when: item, confirm: {resource: nodes, all: true}}
      - {name: "${{ len(steps.got.objects) }}", ` + nothing + `}`,
			[]string{"1.1.1 get", "1.1.2 1", "1.2.1 (get)", "1.2.2 0"}},
		"an id is seen after its group": {`
  - {name: group, steps: [{name: get, id: got, confirm: {resource: nodes, all: true}}]}
  - {name: "${{ names(steps.got.objects) }}", ` + nothing + `}`,
			[]string{"1.1 get", `2 ["web"]`}},
		"a warning ends the round of the group that asked for it": {`
  - name: loop
    forEach: [fail, pass]
    onFailure: warn
    steps: [{name: "${{ item }}", ` + nothing + `}, {name: next, ` + nothing + `}]
  - {name: fail, onFailure: warn, ` + nothing + `}
  - {name: last, ` + nothing + `}`,
			[]string{"1.1.1 fail", "1.2.1 pass", "1.2.2 next", "2 fail", "3 last"}},
	} {
		t.Run(name, func(t *testing.T) {
			wantEqual(t, must(run("params: {unset: bool, none: list}\nsteps:"+c.steps))(t).lines(), c.want)
		})
	}
}

func TestAGroupHandsItsSettingsDown(t *testing.T) {
	tasks := must(run(`steps:
  - name: group
    timeout: 1m
    allow: [pending, budget]
    steps:
      - {name: a, ` + nothing + `}
      - {name: b, timeout: 2m, deny: "${{ ['budget'] }}", ` + nothing + `}
  - {name: c, ` + nothing + `}`))(t).tasks
	var got []string
	for _, task := range tasks {
		got = append(got, fmt.Sprint(task.Timeout, task.Allow, task.Deny))
	}
	wantEqual(t, got, []string{"1m0s [pending budget] []", "2m0s [pending] [budget]", "0s [] []"})
}

const part = `params:
  nodes: {type: list, required: true}
  wait: {type: duration, default: 1m}
steps:
  - {name: "get ${{ params.nodes }}", id: got, timeout: "${{ params.wait }}", confirm: {resource: nodes, names: "${{ params.nodes }}"}}
outputs:
  found: ${{ names(steps.got.objects) }}
`

func TestUseGivesOutputs(t *testing.T) {
	l := loader(map[string]string{"parts/find": part, "main": `vars: {first: a, both: ["${{ vars.first }}", b]}
steps:
  - {name: one, id: one, use: parts/find, with: {nodes: "${{ vars.both }}"}}
  - {name: two, id: got, use: parts/find, with: {nodes: "${{ steps.one.found }}", wait: 5s}}
outputs: {found: "${{ steps.got.found }}", run: "${{ run.id }}", absent: "${{ nil }}"}`})
	wantEqual(t, l.Builtins(), []string{"main"})
	tr := must(walk(must(l.Load("main"))(t)))(t)
	wantEqual(t, tr.lines(), []string{`1.1 get ["a","b"]`, `2.1 get ["web"]`})
	wantEqual(t, []time.Duration{tr.tasks[0].Timeout, tr.tasks[1].Timeout}, []time.Duration{time.Minute, 5 * time.Second})
	wantEqual(t, tr.tasks[1].Needs, []string{"1.1"})
	wantJSON(t, tr.outputs, `{"found":["web"],"run":"run-1"}`)
}

func TestUsedFilesTravelWithTheRunbook(t *testing.T) {
	dir := t.TempDir()
	for name, body := range map[string]string{
		"main.yaml":     "steps: [{name: a, use: lib/next.yaml}]",
		"lib/next.yaml": "steps: [{name: b, use: ../find.yaml, with: {nodes: [n]}}]",
		"find.yaml":     part,
	} {
		path := filepath.Join(dir, name)
		must(0, os.MkdirAll(filepath.Dir(path), 0o755))(t)
		must(0, os.WriteFile(path, []byte(header+body), 0o600))(t)
	}
	r := must(loader(nil).Load(filepath.Join(dir, "main.yaml")))(t)
	must(0, os.RemoveAll(dir))(t)
	restored := must(loader(nil).Restore(r.Root, r.Sources))(t)
	wantEqual(t, restored.Digest(), r.Digest())
	wantEqual(t, must(walk(restored))(t).lines(), []string{`1.1.1 get ["n"]`})
}

func TestFaultsInUse(t *testing.T) {
	for steps, want := range map[string]string{
		`{name: a, use: fnd}`:                                   `:4:24: … did you mean "find"?`,
		`{name: a, use: find}`:                                  `needs the parameter nodes`,
		`{name: a, use: find, with: {node: [a]}}`:               `:4:37: … did you mean "nodes"?`,
		`{name: a, use: find, with: {nodes: a, wait: 5}}`:       `has no unit`,
		`{name: a, use: find, with: {nodes: "${{ 1 > 0 }}"}}`:   `must be a list, but this is a bool`,
		`{name: a, use: find, with: {nodes: "${{ nil }}"}}`:     `nodes, which came out nil`,
		`{name: a, use: /etc/find.yaml}`:                        `must be relative`,
		`{name: a, use: absent.yaml}`:                           `cannot be read`,
		`{name: a, with: {nodes: a}, assert: {that: "1 == 1"}}`: `with gives parameters to use`,
		`{name: a, use: find, with: {nodes: a}}, {name: "${{ steps.got }}", use: find, with: {nodes: a}}`: `no earlier step has the id "got"`,
	} {
		r, err := loader(map[string]string{"find": part}).Parse("test.yaml", []byte(header+"steps: ["+steps+"]"))
		if err == nil {
			_, err = r.Bind(spec.Input{})
		}
		wantFaults(t, err, want)
	}
}

func TestTemplatesInListsAndMaps(t *testing.T) {
	tasks := must(run(`params: {more: list, unset: string, key: string}
steps:
  - name: a
    label:
      resource: nodes
      namespace: ${{ params.unset }}
      names: [a, "${{ params.unset }}", "${{ params.more }}"]
      set: {"${{ params.key }}": "${{ 1 + 1 }}", gone: "${{ params.unset }}"}
  - name: b
    patch:
      resource: nodes
      name: a
      merge: {spec: {n: "${{ 2 }}", text: "n${{ 2 }}", gone: "${{ nil }}", removed: null, kept: "$${{ x }}"}}`, "more=b,c", "key=k"))(t).tasks
	label := tasks[0].Action.(*step.Label)
	wantJSON(t, []any{label.Namespace, label.Names, label.Set}, `[null,["a","b","c"],{"k":"2"}]`)
	wantJSON(t, tasks[1].Action.(*step.Patch).Merge, `{"spec":{"kept":"${{ x }}","n":2,"removed":null,"text":"n2"}}`)
}

func TestAValueIsNeverParsedAgain(t *testing.T) {
	for _, value := range []string{"${{ 1 + 1 }}", "$${{ x }}", "a: [b", "null", "010", "!x #y", "*a"} {
		l := loader(map[string]string{"inner": `params: {text: string}
vars: {held: {k: "${{ params.text }}"}}
steps:
  - name: a
    forEach: ["${{ vars.held }}"]
    annotate: {resource: nodes, all: true, set: "${{ item }}"}`,
			"main": `params: {text: string}
steps: [{name: a, use: inner, with: {text: "${{ params.text }}"}}]`})
		tasks := must(walk(must(l.Load("main"))(t), "text="+value))(t).tasks
		wantEqual(t, tasks[0].Action.(*step.Annotate).Set, map[string]string{"k": value})
	}
	_, err := run(`steps: [{name: a, assert: "${{ {that: 'true'} }}"}]`)
	wantFaults(t, err, "never read as an expression")
}

func TestAnEmptyTargetIsRefusedBeforeTheFirstStep(t *testing.T) {
	for _, c := range []struct{ target, set, want string }{
		{`names: "${{ params.nodes }}"`, "nodes=", "list of names is empty"},
		{`names: "${{ params.nodes }}"`, "text=", "there is no target"},
		{`names: ["${{ params.text }}"]`, "nodes=", "list of names is empty"},
		{`name: "${{ params.text }}"`, "text=", "name is empty"},
		{`selector: "${{ params.text }}"`, "text= ", "selector is empty"},
		{`selector: "${{ params.labels }}"`, "labels=", "selector is empty"},
		{`selector: {a: b, c: "${{ params.text }}"}`, "labels=", "more objects would be picked"},
		{`selector: {role: "${{ params.text }}"}`, "nodes=", "selector is empty"},
		{`all: "${{ params.text == 'x' }}"`, "text=", "all is false"},
	} {
		r := must(parse(`params: {nodes: list, text: string, labels: labels}
steps:
  - {name: a, label: {resource: nodes, all: true, set: {a: b}}}
  - {name: b, cordon: {` + c.target + `}}`))(t)
		_, err := r.Bind(spec.Input{Set: []string{c.set}})
		wantFaults(t, err, "test.yaml:7: … "+c.want)
	}
}
