package eval_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/runbook/runbook/engine/internal/eval"
)

type (
	object = map[string]any
	list   = []any
)

var (
	word   = eval.Type{Kind: eval.String}
	number = eval.Type{Kind: eval.Int}
	toggle = eval.Type{Kind: eval.Bool}
)

// Every parameter whose name starts with "no" is unset.
var names = eval.Names{
	"params": eval.Record(eval.Names{
		"name": word, "noName": word, "count": number, "noCount": number, "on": toggle, "noFlag": toggle,
		"nodes": eval.ListOf(word), "noNodes": eval.ListOf(word), "sizes": eval.ListOf(number),
		"labels": {Kind: eval.Map}, "noLabels": {Kind: eval.Map}, "ports": {Kind: eval.Map, Elem: &number},
		"wait": {Kind: eval.Duration}, "noWait": {Kind: eval.Duration}, "hostile": word,
		"types": {Kind: eval.Map, Elem: new(eval.Record(eval.Names{"nodes": eval.ListOf(word), "taint": word}))},
		"pools": eval.ListOf(eval.Record(eval.Names{"name": word, "size": number})),
	}),
	"steps": eval.Record(eval.Names{
		"found":   eval.Record(eval.Names{"objects": eval.ListOf(eval.Type{})}),
		"skipped": eval.Record(eval.Names{"objects": eval.ListOf(eval.Type{})}),
	}),
	"run":  eval.Record(eval.Names{"startedAt": word}),
	"node": {}, "pod": {}, "taint": word,
}

func scope() eval.Scope {
	node := object{
		"kind":     "Node",
		"metadata": object{"name": "a", "labels": object{"infra": "", "zone": "z1"}},
		"spec":     object{"taints": list{object{"key": "k", "value": "v", "effect": "NoExecute", "timeAdded": "2026-01-01T00:00:00Z"}}},
		"status": object{"allocatable": object{"cpu": "1500m"}, "conditions": list{
			object{"type": "Ready", "status": "True"}, object{"type": "DiskPressure", "status": "False"},
		}},
	}
	return eval.Scope{Values: object{
		"params": object{
			"name": "web", "count": int64(3), "on": true, "nodes": list{"b", "a"}, "sizes": list{int64(2), int64(1)},
			"labels": object{"z": "1", "m": "2", "a": "3"}, "ports": object{"http": int64(80)}, "wait": 90 * time.Second,
			"hostile": "${{ params.name }}: [x", "types": object{"data": object{"nodes": list{"d"}}},
			"pools": list{object{"name": "x", "size": int64(2)}, object{"name": "y"}},
		},
		"steps": object{"found": object{"objects": list{node, object{"kind": "Node", "metadata": object{"name": "b"}}}}},
		"run":   object{"startedAt": "2026-03-07T22:30:00Z"},
		"node":  node, "taint": "k:NoSchedule",
		"pod": object{"spec": object{"replicas": int64(2), "tolerations": list{object{"key": "k", "operator": "Exists"}}}},
	}}
}

func evaluate(source string) (any, error) {
	e, err := eval.Compile(source, names)
	if err != nil {
		return nil, err
	}
	return e.Eval(scope())
}

// wantValues checks pairs of an expression and its value as JSON.
func wantValues(t *testing.T, cases [][2]string) {
	t.Helper()
	for _, c := range cases {
		value, err := evaluate(c[0])
		if got, _ := json.Marshal(value); err != nil || string(got) != c[1] {
			t.Errorf("%s = %s, %v; want %s", c[0], got, err, c[1])
		}
	}
}

