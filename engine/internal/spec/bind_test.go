package spec_test

import (
	"strings"
	"testing"

	"github.com/runbook/runbook/engine/internal/eval"
	"github.com/runbook/runbook/engine/internal/placement"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/step"
)

const everyType = `params:
  text: string
  count: int
  flag: bool
  wait: duration
  list: list
  map: map
  labels: labels
  taint: taint
  toleration: toleration
  mode: {type: string, enum: [fast, safe]}
  sizes: {type: list, enum: [1, 2]}
  ports: {type: list, items: int}
  taints: {type: list, items: taint}
  token: {type: int, secret: true}
  pools:
    type: map
    items:
      type: map
      fields:
        nodes: {type: list, required: true}
        size: {type: int, default: 1}
steps: [{name: a, ` + nothing + `}]`

func file(text string) []spec.File { return []spec.File{{Name: "values.yaml", Text: []byte(text)}} }

func TestAParameterIsReadByItsType(t *testing.T) {
	r := must(parse(everyType))(t)
	for _, c := range []struct{ set, file, want string }{
		{"text=010", "text: 010", `{"text":"010"}`},
		{"text=[a, b=c]", `text: "[a, b=c]"`, `{"text":"[a, b=c]"}`},
		{"text=", `text: ""`, `{"text":""}`},
		{"count=010", "count: 010", `{"count":10}`},
		{"count= -3", `count: "-3"`, `{"count":-3}`},
		{"flag=True", "flag: yes", `{"flag":true}`},
		{"flag=false", "flag: off", `{"flag":false}`},
		{"wait=90s", "wait: 1m30s", `{"wait":"1m30s"}`},
		{"list=a, b,", "list: [a, b]", `{"list":["a","b"]}`},
		{"list=[a, 010, 1]", "list: [a, 010, 1]", `{"list":["a","010",1]}`},
		{"list=a", "list: a", `{"list":["a"]}`},
		{"list=", "list: []", `{"list":[]}`},
		{"map=k=v, infra=", "map: {k: v, infra: }", `{"map":{"infra":"","k":"v"}}`},
		{`map={"a": {"b": null}}`, "map: {a: {b: null}}", `{"map":{"a":{"b":null}}}`},
		{"labels=gpu=true, v=1.10,infra", "labels: {gpu: true, v: 1.10, infra: }", `{"labels":{"gpu":"true","infra":"","v":"1.10"}}`},
		{"labels.example.com/role=web", "labels: example.com/role=web", `{"labels":{"example.com/role":"web"}}`},
		{"taint=k=:NoSchedule", "taint: {key: k, effect: NoSchedule}", `{"taint":"k:NoSchedule"}`},
		{"toleration=k", "toleration: {key: k, operator: Exists}", `{"toleration":{"key":"k","operator":"Exists"}}`},
		{"mode=safe", "mode: safe", `{"mode":"safe"}`},
		{"sizes=2", `sizes: ["2"]`, `{"sizes":["2"]}`},
		{"ports=80, 443", "ports: [80, 443]", `{"ports":[80,443]}`},
		{"taints=a=1:NoSchedule, b:NoExecute", "taints:\n- a=1:NoSchedule\n- b:NoExecute", `{"taints":["a=1:NoSchedule","b:NoExecute"]}`},
		{"pools.data.nodes=a,b", "pools: {data: {nodes: [a, b]}}", `{"pools":{"data":{"nodes":["a","b"],"size":1}}}`},
	} {
		wantJSON(t, must(r.Bind(spec.Input{Set: []string{c.set}}))(t).Params, c.want)
		params := must(r.Bind(spec.Input{Files: file(c.file)}))(t).Params
		wantJSON(t, params, c.want)
		// A run that is resumed binds the values that it recorded.
		wantJSON(t, must(r.Bind(spec.Input{Values: params}))(t).Params, c.want)
	}
}

