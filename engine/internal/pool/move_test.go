package pool_test

import (
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/runbook/runbook/engine/internal/placement"
	"github.com/runbook/runbook/engine/internal/pool"
	"github.com/runbook/runbook/engine/internal/schedule"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func poolOf(selector string) pool.Pool { return pool.Of(must(labels.Parse(selector))) }

// placed reads "nodeSelector | term | term", where a term is spelt as a selector.
func placed(text string) (p placement.Placement) {
	parts := strings.Split(text, "|")
	p.NodeSelector = placement.Labels(must(labels.ConvertSelectorToLabelsMap(strings.TrimSpace(parts[0]))))
	required := &corev1.NodeSelector{}
	for _, part := range parts[1:] {
		var term corev1.NodeSelectorTerm
		for rule := range strings.SplitSeq(part, "&") {
			for _, r := range must(metav1.ParseToLabelSelector(rule)).MatchExpressions {
				term.MatchExpressions = append(term.MatchExpressions, corev1.NodeSelectorRequirement{Key: r.Key, Operator: corev1.NodeSelectorOperator(r.Operator), Values: r.Values})
			}
		}
		required.NodeSelectorTerms = append(required.NodeSelectorTerms, term)
		p.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required}}
	}
	return p
}

func TestAMoveKeepsTheOtherRulesAndTheForm(t *testing.T) {
	for _, c := range []struct{ name, from, to, was, want string }{
		{"a selector", "pool=a", "pool=b", "pool=a,disk=ssd", "pool=b,disk=ssd"},
		{"another key", "pool=a", "group=b", "pool=a,disk=ssd", "group=b,disk=ssd"},
		{"several keys", "pool=a,zone=x", "pool=b,zone=x", "pool=a,zone=x,disk=ssd", "pool=b,zone=x,disk=ssd"},
		{"several old pools", "pool in (a,c)", "pool=b", "pool=c", "pool=b"},
		{"a role", "old", "new=", "old=true", "new="},
		{"a part of the pool", "role=w,gen!=2", "role=w,gen=2", "role=w", "role=w,gen=2"},
		{"several new pools", "pool=a", "pool in (b,c)", "pool=a,disk=ssd", "disk=ssd | pool in (b,c)"},
		{"a selector beside terms", "pool=a", "pool=b", "pool=a | zone in (x) | gpu", "pool=b | zone in (x) | gpu"},
		{"a term", "pool=a", "pool=b", "disk=ssd | pool in (a) & gpu", "disk=ssd | pool in (b) & gpu"},
		{"one of the terms", "pool=a", "pool=b", "| gpu | pool in (a)", "| gpu | pool in (b)"},
		{"a list", "pool=a", "pool=c", "| pool in (a,b)", "| pool in (b,c)"},
		{"a list that has both", "pool=a", "pool=b", "| pool in (a,b)", "| pool in (b)"},
		{"a list and another key", "pool=a", "group=b", "| gpu & pool in (a,c)", "| gpu & pool in (c) | gpu & group in (b)"},
		{"keys in both places", "pool=a,zone=x", "pool=b", "pool=a | zone in (x)", "pool=b"},
	} {
		t.Run(c.name, func(t *testing.T) {
			move := pool.Move{Old: poolOf(c.from), New: poolOf(c.to)}
			got := must(move.Apply(placed(c.was)))
			if diff := cmp.Diff(placed(c.want).Fields(), got.Fields()); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
			if !move.Old.SelectedBy(placed(c.was)) || move.Old.SelectedBy(got) {
				t.Error("want the old pool selected before the move, and not after it")
			}
		})
	}
}

func TestWhatOnlyAllowsAPoolDoesNotSelectIt(t *testing.T) {
	for from, placements := range map[string][]string{
		"pool=a":        {"", "disk=ssd", "pool=c", "| pool", "| pool notin (b)", "| pool notin (a)", "pool=c | pool in (a)", "pool=a | "},
		"pool=a,zone=x": {"pool=a", "zone=x", "pool=a,zone=y"},
		"role=w,gen!=2": {"role=w,gen=2"},
		"pool!=b":       {"", "pool=a"},
	} {
		for _, text := range placements {
			if poolOf(from).SelectedBy(placed(text)) {
				t.Errorf("%q selects %s", text, from)
			}
		}
	}
}