func TestWhatIsMissingIsNil(t *testing.T) {
	wantValues(t, [][2]string{
		{`node.a.b.c.d`, `null`},
		{`node?.a?.b`, `null`},
		{`node.metadata.labels["absent"]`, `null`},
		{`node.metadata.labels.absent == ""`, `false`},
		{`node.metadata.labels.infra == ""`, `true`},
		{`node.metadata.name.deeper`, `null`},
		{`node.spec.taints[5].key`, `null`},
		{`node.spec.taints[-1].key`, `"k"`},
		{`node.spec.taints[params.noCount]`, `null`},
		{`params.labels[params.noName]`, `null`},
		{`params.noName`, `null`},
		{`params.noName == nil && params.noCount == nil && params.noNodes == nil && params.noWait == nil`, `true`},
		{`params.ports.absent`, `null`},
		{`params.types.absent.nodes[0]`, `null`},
		{`steps.skipped.objects[0].spec`, `null`},
		{`steps.skipped == nil`, `true`},
		{`first(params.noNodes)`, `null`},
		{`get(params.noLabels, "a")`, `null`},
		{`max(params.noNodes ?? [0])`, `0`},
	})
}

func TestNilIsFalseAndEmpty(t *testing.T) {
	wantValues(t, [][2]string{
		{`!params.noFlag`, `true`},
		{`params.noFlag || params.on`, `true`},
		{`params.on and params.noFlag`, `false`},
		{`params.noFlag ? 1 : 2`, `2`},
		{`if params.noFlag { 1 } else { 2 }`, `2`},
		{`params.noCount > 0 || params.noCount <= 0`, `false`},
		{`len(params.noNodes)`, `0`},
		{`all(params.noNodes, false) && !any(params.noNodes, true)`, `true`},
		{`map(steps.skipped.objects, .metadata.name)`, `[]`},
		{`filter(steps.found.objects, .spec.unschedulable)`, `[]`},
		{`concat(params.noNodes, params.nodes)`, `["b","a"]`},
		{`keys(params.noLabels)`, `[]`},
		{`fromPairs(node.absent)`, `{}`},
		{`join(params.noNodes, ",")`, `""`},
		{`sum(params.noNodes ?? [])`, `0`},
		{`"a" in params.noNodes`, `false`},
		{`"a" not in params.noLabels`, `true`},
		{`params.noName in params.nodes`, `false`},
		{`params.noName in params.labels`, `false`},
		{`params.noName startsWith "a" || params.noName contains "a" || params.noName matches "a"`, `false`},
		{`len(params.noNodes[1:])`, `0`},
		{`merge(params.noLabels, params.ports, {a: 1})`, `{"a":1,"http":80}`},
	})
}

