package spec_test

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/runbook/runbook/engine/internal/eval"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/step"
)

func TestVarsOfAStepAreInSightOnlyWithinIt(t *testing.T) {
	tr := must(run(`
vars: {a: file, b: file}
steps:
  - name: group
    when: vars.a == "file group"
    vars: {a: "${{ vars.a }} group", b: "${{ nil }}"}
    steps:
      - name: ${{ vars.a }}|${{ vars.b }}|${{ vars.twice }}
        forEach: [1, 2]
        vars: {once: "${{ item }}", twice: "${{ vars.once * 2 }}"}
        assert: {that: "true"}
      - {name: "${{ vars.a }}", id: inner, confirm: {resource: nodes, all: true}}
  - {name: skipped, when: "false", vars: {bad: "${{ quantity('x') }}"}, assert: {that: "true"}}
  - name: ${{ vars.a }}|${{ vars.b }}|${{ vars.found }}
    vars: {found: "${{ len(steps.inner.objects) }}"}
    assert: {that: "true"}
`))(t)
	wantEqual(t, tr.lines(), []string{"1.1.1 file group||2", "1.1.2 file group||4", "1.2 file group", "2 (skipped)", "3 file|file|1"})
	wantEqual(t, tr.tasks[4].Needs, []string{"1.2"})

	_, err := parse(`steps:
  - {name: a, vars: {own: 1}, steps: [{name: b, assert: {that: vars.own == 1}}]}
  - {name: c, assert: {that: vars.own == 1}}
  - {name: d, forEach: [1], when: vars.own == 1, vars: {own: 1}, assert: {that: "true"}}
`)
	wantFaults(t, err, `test.yaml:6: … vars has no "own"`, `test.yaml:7: … vars has no "own"`)
}

func TestAFaultInARoundsVarsFailsThatRound(t *testing.T) {
	tr := must(run(`steps:
  - {name: read, id: read, confirm: {resource: nodes, all: true}}
  - name: round
    onFailure: warn
    forEach: "[steps.read.objects[0].kind, '1']"
    vars: {n: "${{ quantity(item) }}"}
    assert: {that: vars.n == 1}
`))(t)
	wantFaults(t, tr.tasks[1].Err, `"Deployment" is not a quantity`)
	wantEqual(t, tr.tasks[2].Err, nil)
}

