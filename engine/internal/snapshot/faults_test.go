package snapshot

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/runbook/runbook/engine/internal/cluster"
)

// wantFault checks that text is refused on the line that has "→", with a message
// that ends in want.
func wantFault(t *testing.T, text, want string) {
	t.Helper()
	before, after, _ := strings.Cut(text, "→")
	line := fmt.Sprintf(": line %d", 1+strings.Count(before, "\n"))
	_, err := Load(file(t, before+after))
	if got := fmt.Sprint(err); !strings.Contains(got, line+":") && !strings.Contains(got, line+",") || !strings.HasSuffix(got, want) {
		t.Errorf("%.400s\ngot  %s\nwant %s … %s", text, got, line[2:], want)
	}
}

// layouts returns an object as a document, and as the second item of each sort of list.
func layouts(kind, fields string) []string {
	object := "apiVersion: v1\nkind: " + kind + "\n" + fields
	item := func(text string) string { return "- " + strings.ReplaceAll(text, "\n", "\n  ") + "\n" }
	const first = "- &first {apiVersion: v1, kind: Namespace, metadata: {name: first}}\n"
	return []string{
		"# Mine.\n---\n" + object + "\n",
		"apiVersion: v1\nitems:\n" + first + item(object) + "kind: List\n",
		"apiVersion: v1\nitems:\n" + first + "- *first\n" + item(object) + "kind: List\n",
		"apiVersion: v1\nitems:\n" + first + item(fields) + "kind: " + kind + "List\n",
		"kind: List\nitems:\n" + item("kind: List\nitems:\n"+first+item(object)),
	}
}

func TestWhatYAMLMisreadsIsRefusedWithItsCause(t *testing.T) {
	for fields, want := range map[string]string{
		"  labels:\n    a: b\n→\tc: d\n    e: f":    "a tab, which YAML forbids; use spaces",
		"  labels:\n→    \ta: b":                    "a tab, which YAML forbids; use spaces",
		"→  labels: {a: ${{ params.a }}}\n  uid: b": `put the value in quotes: "${{ … }}"`,
		"→  labels: {{ labels }}":                   "fill it in or put the value in quotes",
		"  labels:\n    a: b\n→    a: c":            "; keep one",
		"  labels:\n→  \u00a0\u00a0a: b":            "use plain spaces",
		"  labels:\n→    a: caf\xe9 noir":           "save the file as UTF-8",
		"  labels:\n→    <<: a":                     "give it a map, or a list of maps",
		"spec:\n→  taints: {key: a}":                "Node a is malformed: spec.taints must be a list; correct it",
		"spec:\n→  unschedulable: 'true'":           "spec.unschedulable must be true or false, without quotes; correct it",
		"status:\n  capacity:\n→    memory: 8 GB":   "status.capacity.memory must be a quantity such as 500m or 8Gi; correct it",
	} {
		for _, text := range layouts("Node", "metadata:\n  name: a\n"+fields) {
			wantFault(t, text, want)
		}
	}
	const node = "- apiVersion: v1\n  kind: Node\n  metadata: {name: a}\n"
	wantFault(t, "items:\n"+node+"→\tspec: {}\n"+node+"kind: List\n", "use spaces")
	wantFault(t, "items:\n"+node+"kind: List\n→kind: List\n", `"kind" is given twice, first on line 5; keep one, or if these are several outputs in one file, put a line of --- between them`)
	wantFault(t, "{apiVersion: v1, kind: Node,\n→ metadata: {name: ${{ a }}}}", `"${{ … }}"`)
}

func TestAValueThatTheModelsWouldMisreadIsRefused(t *testing.T) {
	const term = "affinity:\n    nodeAffinity:\n      requiredDuringSchedulingIgnoredDuringExecution:\n        nodeSelectorTerms:\n        - matchExpressions:\n"
	const spread = "topologySpreadConstraints:\n"
	for _, c := range [][3]string{
		{"Node", "taints:\n  - {key: a, effect: NoExecute}\n  - key: b\n→    effect: noschedule", `Node a is malformed: spec.taints[].effect has the unknown value "noschedule"; did you mean "NoSchedule"?`},
		{"Node", "taints:\n→  - key: b", "spec.taints[].effect is missing; give one of NoSchedule, PreferNoSchedule, NoExecute"},
		{"Node", "{}\nstatus:\n→  conditions: [{type: Ready, status: true}]", `did you mean "True"?`},
		{"Pod", "tolerations:\n→  - {key: a, effect: noexecute}", `did you mean "NoExecute"?`},
		{"Pod", "tolerations:\n→  - {key: a, operator: Equals}", `did you mean "Equal"?`},
		{"Pod", term + "→          - {key: a, operator: '=='}", "use one of In, NotIn, Exists, DoesNotExist, Gt, Lt"},
		{"Pod", spread + "→  - whenUnsatisfiable: DontSchedule", `did you mean "DoNotSchedule"?`},
		{"Pod", spread + "→  - topologyKey: zone", "whenUnsatisfiable is missing; give one of DoNotSchedule, ScheduleAnyway"},
		{"Pod", spread + "  - whenUnsatisfiable: DoNotSchedule\n→    nodeTaintsPolicy: Honour", `did you mean "Honor"?`},
		{"Pod", spread + "  - whenUnsatisfiable: DoNotSchedule\n→    labelSelector: {matchExpressions: [{key: a, operator: in}]}", `did you mean "In"?`},
		{"ReplicationController", "template:\n    spec:\n→      tolerations: [{operator: exists}]", `did you mean "Exists"?`},
	} {
		for _, text := range layouts(c[0], "metadata: {name: a}\nspec:\n  "+c[1]) {
			wantFault(t, text, c[2])
		}
	}
}