func TestCorrectExpressionsPassTheTypeCheck(t *testing.T) {
	wantValues(t, [][2]string{
		{`params.noName ?? "x"`, `"x"`},
		{`params.noCount ?? 4`, `4`},
		{`params.noNodes ?? []`, `[]`},
		{`params.noNodes ?? names(steps.found.objects)`, `["a","b"]`},
		{`(params.noNodes ?? [1])[0] + 1`, `2`},
		{`params.noLabels ?? {a: 1}`, `{"a":1}`},
		{`(params.types.absent ?? {}).nodes`, `null`},
		{`params.noWait ?? "5m"`, `"5m"`},
		{`params.on ? params.nodes : []`, `["b","a"]`},
		{`params.on ? params.nodes : nil`, `["b","a"]`},
		{`params.on ? params.count : "all"`, `3`},
		{`(params.on ? params.name : nil) == nil`, `false`},
		{`(params.noFlag ? nil : params.labels).a`, `"3"`},
		{`(params.noFlag ? "a" : pod.spec.replicas) + 1`, `3`},
		{`(params.noFlag ? params.pools[0] : {other: 1}).other`, `1`},
		{`(params.noName ?? params.noCount ?? node.spec.taints)[0].key`, `"k"`},
		{`(params.noWait ?? duration("1s")).Seconds()`, `1`},
		{`let node = node.kind; let node = node + "s"; node`, `"Nodes"`},
		{`let count = count(params.nodes, true); count`, `2`},
		{`taint(taint).key`, `"k"`},
		{`params.nodes == ["b", "a"]`, `true`},
		{`params.sizes == [2, 1] && params.sizes != []`, `true`},
		{`params.noLabels != {} && params.ports == {http: 80}`, `true`},
		{`split("b,a", ",") == params.nodes`, `true`},
		{`params.count in [1, 2, 3] && params.count in 1..3 && 2 in params.sizes`, `true`},
		{`{name: "y"} in params.pools && {name: "x", size: 2} in params.pools`, `true`},
		{`"http" in params.ports && "nodes" in params.types.data`, `true`},
		{`params.count * 2 + pod.spec.replicas - 1`, `7`},
		{`params.count / 2`, `1.5`},
		{`params.count % 2 == 1`, `true`},
		{`max(params.count, 1) + min(params.sizes) + sum(params.sizes)`, `7`},
		{`1..params.count`, `[1,2,3]`},
		{`(1..2)[7]`, `null`},
		{`split("a/b", "/")[2]`, `null`},
		{`take(params.nodes, params.count - 2)`, `["b"]`},
		{`params.nodes[:params.count - 2]`, `["b"]`},
		{`repeat("a", params.count)`, `"aaa"`},
		{`sort(params.nodes)`, `["a","b"]`},
		{`sort(params.sizes)`, `[1,2]`},
		{`uniq(concat(params.sizes, [1, 3]))`, `[2,1,3]`},
		{`flatten([params.nodes, ["c"]])`, `["b","a","c"]`},
		{`let n = len(params.nodes); n * n`, `4`},
		{`let a = node.metadata; let b = a.labels; b.zone`, `"z1"`},
		{`let taint = "k"; hasTaint(node, taint)`, `true`},
		{`let names = params.nodes; names[0]`, `"b"`},
		{`map(params.pools, let p = #; filter(params.nodes, # != p.name))`, `[["b","a"],["b","a"]]`},
		{`params.nodes | map(upper(#)) | join("+")`, `"B+A"`},
		{`steps.found.objects | filter(hasLabel(#, "infra")) | names()`, `["a"]`},
		{`map(params.pools, .size ?? 1)`, `[2,1]`},
		{`map(params.nodes, #index)`, `[0,1]`},
		{`map(params.nodes, ({(#): params.name}))`, `[{"b":"web"},{"a":"web"}]`},
		{`reduce(params.sizes, #acc + #, 0)`, `3`},
		{`count(params.pools, .size > 1)`, `1`},
		{`find(params.pools, .name == "z").size`, `null`},
		{`sortBy(params.pools, .name, "desc")[0].name`, `"y"`},
		{`values(params.types) | map(.nodes) | flatten()`, `["d"]`},
		{`keys(params.labels)[0] + "x"`, `"ax"`},
		{`toPairs(params.ports) | map(#[0] + "=" + string(#[1]))`, `["http=80"]`},
		{`replace(params.name, "w", "W") + trimPrefix("ab", "a")`, `"Webb"`},
		{`params.name matches "^w" && params.name not contains "x"`, `true`},
		{`fromJSON("{\"a\": [1]}").a[0]`, `1`},
		{`type(params.nodes) + type(params.count) + type(params.noName)`, `"arrayintnil"`},
		{`params.wait`, `"1m30s"`},
		{`params.wait > duration("1m")`, `true`},
		{`fromJSON(toJSON(params)).wait`, `"1m30s"`},
		{`params.wait * 2`, `"3m0s"`},
		{`params.wait.Seconds()`, `90`},
		{`params.noWait?.Seconds()`, `null`},
		{`date(run.startedAt).Year()`, `2026`},
		{`date(run.startedAt).Weekday().String()`, `"Saturday"`},
		{`date(run.startedAt).Format("2006-01-02")`, `"2026-03-07"`},
		{`date(run.startedAt).Add(params.wait)`, `"2026-03-07T22:31:30Z"`},
		{`date(run.startedAt).AddDate(0, 0, params.count).Day()`, `10`},
		{`date(run.startedAt).In(timezone("Europe/Berlin")).Hour()`, `23`},
		{`date(run.startedAt) - date("2026-03-07T22:00:00Z") < duration("1h")`, `true`},
	})
}

