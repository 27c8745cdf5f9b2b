package txn_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/runbook/runbook/engine/internal/txn/txntest"
)

func TestOneScopeIsUndoneAndTheRunGoesOn(t *testing.T) {
	play(t, labelA+`
  - name: For a while
    temporary:
      - {name: Hold a, label: {resource: configmaps, name: a, set: {held: "yes"}}}
      - {name: Create, apply: {objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: c, labels: {tier: new}}}]}}
    steps:
      - {name: Check, assert: {resource: configmaps, names: [a, c], each: 'object.metadata.labels.tier == "new"'}}
  - {name: Gate, timeout: 1s, wait: {resource: configmaps, name: b, until: 'object.metadata.labels.tier == "open"'}}
  - {name: Label b, label: {resource: configmaps, name: b, set: {done: "yes"}}}`, func(s *scene) {
		s.wantError(s.forward(), "step 3 (Gate) failed")
		s.wantLabels("a", "tier=new")
		s.wantLabels("c", "")
		if err := s.txn.Flush(); err != nil {
			s.Fatal(err)
		}

		s.connect()
		s.setLabel("b", "tier", "open")
		s.succeed()
		s.wantLabels("a", "tier=new")
		s.wantLabels("b", "done=yes,tier=open")
		s.wantLabels("c", "")
		if result := s.journal.Result(); result.Undone || len(result.Reverted) != 2 {
			s.Errorf("undone is %v, and the undo wrote %+v", result.Undone, result.Reverted)
		}

		s.undo()
		s.wantLabels("a", "tier=old")
		s.wantLabels("b", "tier=open")
	})
}

// Somebody sets labels at drawn moments of a run and of its undo. Some have the run's keys.
func TestAnUndoLeavesOnlyTheEditsOfOthers(t *testing.T) {
	for seed := range uint64(200) {
		draw := rand.New(rand.NewPCG(seed, 0))
		pick := func(of ...string) string { return of[draw.IntN(len(of))] }
		var steps strings.Builder
		for i := range 1 + draw.IntN(5) {
			edit := fmt.Sprintf("set: {%s: v%d}, overwrite: true", pick("tier", "x", "z"), i)
			fmt.Fprintf(&steps, "\n  - {name: Step, label: {resource: configmaps, name: %s, %s}}", pick("a", "b"), pick(edit, edit, "remove: [tier]"))
		}
		play(t, steps.String(), func(s *scene) {
			want := map[string]labels.Set{"a": {"tier": "old"}, "b": {"tier": "old"}}
			edits := 0
			interfere := func(keys ...string) {
				edits++
				name, key, value := pick("a", "b"), pick(keys...), fmt.Sprint("theirs", edits)
				s.setLabel(name, key, value)
				want[name][key] = value
			}
			s.onWrite(func(r txntest.Request) error {
				if draw.IntN(3) == 0 {
					interfere("owner", "team")
				}
				return r.Send()
			})
			s.succeed()
			interfere("owner", "tier", "x")
			if _, err := s.txn.RollBack(s.Context(), "test"); err != nil {
				s.Fatal(err)
			}
			s.wantLabels("a", want["a"].String())
			s.wantLabels("b", want["b"].String())
			if s.Failed() {
				s.Fatalf("seed %d:%s", seed, &steps)
			}
		})
	}
}

func TestAnUndoGoesOnPastWhatItCannotWrite(t *testing.T) {
	play(t, `
  - {name: Label both, label: {resource: configmaps, selector: tier=old, set: {x: z}}}`, func(s *scene) {
		s.succeed()
		s.onWrite(func(r txntest.Request) error {
			if r.Object.Name == "b" {
				return errors.New("denied by policy")
			}
			return r.Send()
		})
		remains, err := s.txn.RollBack(s.Context(), "test")
		left := remains.All()
		if err != nil || len(left) != 1 || left[0].Object.Name != "b" || !strings.Contains(left[0].Reason, "denied by policy") {
			s.Errorf("left %+v: %v", left, err)
		}
		s.wantLabels("a", "tier=old")
	})
}