func TestWhatAClusterMayHoldIsNotRefused(t *testing.T) {
	must(Load(file(t, `
{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {tolerations: [{operator: Exists}]}, status: {phase: Hibernating}}
---
{apiVersion: example.com/v1, kind: Goose, metadata: {name: a}, spec: {tolerations: [{effect: noschedule}]}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: geese.example.com}
spec:
  group: example.com
  names: {kind: Goose, plural: geese}
  versions:
  - name: v1
    served: true
    schema: {openAPIV3Schema: {properties: {labels: {x-kubernetes-preserve-unknown-fields: true}}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: a}
data:
  a: |
    `+"\u00a0${{ a }}\n    \tb\n")))
}

func TestFaultsInJSONHaveTheirLine(t *testing.T) {
	const node = "{\"apiVersion\": \"v1\", \"kind\": \"Node\",\n\"metadata\": {\"name\": \"a\"%s}\n%s}"
	list := func(item string) string {
		return "\n{\n\"items\": [\n" + fmt.Sprintf(node, "", "") + ",\n" + item + "\n],\n\"kind\": \"List\"}"
	}
	for object, want := range map[string]string{
		fmt.Sprintf(node, `, "labels": {"a": "{\":", "b": "a",`+"\n→"+`"a": "c"}`, ""):            "; keep one",
		fmt.Sprintf(node, `, "labels": {"a/b": "",`+"\n→"+`"a\/b": ""}`, ""):                      "; keep one",
		fmt.Sprintf(node, "", `→, "kind": "Pod"`):                                                 "; keep one",
		fmt.Sprintf(node, "", `→, "spec": {"taints": [{"key": "a\/b", "effect": "noschedule"}]}`): `did you mean "NoSchedule"?`,
		fmt.Sprintf(node, "", `→"spec": {}`):                                                      "save the output of `kubectl get -o json` again",
	} {
		wantFault(t, object, want)
		wantFault(t, list(object), want)
	}
	wantFault(t, strings.TrimSuffix(list("null"), "}")+",\n→\"items\": []}", `"items" is given twice, first on line 3; keep one`)
}

func TestTextKeepsItsSpellingWhereverKubernetesHasText(t *testing.T) {
	const fields = "metadata: {name: a}\nspec:\n  selector: {v: 1.10, zip: 010, up: True, none: null}\n  ports: [{name: 80, port: 80, targetPort: 8080}]"
	const want = `{"ports":[{"name":"80","port":80,"targetPort":8080}],"selector":{"none":"","up":"True","v":"1.10","zip":"010"}}`
	asJSON := `{"apiVersion":"v1","kind":"Service","metadata":{"name":"a"},"spec":` + strings.NewReplacer(`"80"`, "80", `"1.10"`, "1.10").Replace(want) + "}"
	for _, text := range append(layouts("Service", fields), asJSON) {
		s := must(Load(file(t, text)))
		service := must(s.Objects(t.Context(), cluster.Query{Resource: must(s.Resolve(t.Context(), "services"))}))[0]
		if got := string(must(json.Marshal(service.Object["spec"]))); got != want {
			t.Errorf("%s\ngives %s", text, got)
		}
	}
}

func TestATimeIsReadHoweverItsZoneIsSpelled(t *testing.T) {
	want := time.Date(2026, 2, 1, 10, 0, 0, 0, time.UTC)
	const list = `{"kind":"List","snapshot":{"version":1.0,"takenAt":"%[1]s","covers":[{"apiVersion":"v1","kind":"Node"}]},` +
		`"items":[{"apiVersion":"v1","kind":"Node","metadata":{"name":"a","creationTimestamp":"%[1]s"}}]}`
	for _, spelling := range []string{"2026-02-01 10:00:00Z", "2026-02-01 10:00:00+00:00", "2026-02-01T11:30:00+0130"} {
		s := must(Load(file(t, fmt.Sprintf(list, spelling))))
		created := must(s.Typed(t.Context(), cluster.Query{Resource: cluster.Nodes}))[0].GetCreationTimestamp()
		if !s.TakenAt.Equal(want) || !created.Time.Equal(want) {
			t.Errorf("%s gives %s and %s", spelling, s.TakenAt, created)
		}
	}
	if _, err := Load(file(t, fmt.Sprintf(list, "2026-02-01 10:00:00"))); !strings.Contains(fmt.Sprint(err), "takenAt must be a time such as") {
		t.Errorf("a time without a zone gives %v", err)
	}
}

func TestJSONEscapesAreReadInAnyFile(t *testing.T) {
	const node = `{"apiVersion":"v1","kind":"Node","metadata":{"name":"a","annotations":{"a\/b":"\ud83d\ude42\\/"}}}`
	want := map[string]string{"a/b": `🙂\/`}
	for _, text := range []string{node, "---\n" + node, "--- " + node, node + "\n---\n" + node, "kind: List\nitems:\n- " + node} {
		got := must(must(Load(file(t, text))).Objects(t.Context(), cluster.Query{Resource: cluster.Nodes}))[0]
		if diff := cmp.Diff(want, got.GetAnnotations()); diff != "" {
			t.Errorf("%s\n%s", text, diff)
		}
	}
}
