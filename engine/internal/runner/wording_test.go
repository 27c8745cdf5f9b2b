package runner

import (
	"context"
	"strings"
	"testing"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/report"
	"github.com/runbook/runbook/engine/internal/txn/txntest"
)

// reads checks the terminal's summary for those phrases, in order. One after "!" must be absent.
func (s *scene) reads(result *journal.Result, phrases ...string) {
	s.Helper()
	var b strings.Builder
	if err := report.Summary(&b, result, report.Style{}, report.Flags{}); err != nil {
		s.Fatal(err)
	}
	rest := b.String()
	for _, phrase := range phrases {
		absent, isDenied := strings.CutPrefix(phrase, "!")
		_, after, found := strings.Cut(rest, phrase)
		switch {
		case isDenied && strings.Contains(b.String(), absent):
			s.Errorf("it says %q:\n%s", absent, &b)
		case isDenied:
		case found:
			rest = after
		default:
			s.Errorf("it does not go on to say %q:\n%s", phrase, &b)
		}
	}
}

// diesAfter has the next process die once it has made that call.
func (s *scene) diesAfter(call string) {
	s.intercept = func(p *txntest.Process, r txntest.Request) error {
		err := r.Send()
		if r.Object.Name == call {
			return p.Kill()
		}
		return err
	}
}

func TestHowAProcedureReads(t *testing.T) {
	const final = "{name: Final, irreversible: true, call: {say: final}}"
	dryRun := Options{DryRun: true}
	for name, c := range map[string]struct {
		steps string
		test  func(s *scene)
	}{
		"a run that only ran an action": {list(under(set("b", "x", "1"), calls("work"))), func(s *scene) {
			s.reads(s.run(Options{}), "succeeded: the call work", "✓ Succeeded\n", "1 step · 1 temporary measure · 1 action run",
				"To undo: runbook rollback test\n", "!changed", "!undone")
			s.reads(s.give(rollback, dryRun), "For the undo: Set", "Undo: Call", "Back", "Lift: Set  lifted", "would run: the call un-work",
				"1 action to be run", "!the call work", "!Temporary:")
		}},
		"a rehearsal shows only what is still to do": {list(set("a", "x", "1"), calls("work"), set("b", "y", "2")), func(s *scene) {
			s.diesAfter("work")
			s.run(Options{})
			s.intercept = nil
			s.reads(s.give(resume, Options{DryRun: true, Repeat: true}), "default/b", "would run: the call work", "2 steps · 1 configmap to be changed", "!default/a")
		}},
		"a run that is suspended before it has begun": {list(set("a", "x", "1")), func(s *scene) {
			terminated := make(chan struct{})
			close(terminated)
			result := s.run(Options{Suspend: terminated, Window: "02:00-04:00 UTC", WaitForWindow: true})
			s.want(result, journal.Suspended, "")
			s.reads(result, "Stopped before it began", "give the same command again", "!runbook resume", "!runbook rollback")
		}},
		"a measure alone leaves nothing to undo": {list(under(calls("hold"), set("a", "tier", "old"))), func(s *scene) {
			s.reads(s.run(Options{}), "the call hold", "the call un-hold", "Succeeded", "!To undo")
		}},
		"a checkpoint": {rounds, func(s *scene) {
			s.broken = []string{"q"}
			s.reads(s.run(Options{}), "failed: the call q", "✗ step 1.1\n", "Needs attention: rolled back only as far as step 1.1, a checkpoint",
				"runbook resume test\n", "runbook rollback test\n")
			s.broken = nil
			s.reads(s.give(resume, dryRun), "Plan for", "after step 1.1 (Round)", "Would succeed", "!Undo:", "!Other changes")
			s.reads(s.give(resume, Options{}), "succeeded: the call q (attempt 2)", "✓ Succeeded\n", "6 steps", "!did not pass", "!undone")
		}},
		"a point of no return": {list(set("a", "x", "1"), final, set("b", "x", "1")), func(s *scene) {
			s.reads(s.run(Options{Confirm: s.agreesTo("Plan for", "would run: the call final", "The rollback would stop at step 2",
				"Points of no return", "step 2 (Final)", "Would succeed, with 1 point of no return", "!would work", "!would fail")}),
				"step 2 (Final)  reached", "To undo what came after step 2: runbook rollback test\n")
			s.reads(s.give(rollback, dryRun), "✗ The rollback would stop at step 2, a point of no return")
			s.reads(s.give(rollback, Options{}), "rolled back only as far as step 2, a point of no return", "!runbook resume", "!runbook rollback")
		}},
		"one that was not reached": {list(set("a", "x", "1"), failing, final), func(s *scene) {
			s.broken = []string{"fail"}
			s.reads(s.run(Options{}), "failed: the call fail (read-only)", "step 3 (Final)  not reached", "Failed and rolled back")
		}},
		"one that failed": {list(final), func(s *scene) {
			s.broken = []string{"final"}
			s.reads(s.run(Options{SkipRehearsal: true}), "step 1 (Final)  reached", "To run step 1 again and go on: runbook resume test --repeat")
			s.broken = nil
			s.want(s.give(resume, Options{Repeat: true}), journal.Succeeded, "")
		}},
		"an unknown outcome": {list(calls("work")), func(s *scene) {
			s.diesAfter("work")
			s.run(Options{})
			s.reads(s.give(resume, Options{}), "outcome unknown: the call work", "Needs attention: the outcome of step 1 is unknown",
				"runbook resume test --repeat\n", "To undo: runbook rollback test\n")
			s.diesAfter("un-")
			s.give(rollback, Options{})
			s.reads(s.give(rollback, Options{SkipRehearsal: true}), "the outcome of step 1.undo.1 is unknown", "runbook rollback test --repeat\n")
			s.want(s.give(rollback, Options{Repeat: true}), journal.Succeeded, "")
		}},
		"an undo that fails": {list(with(set("a", "x", "1"), "checkpoint: true"), calls("work"), failing), func(s *scene) {
			s.broken = []string{"fail", "un-work"}
			s.reads(s.run(Options{}), "the rollback could not get past step 2", "To try the undo again", "!only as far as step 1")
		}},
		"a measure that cannot be lifted": {list(under(calls("hold"), set("a", "x", "1"))), func(s *scene) {
			s.broken = []string{"un-hold"}
			s.reads(s.run(Options{}), "failed: the call un-hold", "a temporary measure could not be lifted", "the undo of step 1.temporary.1 (Call)",
				"runbook resume test --repeat\n")
			s.broken = nil
			s.reads(s.give(resume, Options{Repeat: true}), "✓ Succeeded\n", "!did not pass")
		}},
		"a rollback in which a step would fail": {
			list(with(set("a", "x", "1"), "undo:"+list("{name: Check, assert: {that: 1 == 2}}"))), func(s *scene) {
				s.reads(s.run(Options{Confirm: s.agreesTo("The rollback would fail", "a rollback that would fail")}))
				s.reads(s.give(rollback, dryRun), "✗ The rollback would fail at step 1", "!would succeed")
			},
		},
	} {
		t.Run(name, func(t *testing.T) { play(t, c.steps, c.test) })
	}
}

// agreesTo says yes to a plan, which must read so.
func (s *scene) agreesTo(phrases ...string) func(context.Context, *journal.Result) (bool, error) {
	return func(_ context.Context, plan *journal.Result) (bool, error) {
		s.reads(plan, phrases...)
		return true, nil
	}
}