func TestMapsAreWalkedInKeyOrder(t *testing.T) {
	for range 20 { // Go walks a map in another order each time
		wantValues(t, [][2]string{
			{`keys(params.labels)`, `["a","m","z"]`},
			{`values(params.labels)`, `["3","2","1"]`},
			{`toPairs(params.labels)`, `[["a","3"],["m","2"],["z","1"]]`},
			{`keys(groupBy(params.nodes, #))`, `["a","b"]`},
			{`groupBy(params.nodes, #).a`, `["a"]`},
			{`keys(fromPairs([["y", 1], ["x", 2]]))`, `["x","y"]`},
			{`selector(params.labels)`, `"a=3,m=2,z=1"`},
		})
	}
}

func TestHelpers(t *testing.T) {
	wantValues(t, [][2]string{
		{`[condition(node, "Ready"), condition(node, "DiskPressure"), condition(node, "Other"), condition(nil, "Ready")]`, `[true,false,false,false]`},
		{`[hasLabel(node, "infra"), hasLabel(node, "absent"), hasLabel(pod, "infra")]`, `[true,false,false]`},
		{`map(["k", "k=v", "k:NoExecute", "k=v:NoExecute", {key: "k"}], hasTaint(node, #))`, `[true,true,true,true,true]`},
		{`map(["j", "k=", "k=w", "k:NoSchedule"], hasTaint(node, #))`, `[false,false,false,false]`},
		{`[names(steps.found.objects), names(steps.skipped.objects)]`, `[["a","b"],[]]`},
		{`[quantity(node.status.allocatable.cpu), quantity("1Ki"), quantity(2), quantity(node.absent)]`, `[1.5,1024,2,null]`},
		{`quantity("500m") < 1`, `true`},
		{`[selector({infra: ""}), selector(params.noLabels)]`, `["infra=",""]`},
		{`taint("k:NoSchedule")`, `{"effect":"NoSchedule","key":"k","value":""}`},
		{`taint(node.spec.taints[0]).value`, `"v"`},
		{`toleration("k=v:NoExecute")`, `{"effect":"NoExecute","key":"k","operator":"Equal","value":"v"}`},
		{`toleration("k=:NoSchedule")`, `{"effect":"NoSchedule","key":"k","operator":"Exists"}`},
		{`[tolerates(pod, "k=v:NoExecute"), tolerates(pod, "j:NoExecute"), tolerates(nil, "k:NoExecute")]`, `[true,false,false]`},
		{`tolerates({spec: {template: pod}}, node.spec.taints[0])`, `true`},
		{`tolerates([toleration("k:NoSchedule"), "j"], "j=1:NoExecute")`, `true`},
	})
	for _, h := range eval.Helpers {
		if _, err := eval.Compile(h.Usage, names.With("object", eval.Type{}).With("objects", eval.Type{})); err != nil {
			t.Errorf("the usage of %s: %v", h.Name, err)
		}
	}
}

