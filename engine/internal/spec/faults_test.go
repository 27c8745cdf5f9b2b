package spec_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestEveryFaultIsReportedAtOnceAndOnce(t *testing.T) {
	_, err := parse(`params:
  nodes: {type: lsit}
  count: {type: int, default: many}
vars:
  broken: ${{ params.cuont }}
steps:
  - name: Uses what is broken, which is no further fault
    when: len(params.nodes) > vars.broken
    id: first
    lable:
      resource: nodes
      selector: a=b
      set: {"a b": c}
  - name: ${{ steps.last.objects }}
    when: params.count
    timout: 5m
    taint: {all: true, add: ["a=b:noschedule"]}
  - name: Round ${{ item }}
    foreach: params.nodes
    id: last
    assert:
      that: >-
        params.count > 1 and
        hasLable(item, "a")
outputs:
  first: ${{ steps.first }}
`)
	wantFaults(t, err,
		`test.yaml:5:17: … did you mean "list"?`,
		`test.yaml:6:31: … must be a whole number, not "many"`,
		`test.yaml:8:22: … did you mean "count"?`,
		`test.yaml:13:5: … did you mean "label"?`,
		`test.yaml:16:12: … not a valid label key`,
		`test.yaml:17:26: … no earlier step has the id "last"`,
		`test.yaml:18:11: … when must be a bool, but this is a number`,
		`test.yaml:19:5: … did you mean "timeout"?`,
		`test.yaml:20:30: … did you mean "NoSchedule"?`,
		`test.yaml:22:5: … did you mean "forEach"?`,
		`test.yaml:27:9: … did you mean "hasLabel"?`,
	)
}

func TestAFaultPointsIntoItsSourceLine(t *testing.T) {
	_, err := parse("steps:\n  - name: \"é ${{ parms }}\"\n    " + nothing)
	wantEqual(t, err.Error(), `test.yaml:5:18: unknown name "parms"; did you mean "params"?
    5 |   - name: "é ${{ parms }}"
                         ^`)
}

// wantFaultAt checks that a body has one fault, where the mark "→" is.
func wantFaultAt(t *testing.T, marked, want string) {
	t.Helper()
	before, after, _ := strings.Cut(header+marked, "→")
	lines := strings.Split(before, "\n")
	_, err := loader(nil).Parse("test.yaml", []byte(before+after))
	wantFaults(t, err, fmt.Sprintf("test.yaml:%d:%d: … %s", len(lines), len([]rune(lines[len(lines)-1]))+1, want))
}

func TestFaultsInAStep(t *testing.T) {
	const web = "resource: deploy, name: web"
	for _, c := range [][2]string{
		{`cordon: {→selecter: a=b}`, `did you mean "selector"?`},
		{`place: {` + web + `, →tolerrations: [a]}`, `did you mean "tolerations"?`},
		{`place: {` + web + `, tolerations: [{→kye: a, operator: Exists}]}`, `did you mean "key"?`},
		{`place: {` + web + `, affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {→matchExpresions: []}}]}}}`, `did you mean "matchExpressions"?`},
		{`place: {` + web + `, path: spec, tolerations: [a], inherit: {→onCreat: [a]}}`, `did you mean "onCreate"?`},
		{`patch: {` + web + `, json: [{op: →ad, path: /a}]}`, `did you mean "add"?`},
		{"steps:\n      - {name: b, →timeuot: 1m, cordon: {all: true}}", `did you mean "timeout"?`},
		{`cordon: {all: true, →timeout: 1m}`, "belongs to the step itself"},
		{"cordon:\n    →selector: a=b", "indent it under"},
		{"→shell: {command: ls}", `unknown field "shell"`},
		{"cordon: {all: true}\n    →drain: {all: true}", "both cordon and drain"},
		{"cordon: {all: true}\n    onFailure: →ignore", "use one of fail, warn"},
		{"cordon: {all: true}\n    allow: →[pendng]", `did you mean "pending"?`},
		{"cordon: {all: true}\n    →batch: 2", "move it under the kind"},
		{"cordon: {all: true}\n    id: →my-id", "cannot be written in an expression"},
		{"cordon: {all: true}\n    forEach: [a]\n    as: →params", "taken by the format"},
		{"cordon: {all: true}\n    forEach: →1 + 1", "forEach must be a list, but this is a number"},
		{"cordon: {all: true}\n    forEach: [a]\n    when: →item == 'a'", `unknown name "item"`},
		{"cordon: {all: true}\n    →when:", "has no value"},
		{"cordon: {all: true}\n    when: →1 < ${{ 2 }}", "one bare expression"},
		{"→use: ''", "has no value"},
		{`pause: →30s`, "write pause: {for: 30s}"},
		{`cordon: →{}`, "there is no target"},
		{`cordon: →{name: a, all: true}`, "more than one target"},
		{`cordon: {→names: [], where: "true"}`, "list of names is empty"},
		{`cordon: {selector: →""}`, "selector is empty"},
		{`cordon: {all: →"${{ 'yes' }}"}`, "must be a bool, but this is a string"},
		{`cordon: {all: true, batch: →0}`, "not a batch size"},
		{`cordon: {from: →[a]}`, "objects that an earlier step gave"},
		{`wait: →{` + web + `}`, "wait needs until"},
		{`wait: {` + web + `, until: "→pod == nil"}`, `unknown name "pod"`},
		{`taint: {all: true, →add: ["a=1:NoSchedule", "a=2:NoSchedule"]}`, "same key and effect"},
	} {
		wantFaultAt(t, "steps:\n  - name: a\n    "+c[0]+"\n", c[1])
	}
}