func TestAMoveByWayOfBothPoolsEndsInTheSameForm(t *testing.T) {
	for _, was := range []string{"pool=a", "pool=a,disk=ssd | zone in (x) | gpu", "| pool in (a,c)"} {
		move := pool.Move{Old: poolOf("pool=a"), New: poolOf("pool=b")}
		both := must(pool.Move{Old: move.Old, New: move.New, Both: true}.Apply(placed(was)))
		if diff := cmp.Diff(must(move.Apply(placed(was))).Fields(), must(move.Apply(both)).Fields()); diff != "" {
			t.Errorf("%s: -at once +by way of both:\n%s", was, diff)
		}
	}
}

func TestARuleAgainstTheNewPoolIsNotOverwritten(t *testing.T) {
	for _, was := range []string{"pool=a,gen=1", "pool=a | gen notin (2)", "pool=a | !gen"} {
		_, err := pool.Move{Old: poolOf("pool=a"), New: poolOf("gen=2")}.Apply(placed(was))
		if err == nil || !strings.Contains(err.Error(), "the label gen rules the new pool out") {
			t.Errorf("%s: got %v", was, err)
		}
	}
}

// everyNode has a node for each way to have or lack the labels of the drawn placements.
func everyNode() []labels.Set {
	nodes := []labels.Set{{}}
	for key, values := range map[string]string{"pool": "a b c", "zone": "x y", "group": "g", "disk": "ssd"} {
		for _, node := range nodes {
			for value := range strings.FieldsSeq(values) {
				labelled := maps.Clone(node)
				labelled[key] = value
				nodes = append(nodes, labelled)
			}
		}
	}
	return nodes
}

func admits(p placement.Placement, node labels.Set) bool {
	return schedule.Selects(&corev1.PodSpec{NodeSelector: p.NodeSelector, Affinity: p.Affinity}, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: node}})
}

func TestDrawnMovesAgreeWithTheScheduler(t *testing.T) {
	dice, nodes, moved := rand.New(rand.NewPCG(1, 2)), everyNode(), 0
	oneOf := func(choices ...string) string { return choices[dice.IntN(len(choices))] }
	rule := func() string {
		return oneOf("pool in (a)", "pool in (a,c)", "pool in (a,b)", "pool notin (c)", "pool", "zone in (x)", "zone in (x,y)", "disk", "!group")
	}
	for range 1000 {
		from, to := oneOf("pool=a", "pool in (a,c)", "pool=a,zone=x"), oneOf("pool=b", "group=g", "pool=b,zone=y")
		text := oneOf("", "", "pool=a", "pool=a,zone=x", "zone=x,disk=ssd")
		for range dice.IntN(3) {
			text += " | " + rule() + oneOf("", " & "+rule())
		}
		move, was := pool.Move{Old: poolOf(from), New: poolOf(to), Both: dice.IntN(2) == 0}, placed(text)
		is, err := move.Apply(was)
		if err != nil || !move.Old.SelectedBy(was) {
			continue
		}
		moved++
		fail := func(fault string, node labels.Set) {
			t.Fatalf("%q from %s to %s (both: %t) %s %v: %v", text, from, to, move.Both, fault, node, is.Fields())
		}
		old, next, arrives := must(labels.Parse(from)), must(labels.Parse(to)), false
		for _, node := range nodes {
			had, has := admits(was, node), admits(is, node)
			arrives = arrives || has && next.Matches(node)
			switch {
			case had && !has && (move.Both || !old.Matches(node)):
				fail("loses", node)
			case has && !had && !next.Matches(node):
				fail("gains", node)
			}
		}
		switch again := must(move.Apply(is)); {
		case !arrives:
			fail("admits no new node", nil)
		case move.Old.SelectedBy(is) != move.Both:
			fail("is wrong about the old pool", nil)
		case !cmp.Equal(is.Fields(), again.Fields()):
			fail("changes again", nil)
		case !cmp.Equal(was.Fields(), placed(text).Fields()):
			fail("edits its argument", nil)
		}
	}
	if moved < 300 {
		t.Errorf("only %d of the draws were moves", moved)
	}
}
