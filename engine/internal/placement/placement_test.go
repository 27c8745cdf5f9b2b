package placement_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"pgregory.net/rapid"

	"github.com/runbook/runbook/engine/internal/placement"
)

// fields takes the inside of a YAML map.
func fields(text string) map[string]any {
	read := map[string]any{}
	if err := yaml.Unmarshal([]byte("{"+text+"}"), &read); err != nil {
		panic(err)
	}
	return read
}

func from(text string) placement.Placement {
	p, err := placement.From(fields(text))
	if err != nil {
		panic(err)
	}
	return p
}

// required is a node affinity with these terms, each letter a label that must exist.
func required(terms ...string) string {
	written := make([]string, len(terms))
	for i, term := range terms {
		written[i] = "{matchExpressions: [{operator: Exists, key: " + strings.Join(strings.Split(term, ""), "}, {operator: Exists, key: ") + "}]}"
	}
	return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [" + strings.Join(written, ", ") + "]}}}"
}

func TestAddTo(t *testing.T) {
	for name, c := range map[string]struct{ live, added, want string }{
		"what is there stays": {`other: 1, nodeSelector: {a: b}, tolerations: [{key: a, unknown: 1}]`, `nodeSelector: {c: ""}, tolerations: [{key: b}]`,
			`other: 1, nodeSelector: {a: b, c: ""}, tolerations: [{key: a, unknown: 1}, {key: b}]`},
		"no operator is Equal":     {`tolerations: [{key: a, value: v}]`, `tolerations: [{key: a, value: v, operator: Equal}]`, `tolerations: [{key: a, value: v}]`},
		"a first required rule":    {``, required("a"), required("a")},
		"ANDed into each term":     {required("a", "bc"), required("d"), required("ad", "bcd")},
		"alternatives multiply":    {required("a"), required("b", "c"), required("ab", "ac")},
		"a term that has it stays": {required("ab", "d"), required("b", "c"), required("ab", "db", "dc")},
		"one spread constraint for a key": {`topologySpreadConstraints: [{topologyKey: z, whenUnsatisfiable: W, maxSkew: 1}]`,
			`topologySpreadConstraints: [{topologyKey: z, whenUnsatisfiable: W, maxSkew: 2}]`, `topologySpreadConstraints: [{topologyKey: z, whenUnsatisfiable: W, maxSkew: 2}]`},
	} {
		live := fields(c.live)
		if err := from(c.added).AddTo(live); err != nil || !cmp.Equal(live, fields(c.want)) {
			t.Errorf("%s: %v\n%s", name, err, cmp.Diff(fields(c.want), live))
		}
	}
	if err := from(`nodeSelector: {a: c}`).AddTo(fields(`nodeSelector: {a: b}`)); err == nil || !strings.Contains(err.Error(), `nodeSelector.a is "b", not "c"`) {
		t.Errorf("another value under the key: got %v", err)
	}
}

func TestOverwriteInKeepsTheOtherKeys(t *testing.T) {
	live := fields(`nodeSelector: {pool: old, disk: ssd}, tolerations: [{key: a}]`)
	want := fields(`nodeSelector: {pool: new, disk: ssd}, tolerations: [{key: a}, {key: b}]`)
	err := from(`nodeSelector: {pool: new}, tolerations: [{key: b}]`).OverwriteIn(live)
	if err != nil || !cmp.Equal(live, want) {
		t.Errorf("%v\n%s", err, cmp.Diff(want, live))
	}
}

func TestALabelWithoutAValueIsTheEmptyOne(t *testing.T) {
	live := fields(`nodeSelector: {infra: null, pool: null}`)
	want := fields(`nodeSelector: {infra: null, pool: new}`)
	err := from(`nodeSelector: {infra: "", pool: new}`).OverwriteIn(live)
	if err != nil || !cmp.Equal(live, want) {
		t.Errorf("%v\n%s", err, cmp.Diff(want, live))
	}
}

func TestRemoveFrom(t *testing.T) {
	for name, c := range map[string]struct{ live, removed, want string }{
		"another value stays":      {`nodeSelector: {a: b}`, `nodeSelector: {a: c}`, `nodeSelector: {a: b}`},
		"an empty list stays":      {`tolerations: []`, `tolerations: [{key: a}]`, `tolerations: []`},
		"any spelling goes":        {`tolerations: [{key: a}, {key: a, operator: Equal}]`, `tolerations: [{key: a}]`, ``},
		"a part of a term stays":   {required("a"), required("ab"), required("a")},
		"the rule leaves the term": {required("ba", "c"), required("a"), required("b", "c")},
	} {
		live := fields(c.live)
		from(c.removed).RemoveFrom(live)
		if !cmp.Equal(live, fields(c.want)) {
			t.Errorf("%s:\n%s", name, cmp.Diff(fields(c.want), live))
		}
	}
}