func TestMapValuesAndCompact(t *testing.T) {
	wantValues(t, [][2]string{
		{`mapValues(params.labels, #key + "=" + #)`, `{"a":"a=3","m":"m=2","z":"z=1"}`},
		{`"é" + toJSON(params.ports | mapValues(# + 1) | values() | first())`, `"é81"`},
		{`mapValues(params.types, map(.nodes, #key + "/" + #))`, `{"data":["data/d"]}`},
		{`mapValues({a: {x: 1}}, {let outer = #key; mapValues(#, [outer, #key, #])})`, `{"a":{"x":["a","x",1]}}`},
		{`map([{a: 1}, {b: 2}], mapValues(#, # * 2))`, `[{"a":2},{"b":4}]`},
		{`[mapValues(params.noLabels, 1), mapValues({a: 1}, nil), "mapValues(x)"]`, `[{},{"a":null},"mapValues(x)"]`},
		{`compact({a: nil, b: [], c: {}, d: "", e: 0, f: false, g: [nil]})`, `{"d":"","e":0,"f":false,"g":[null]}`},
		{`[compact([nil, 1, [], ""]), compact(params.noLabels), compact(split("a", ","))]`, `[[1,""],null,["a"]]`},
	})
	for source, want := range map[string]string{
		`mapValues(params.nodes, #)`:        "mapValues needs a map",
		`mapValues(params.types, .nodse)`:   `did you mean "nodes"?`,
		`map(params.nodes, #key)`:           "unknown pointer #key",
		`compact(params.name)`:              "compact needs a map or a list",
		`hasPlacement(pod, {selector: {}})`: `a placement has no "selector"`,
	} {
		if _, err := evaluate(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", source, err, want)
		}
	}
}

func TestActiveAndHasPlacement(t *testing.T) {
	const placed = `let p = {spec: {nodeSelector: {infra: ""}, tolerations: [{key: "k", value: "v"}]}}; `
	wantValues(t, [][2]string{
		{`map(["Pending", "Running", "Succeeded", "Failed"], active({status: {phase: #}}))`, `[true,true,false,false]`},
		{`[active({metadata: {deletionTimestamp: "2026-01-01T00:00:00Z"}}), active(nil)]`, `[false,false]`},
		{placed + `map([{infra: ""}, {infra: "x"}, {other: ""}, nil], hasPlacement(p, {nodeSelector: #}))`, `[true,false,false,true]`},
		{placed + `map(["k=v:NoExecute", "k=v", "k", "k=w"], hasPlacement(p, {tolerations: [#]}))`, `[true,true,false,false]`},
		{`[hasPlacement(pod, {tolerations: ["k=v"]}), hasPlacement({spec: {template: pod}}, {tolerations: ["k"]})]`, `[true,true]`},
		{`hasPlacement(pod, {topologySpreadConstraints: [{topologyKey: "zone", maxSkew: 1}]})`, `false`},
		{`[hasPlacement(pod, nil), hasPlacement(nil, {tolerations: ["k"]})]`, `[true,false]`},
	})
}

func TestSelectsAndNodesFor(t *testing.T) {
	const placed = `let p = {spec: {nodeSelector: {zone: "z1"}}}; `
	wantValues(t, [][2]string{
		{placed + `map(["zone=z1", "zone in (z1,z2)", "zone=z2", "zone=z1,infra"], selects(p, #))`, `[true,true,false,false]`},
		{placed + `map([{spec: {template: p}}, {spec: {jobTemplate: {spec: {template: p}}}}, {spec: {}}, nil], selects(#, "zone=z1"))`, `[true,true,false,false]`},
		{placed + `map([p, {spec: {}}], names(nodesFor(#, steps.found.objects)))`, `[["a"],["a","b"]]`},
		{placed + `nodesFor(p, nil)`, `[]`},
	})
}

func TestFaultsFoundAtLoad(t *testing.T) {
	for _, c := range []struct{ source, at, want string }{
		{`params.naem`, "naem", `unknown parameter "naem"; did you mean "name"?`},
		{`"é" + parms.name`, "name", `unknown name "parms"; did you mean "params"?`},
		{`steps.later.objects`, "objects", `no earlier step has the id "later"`},
		{`steps.found.object`, "object", `did you mean "objects"?`},
		{`map(params.pools, .sise)`, "sise", `did you mean "size"?`},
		{`haslabel(node, "a")`, "haslabel", `did you mean "hasLabel"?`},
		{`hasLabel(node)`, "hasLabel", "not enough arguments"},
		{`now() > date(run.startedAt)`, "now", "use run.startedAt"},
		{`$env.params`, "params", `unknown name "$env"`},
		{`params.name + 1`, "+", "mismatched types"},
		{`params.count == "3"`, "==", "mismatched types"},
		{`params.name && true`, "&&", "mismatched types"},
		{`(params.noCount ?? 1) + "a"`, "+", "mismatched types"},
		{`(let a = 1; a) + a`, "a", `unknown name "a"`},
		{`params.name = "a"`, "=", `write "=="`},
		{`len(params.nodes`, "s", "ends too early"},
	} {
		_, err := eval.Compile(c.source, names)
		var fault *eval.Error
		if !errors.As(err, &fault) || !strings.Contains(fault.Message, c.want) || !strings.HasPrefix(c.source[fault.Offset:], c.at) {
			t.Errorf("%s: got %#v; want %q at %q", c.source, err, c.want, c.at)
		}
	}
}