func TestALaterSourceOverridesAnEarlier(t *testing.T) {
	invocation := must(must(parse(everyType))(t).Bind(spec.Input{
		Files: append(file("text: a\ncount: 1\nlist: [a]\npools: {data: {nodes: a}}"), file("text: null\ncount: 2")...),
		Set:   []string{"list=b", "list=c", "pools.data.size=3"},
	}))(t)
	wantJSON(t, invocation.Params, `{"count":2,"list":["c"],"pools":{"data":{"nodes":["a"],"size":3}}}`)
}

func TestBadParameters(t *testing.T) {
	r := must(parse(everyType))(t)
	for set, want := range map[string]string{
		"cuont=1":           `--set cuont: … did you mean "count"?`,
		"count":             "write --set name=value",
		"count=1.5":         "must be a whole number",
		"flag=maybe":        "must be true or false",
		"wait=300":          "has no unit",
		"list=[a":           "not valid YAML",
		"list={a: b}":       "must be a list, not a map",
		"map=a":             "must be a map",
		"labels=a=1,a=2":    "keep one",
		"labels=a=b c":      "not a valid value",
		"taint=k=v":         "has no effect",
		"toleration=k:none": "unknown effect",
		"mode=saef":         `did you mean "safe"?`,
		"sizes=1,3":         "use one of 1, 2",
		"ports=80,http":     "must be a whole number",
		"pools.data.node=a": `did you mean "nodes"?`,
		"pools.data.size=1": "pools.nodes (list) is required",
	} {
		_, err := r.Bind(spec.Input{Set: []string{set}})
		wantFaults(t, err, want)
	}
	_, err := r.Bind(spec.Input{Files: file("cuont: 1\nlist:\n  - a\n  -\nwait: soon\n")})
	wantFaults(t, err, "values.yaml:1:1: unknown parameter", "values.yaml:4: … is empty", "values.yaml:5:7: … a duration")
}

func TestAFaultShowsNoSecret(t *testing.T) {
	r := must(parse(everyType))(t)
	for _, input := range []spec.Input{
		{Set: []string{"token=hunter2"}},
		{Files: file("token: hunter2")},
		{Files: file("{token: hunter2, cuont: 1}")},
		{Files: file("token: [hunter2")},
		{Files: file("token: *hunter2")},
	} {
		if _, err := r.Bind(input); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v; want a fault without the secret", err)
		}
	}
}

func TestLabelValuesAreTheTextThatWasTyped(t *testing.T) {
	const typed = "{gpu: true, tier: 010, v: 1.10, ok: no, hex: 0x1F, big: 1e3, day: 2026-01-02, infra: }"
	want := placement.Labels{"gpu": "true", "tier": "010", "v": "1.10", "ok": "no", "hex": "0x1F", "big": "1e3", "day": "2026-01-02", "infra": ""}
	tasks := must(run(`params: {labels: labels, map: map}
vars: {typed: {labels: `+typed+`}}
steps:
  - {name: a, label: {resource: nodes, all: true, set: `+typed+`}}
  - {name: b, label: {resource: nodes, all: true, set: "${{ params.labels }}"}}
  - {name: c, label: {resource: nodes, all: true, set: "${{ params.map }}"}}
  - {name: d, label: {resource: nodes, all: true, set: "${{ vars.typed.labels }}"}}
  - {name: e, patch: {resource: nodes, all: true, merge: {metadata: {labels: `+typed+`}}}}`, "labels="+typed, "map="+typed))(t).tasks
	for _, task := range tasks[:4] {
		wantEqual(t, task.Action.(*step.Label).Set, want)
	}
	wantJSON(t, tasks[4].Action.(*step.Patch).Merge, eval.Text(object{"metadata": object{"labels": want}}))
}

func TestAnAssertExplainsBadInputBeforeLaterStepsDo(t *testing.T) {
	r := must(parse(`params: {nodes: list}
steps:
  - {name: a, assert: {that: "len(params.nodes) > 0", message: Give nodes.}}
  - {name: b, cordon: {names: "${{ params.nodes }}"}}`))(t)
	must(r.Bind(spec.Input{}))(t)
}