// placements draws placements that mention only these letters.
func placements(letters string) *rapid.Generator[placement.Placement] {
	return rapid.Custom(func(t *rapid.T) placement.Placement {
		letter := rapid.SampledFrom(strings.Split(letters, ""))
		some := func(least int) *rapid.Generator[[]string] { return rapid.SliceOfNDistinct(letter, least, 2, rapid.ID) }
		var p placement.Placement
		term := rapid.Map(some(1), func(keys []string) string { return strings.Join(keys, "") })
		if terms := rapid.SliceOfNDistinct(term, 0, 3, rapid.ID).Draw(t, "terms"); len(terms) > 0 {
			p = from(required(terms...))
		}
		p.NodeSelector = placement.Labels{}
		for _, key := range some(0).Draw(t, "labels") {
			p.NodeSelector[key] = ""
		}
		for _, key := range some(0).Draw(t, "tolerations") {
			p.Tolerations = append(p.Tolerations, placement.Toleration{Key: key})
		}
		return p
	})
}

func sum(t *rapid.T, p, added placement.Placement) placement.Placement {
	live := p.Fields()
	if err := added.AddTo(live); err != nil {
		t.Fatal(err)
	}
	both, err := placement.From(live)
	if err != nil {
		t.Fatal(err)
	}
	return both
}

func TestAddingTwiceIsAddingOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		added := placements("abc").Draw(t, "added")
		once := sum(t, placements("abc").Draw(t, "live"), added)
		if diff := cmp.Diff(once, sum(t, once, added)); diff != "" || !once.Carries(added) {
			t.Fatal(diff)
		}
	})
}

func TestTheSumFitsTheNodesThatBothFit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		live, added := placements("abcd").Draw(t, "live"), placements("abcd").Draw(t, "added")
		both := sum(t, live, added)
		for set := range 1 << 4 {
			node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{}}}
			for i, key := range "abcd" {
				if set&(1<<i) != 0 {
					node.Labels[string(key)] = ""
				}
			}
			fits := func(p placement.Placement) bool {
				matches, err := nodeaffinity.NewRequiredNodeAffinity(p.NodeSelector, p.Affinity).Match(node)
				return err == nil && matches
			}
			if fits(both) != (fits(live) && fits(added)) {
				t.Fatalf("%v fits a node with %v: got %v", both.Fields(), node.Labels, fits(both))
			}
		}
	})
}

func TestRemovingInvertsAdding(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		live, added := placements("abc").Draw(t, "live"), placements("def").Draw(t, "added")
		rest := sum(t, live, added).Without(added)
		if diff := cmp.Diff(live.Fields(), rest.Fields()); diff != "" || rest.Shares(added) {
			t.Fatal(diff)
		}
	})
}

func TestGovern(t *testing.T) {
	template := from(`nodeSelector: {os: linux, old: ""}, tolerations: [{key: default}], affinity: {podAntiAffinity: {}}`)
	got := placement.Operator{}.Govern(template, from(`nodeSelector: {old: ""}`), from(`nodeSelector: {new: ""}, tolerations: [{key: a}], `+required("a")))
	want := from(`nodeSelector: {os: linux, new: ""}, tolerations: [{key: a}], ` + required("a"))
	want.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestGovernAsTheStepSays(t *testing.T) {
	operator := placement.Operator{NodeSelector: placement.Replace, Tolerations: placement.Merge, Spread: placement.Drop}
	const own = `nodeSelector: {master: ""}, topologySpreadConstraints: [{topologyKey: zone}], `
	template := from(own + `tolerations: [{key: default}]`)
	for is, want := range map[string]string{
		`nodeSelector: {infra: ""}`: `nodeSelector: {infra: ""}, tolerations: [{key: default}]`,
		`tolerations: [{key: a}]`:   own + `tolerations: [{key: default}, {key: a}]`,
	} {
		if diff := cmp.Diff(from(want).Fields(), operator.Govern(template, from(``), from(is)).Fields()); diff != "" {
			t.Errorf("%s: %s", is, diff)
		}
	}
}

func TestOfNamespace(t *testing.T) {
	got, err := placement.OfNamespace(map[string]string{
		placement.OpenShiftSelector: "a=b", placement.KubernetesSelector: "c=d",
		placement.DefaultTolerations: `[{"Key": "k", "Operator": "Exists"}]`,
	})
	if diff := cmp.Diff(from(`nodeSelector: {a: b}, tolerations: [{key: k, operator: Exists}]`), got); err != nil || diff != "" {
		t.Error(err, diff)
	}
	if _, err := placement.OfNamespace(map[string]string{placement.DefaultTolerations: "k:NoSchedule"}); err == nil {
		t.Error("default tolerations that are not JSON were taken")
	}
}