func TestFaultsInTheFile(t *testing.T) {
	const steps = "\nsteps: [{name: a, " + nothing + "}]"
	for _, c := range [][2]string{
		{"→parms: {a: string}\nvars: {b: '${{ params.a }}'}" + steps, `did you mean "params"?`},
		{"vars: {a: '${{ vars.→b }}', b: 1}" + steps, `vars has no "b"`},
		{"params: {→a: }" + steps, "needs a type"},
		{"params: {a: {type: string, →defaults: x}}" + steps, `did you mean "default"?`},
		{"params: {a: {type: string, →items: int}}" + steps, "items is for a list or a map"},
		{"params: {a: {type: string, enum: [x, y], default: →z}}" + steps, "use one of x, y"},
		{"steps: →[]", "one or more steps"},
		{"steps: [→cordon]", "a step must be a map"},
		{"steps: [→{name: a}]", "the step does nothing"},
		{"steps: [{name: a, id: x, " + nothing + "}, {name: b, id: →x, " + nothing + "}]", "choose another"},
		{"steps: [{name: a, forEach: [1], steps: [{name: b, id: x, " + nothing + "}]}]\noutputs: {x: '${{ steps.→x }}'}", `no earlier step has the id "x"`},
	} {
		wantFaultAt(t, c[0], c[1])
	}
	for text, want := range map[string]string{
		"# nothing\n": "the file is empty",
		"- a\n":       "a runbook must be a map, not a list",
		"apiVersion: apps/v1\nkind: Deployment\nspec: {}": "holds a Deployment, not a Runbook",
	} {
		_, err := loader(nil).Parse("test.yaml", []byte(text))
		wantFaults(t, err, want)
	}
}

func TestWhatIsAmbiguousIsRefusedWithItsCause(t *testing.T) {
	for _, c := range [][2]string{
		{"→\tcordon: {all: true}", "a tab … use spaces"},
		{"    cordon:\n    →\tall: true", "a tab … use spaces"},
		{"→\u00a0\u00a0\u00a0\u00a0cordon: {all: true}", "no-break space"},
		{"    cordon: {all: true}\n    →name: b", "duplicate key … line 6"},
		{"    taint: {all: true, add: [→a:noschedule]}", `did you mean "NoSchedule"?`},
		{"    cordon: {all: true}\n    timeout: →300", "no unit … 300s"},
		{"    cordon: {name: →${{ run.id }}}", "put the value in quotes"},
		{"    cordon:\n      names: [\n        a,\n        →${{ run.id }},\n      ]", "put the value in quotes"},
		{"    approval: {message: Go on→?}", `ends a value at "?" … in quotes`},
		{"    approval: {message: It's done→: go on}", `ends a value at ":"`},
		{`    assert: {message: "a?", that: names→[0] == 1}`, `ends a value at "["`},
		{"    http: {headers: {a: b}, url: http://a/b→?c=d}", `ends a value at "?"`},
		{"    when: a ? b\n    approval: {\n      →message: Go on?}", "has punctuation in quotes"},
		{"    cordon: {all: true}\n    when: →!true", `leading "!"`},
		{"    cordon: {all: true}\n    when: →! true", `leading "!"`},
		{"    cordon: {all: true}\n    when: →!!true", `leading "!"`},
		{"    cordon: {all: true}\n    when: →!(1 > 2) && true", `leading "!"`},
		{"    cordon: {all: true}\n    when: →[1] == [1]", "put the whole value in quotes"},
		{"    cordon: {all: true}\n    when: →\"a\" in []", "put the whole value in quotes"},
		{"    cordon: {all: true}\n    when: true ? true →: false", "put the whole value in quotes"},
		{"    cordon:\n      selector: →!infra", `leading "!"`},
		{"    cordon:\n      all:→\u00a0true\n      batch: 1", "no-break space"},
		{"    cordon: {all: true}\n→```", "Markdown code fence"},
		{"    cordon:\n      name: →*a", `leading "*"`},
		{"    cordon:\n      name: →&a", `leading "&"`},
		{"    cordon:\n      name: →“a”", "curly quotes"},
		{"    cordon:\n      name: →a #${{ run.id }}", "start of a comment"},
		{"    cordon: {all: true}\n    when: all([1]→, # > 0)", "start of a comment"},
		{"    cordon:\n      all: true\n     →where: 'true'", "check the indentation"},
		{"    cordon: {all: true}\n---\n→kind: Runbook", "a second YAML document"},
	} {
		wantFaultAt(t, "steps:\n  - {name: first, "+nothing+"}\n  - name: a\n"+c[0]+"\n", c[1])
	}
	_, err := parse("# caf\xe9\n")
	wantFaults(t, err, "test.yaml:4: … save the file as UTF-8")
}
