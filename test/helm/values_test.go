package helm_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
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

const someDefaults = "{a: {one: 1, two: word, kept: 1}, b: {one: [x], kept: 1}}"

// settings hold values as --set takes them, by their paths.
type settings map[string]string

func drawSettings(random *rand.Rand, round int) settings {
	choices := []string{"null", "null", "0", "7", "20240612", "true", "false", "text", "{p,q}"}
	drawn := settings{"round": fmt.Sprint(round)}
	for _, path := range []string{"a.one", "a.two", "a.three", "b.one", "b.two", "b.three"} {
		if random.IntN(2) == 0 {
			drawn[path] = choices[random.IntN(len(choices))]
		}
	}
	return drawn
}

func (s settings) flags() (flags []string) {
	for _, path := range slices.Sorted(maps.Keys(s)) {
		flags = append(flags, "--set", path+"="+s[path])
	}
	return flags
}

// values returns the settings as a step's values.
func (s settings) values() string {
	values := "round: " + s["round"]
	for _, group := range []string{"a", "b"} {
		var entries []string
		for _, path := range slices.Sorted(maps.Keys(s)) {
			if key, inGroup := strings.CutPrefix(path, group+"."); inGroup {
				entries = append(entries, key+": "+strings.NewReplacer("{", "[", "}", "]").Replace(s[path]))
			}
		}
		if entries != nil {
			values += ", " + group + ": {" + strings.Join(entries, ", ") + "}"
		}
	}
	return "{" + values + "}"
}

// with returns all the settings that a user would give helm again. To remove a value
// that has no default, they leave it out.
func (s settings) with(changes settings) settings {
	all := maps.Clone(s)
	for path, value := range changes {
		all[path] = value
		if value == "null" && !slices.Contains([]string{"a.one", "a.two", "b.one"}, path) {
			delete(all, path)
		}
	}
	return all
}

// helm is given every value again. Its --reuse-values would be no measure, since that
// turns a stored 20240612 into 2.0240612e+07.
func TestGeneratedValuesRenderAsWithHelm(t *testing.T) {
	w := newWorld(t, files{"values.yaml": someDefaults, "templates/values.yaml": everyValue})
	for seed := range 24 {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		ours, theirs := fmt.Sprint("ours-", seed), fmt.Sprint("theirs-", seed)
		first, second := drawSettings(random, 1), drawSettings(random, 2)
		w.install(ours, first.flags()...)
		w.install(theirs, first.flags()...)

		w.helm(theirs, append([]string{"upgrade", "app", w.chart}, first.with(second).flags()...)...)
		values := second.values()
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