// picked words the target of an assert, a rollout or a cordon.
func picked(action any) string {
	var target step.Target
	switch action := action.(type) {
	case *step.Assert:
		target = action.Target
	case *step.Rollout:
		target = action.Target
	case *step.Cordon:
		target = action.Target
	}
	words := []string{target.Resource, *cmp.Or(target.Namespace, new("")), *cmp.Or(target.Name, new("")), strings.Join(target.Names, ",")}
	if target.Where.IsSet() {
		words = append(words, target.Where.String())
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

func TestAStepTakesWhatItLacksFromItsGroupsTarget(t *testing.T) {
	for inner, want := range map[string]string{
		`rollout: {}`:                                          "deployments shop web true",
		`rollout: `:                                            "deployments shop web true",
		`rollout: {where: "false"}`:                            "deployments shop web false",
		`rollout: {namespace: other}`:                          "deployments other web true",
		`rollout: {names: [a, b]}`:                             "deployments shop a,b",
		`rollout: {resource: sts, name: db}`:                   "sts shop db",
		`rollout: {all: true, allNamespaces: true}`:            "deployments",
		`rollout: {from: "${{ steps.read.objects }}"}`:         "",
		`cordon: {name: n}`:                                    "nodes n",
		`assert: {that: "true"}`:                               "",
		`assert: {that: len(objects) == 1}`:                    "deployments shop web true",
		`forEach: [hidden], rollout: {}`:                       "deployments shop web true",
		`vars: {namespace: hidden}, rollout: {}`:               "deployments shop web true",
		`target: {name: api}, steps: [{name: c, rollout: {}}]`: "deployments shop api",
	} {
		text := `vars: {namespace: shop}
steps:
  - {name: read, id: read, confirm: {resource: nodes, all: true}}
  - name: a
    forEach: [web]
    target: {resource: deployments, namespace: "${{ vars.namespace }}", name: "${{ item }}", where: "true"}
    steps:
      - {name: b, ` + inner + "}\n"
		if got := picked(must(run(text))(t).tasks[1].Action); got != want {
			t.Errorf("%s: got %q, want %q", inner, got, want)
		}
		if err := editor(t)(header + text); err != nil {
			t.Errorf("%s: %v", inner, err)
		}
	}
}

func TestAGroupsTargetNeverPicksForAStepThatMeantOtherObjects(t *testing.T) {
	const group = "steps:\n  - name: a\n    target: {resource: pods, all: true}\n    steps: [%s]\n"
	_, err := parse(fmt.Sprintf(group, `{name: b, delete: {resource: secrets}}`))
	wantFaults(t, err, "there is no target")
	_, err = run(fmt.Sprintf(group, `{name: b, delete: {name: "${{ nil }}"}}`))
	wantFaults(t, err, "there is no target")
	_, err = parse(fmt.Sprintf(group, `{name: b, rollout: {}}`) + "  - {name: c, delete: {}}")
	wantFaults(t, err, "there is no target")
	_, err = parse("steps:\n  - {name: a, target: {naem: x}, steps: [{name: b, target: {all: true}, cordon: {name: n}}]}")
	wantFaults(t, err, `did you mean "name"?`, "target is the default for a group")
}

func TestInheritanceHoldsForTheRestOfTheRun(t *testing.T) {
	l := loader(map[string]string{"model": `steps:
  - name: read
    id: config
    confirm: {resource: deployments, name: web}
    inheritance:
      - kind: Widget.example.com
        path: spec.part
        from: {size: "${{ steps.config.objects[0].spec.replicas }}", mode: host, other: 1}
        fields: [size]
        onCreate: [mode]
`})
	r := must(l.Parse("test.yaml", []byte(header+`
vars:
  bare: {apiVersion: example.com/v2, kind: Widget}
  empty: {apiVersion: example.com/v1, kind: Widget, spec: {part: {}}}
  own: {apiVersion: example.com/v1, kind: Widget, spec: {part: {size: 0}}}
  alien: {apiVersion: example.org/v1, kind: Widget}
steps:
  - {name: "before ${{ effective(vars.bare).spec }}", cordon: {all: true}}
  - {name: declare, use: model}
  - {name: "${{ effective(item).spec.part }}", forEach: "[vars.bare, vars.empty, vars.own, vars.alien]", cordon: {all: true}}
  - {name: inherits, place: {resource: widgets, name: w, path: spec.part, tolerations: [a]}}
  - {name: elsewhere, place: {resource: widgets, name: w, path: spec.other, tolerations: [a]}}
`)))(t)
	tr := must(walk(r))(t)
	var got []string
	for _, task := range tr.tasks {
		got = append(got, fmt.Sprint(task.Name, task.Needs))
	}
	wantEqual(t, got, []string{
		"before []", "read[]", `{"mode":"host","size":2}[2.1]`, `{"size":2}[2.1]`, `{"size":0}[2.1]`, "${{ effective(item).spec.part }}[2.1]", "inherits[2.1]", "elsewhere[]",
	})

	_, err := parse(`steps:
  - {name: a, cordon: {all: true}, inheritance: [{kind: widgets.example.com, path: spec}]}
  - {name: b, forEach: [1], cordon: {all: true}, inheritance: [{kind: Widget, path: spec}]}
`)
	wantFaults(t, err, `"widgets.example.com" is not a kind`, "inheritance goes on a step that has a kind and no forEach")
}

// A function that is added must not break a runbook that had its name already.
func TestAnyNameMayBeThatOfAFunction(t *testing.T) {
	for _, h := range eval.Helpers {
		tr := must(run(strings.ReplaceAll(`
params: {NAME: {type: int, default: 1}}
vars: {NAME: 2}
steps:
  - {name: read, id: NAME, confirm: {resource: nodes, all: true}}
  - name: ${{ params.NAME + vars.NAME + len(steps.NAME.objects) + NAME.n + (let NAME = 5; NAME * 2) + {NAME:20}.NAME }}
    forEach: [{n: 100}]
    as: NAME
    assert: {that: "true"}
  - name: ${{ toJSON(mapValues(compact(effective(NAME)), active(NAME) && hasPlacement(NAME, {}))) contains "true" }}
    forEach: [{n: 100}]
    as: NAME
    assert: {that: "true"}
`, "NAME", h.Name)))(t)
		wantEqual(t, tr.lines(), []string{"1 read", "2.1 134", "3.1 true"})
	}
}

// Journals and saved plans hold the text of the built-ins that they were made with.
func TestTheReleasedBuiltinsStillLoad(t *testing.T) {
	l := spec.Loader{Kinds: step.Kinds, FS: os.DirFS("testdata/released")}
	wantEqual(t, len(l.Builtins()), 9)
	for _, name := range l.Builtins() {
		params := spec.File{Name: name, Text: must(os.ReadFile("../../../examples/" + name + ".params.yaml"))(t)}
		must(must(l.Load(name))(t).Bind(spec.Input{Files: []spec.File{params}}))(t)
	}
}
