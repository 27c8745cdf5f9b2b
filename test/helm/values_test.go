package helm_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// everyValue renders each value both as JSON and as a template prints it.
const everyValue = `
apiVersion: v1
kind: ConfigMap
metadata: {name: values}
data:
  json: {{ toJson .Values | quote }}
  printed: {{ print .Values.a " " .Values.b | quote }}
  round: {{ .Values.round | quote }}
`

// drawSettings returns some settings as flags of helm, and as a step's values.
func drawSettings(random *rand.Rand, round int) (flags []string, values string) {
	choices := []string{"null", "null", "0", "7", "20240612", "true", "false", "text", "{p,q}"}
	flags, values = []string{"--set", fmt.Sprint("round=", round)}, fmt.Sprint("round: ", round)
	for _, group := range []string{"a", "b"} {
		var entries []string
		for _, key := range []string{"one", "two", "three"} {
			if random.IntN(2) == 0 {
				value := choices[random.IntN(len(choices))]
				flags = append(flags, "--set", group+"."+key+"="+value)
				entries = append(entries, key+": "+strings.NewReplacer("{", "[", "}", "]").Replace(value))
			}
		}
		if entries != nil {
			values += ", " + group + ": {" + strings.Join(entries, ", ") + "}"
		}
	}
	return flags, "{" + values + "}"
}

func TestGeneratedValuesRenderAsWithHelm(t *testing.T) {
	w := newWorld(t, files{"values.yaml": "{a: {one: 1, two: word, kept: 1}, b: {one: [x], kept: 1}}", "templates/values.yaml": everyValue})
	for seed := range 24 {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		ours, theirs := fmt.Sprint("ours-", seed), fmt.Sprint("theirs-", seed)
		first, _ := drawSettings(random, 1)
		w.install(ours, first...)
		w.install(theirs, first...)

		flags, values := drawSettings(random, 2)
		w.helm(theirs, append([]string{"upgrade", "app", w.chart, "--reset-then-reuse-values"}, flags...)...)
		w.run(0, "namespace: "+ours+", values: "+values)
		rendered := func(namespace string) string {
			return w.RunKubectl(t, "get", "-n", namespace, "cm/values", "-o", "jsonpath={.data}")
		}
		if got, want := rendered(ours), rendered(theirs); got != want {
			t.Errorf("seed %d: %s over %v gives\n%s\nand with helm\n%s", seed, values, first, got, want)
		}
	}
}

func TestNullDropsADefaultAndNumbersStayWhole(t *testing.T) {
	w := newWorld(t, webWith(""))
	w.install("shop")
	const container, values = "{.spec.template.spec.containers[0]['image','resources']}", "values: {tag: 20240612, resources: {limits: {cpu: null}}}"
	before := w.get("deploy/web", container)
	run := w.run(0, values)
	const want = `app:20240612 {"limits":{"memory":"1Gi"}}`
	if got := w.get("deploy/web", container); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if again := w.run(0, values); len(again.Changes) > 0 {
		t.Errorf("a second run changes %v", again.Lines())
	}
	w.rollBack(0, run)
	if got := w.get("deploy/web", container); got != before {
		t.Errorf("after the rollback got %s, want %s", got, before)
	}

	w.run(0, values)
	w.run(0, "place: {.: {nodeSelector: {kubernetes.io/hostname: n2}}}")
	if got := w.get("deploy/web", container); got != want {
		t.Errorf("after another upgrade got %s, want %s", got, want)
	}
	if got := w.get("pods", "{.items[*].spec.nodeName}"); !strings.Contains(got, "n2") {
		t.Errorf("the pods are on %s", got)
	}
}