func TestFaultsFoundInARun(t *testing.T) {
	for _, c := range [][2]string{
		{`node.metadata.name && true`, `"a" is not true or false`},
		{`node.spec.taints.key`, `a list has no field "key"`},
		{`keys(node.spec.taints)`, "keys needs a map"},
		{`hasTaint(node, "k:noschedule")`, `did you mean "NoSchedule"?`},
		{`quantity("lots")`, "not a quantity"},
		{`hasLabel("a", "b")`, "expected an object"},
		{`params.noName + "x"`, "??"},
		{`upper(params.noName)`, "??"},
		{`params.count / 0`, "not a finite number"},
	} {
		if _, err := evaluate(c[0]); err == nil || !strings.Contains(err.Error(), c[1]) || !strings.Contains(err.Error(), c[0]) {
			t.Errorf("%s: got %v; want the expression and %q", c[0], err, c[1])
		}
	}
}

func TestEvaluationLeavesItsScopeAlone(t *testing.T) {
	s := scope()
	e, err := eval.Compile(`[sort(params.nodes), reverse(params.sizes), concat(params.nodes[:1], ["x"]), params]`, names)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := e.Eval(s); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(scope().Values, s.Values); diff != "" {
		t.Error(diff)
	}
}

func TestHolds(t *testing.T) {
	for source, want := range map[string]string{`params.on`: "true", `params.noFlag`: "false", `node.kind`: "fails"} {
		e, err := eval.Compile(source, names)
		if err != nil {
			t.Fatal(err)
		}
		if holds, err := e.Holds(scope()); holds != (want == "true") || (err != nil) != (want == "fails") {
			t.Errorf("%s: got %v, %v; want it %s", source, holds, err, want)
		}
	}
}

func TestSaw(t *testing.T) {
	for _, c := range [][2]string{
		{`len(params.nodes) >= pod.spec.replicas + pod.spec.replicas`, `params.nodes = ["b", "a"]; pod.spec.replicas = 2`},
		{`node.metadata.labels["a/b"] == params.noName`, `node.metadata.labels["a/b"] = nil; params.noName = nil`},
		{`hasLabel(node, "x")`, `node = node/a`},
		{`all(steps.found.objects, .metadata.name == "a")`, `steps.found.objects = [node/a, node/b]; steps.found.objects[*].metadata.name = ["a", "b"]`},
		{`let n = params.count; n > 5`, `params.count = 3`},
		{`let m = node.metadata; m.name == "b"`, `node.metadata = {labels: {infra: "", zone: "z1"}, name: "a"}; node.metadata.name = "a"`},
		{`params.wait.Seconds() > 100`, `params.wait = "1m30s"`},
		{`node.spec.taints[-1].key == "j"`, `node.spec.taints[*].key = ["k"]`},
	} {
		e, err := eval.Compile(c[0], names)
		if err != nil {
			t.Errorf("%s: %v", c[0], err)
			continue
		}
		var saw []string
		for _, seen := range e.Saw(scope()) {
			saw = append(saw, seen.Name+" = "+eval.Describe(seen.Value))
		}
		if got := strings.Join(saw, "; "); got != c[1] {
			t.Errorf("%s saw\n%s\nwant\n%s", c[0], got, c[1])
		}
	}
}
