package runner

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/txn/txntest"
)

func TestEveryCommandHasAnActionForEveryStanding(t *testing.T) {
	for _, c := range []command{runAgain, resume, rollback, abandon} {
		for at := halfDone; at <= abandoned; at++ {
			if c.actions[at] == nil {
				t.Errorf("%s has no action for standing %d", c.name, at)
			}
		}
	}
}

// reach brings a gated run to a standing, and then opens the gate.
func (s *scene) reach(at standing) {
	hasty := Options{SkipRehearsal: true, StepTimeout: time.Second}
	switch at {
	case halfDone:
		s.suspend(Options{})
	case halfUndone:
		s.suspend(Options{})
		s.arm(crash{at: 3})
		s.give(rollback, hasty)
	case stuck:
		hasty.NoRollback = true
		s.run(hasty)
	case stuckUndoing:
		s.suspend(Options{})
		s.intercept = func(_ *txntest.Process, r txntest.Request) error {
			if r.Journal {
				return r.Send()
			}
			return errors.New("denied by policy")
		}
		s.give(rollback, hasty)
	case atBarrier:
		s.inv = invocation(s.T, strings.Replace(gated, "name: Label a,", "name: Label a, checkpoint: true,", 1))
		s.run(hasty)
	case succeeded:
		s.setLabel("b", "gate", "open")
		s.run(Options{})
	case rolledBack:
		s.run(hasty)
	case abandoned:
		s.suspend(Options{})
		s.give(abandon, Options{})
	case refused:
	}
	s.setLabel("b", "gate", "open")
	j, err := s.cluster.Connect().Store("").Open(s.Context(), "test")
	if err != nil || standingOf(j.Result()) != at {
		s.Fatalf("the run stands at %d, not at %d: %v", standingOf(j.Result()), at, err)
	}
}

func TestWhatEachCommandMakesOfARun(t *testing.T) {
	type end struct {
		outcome journal.Outcome
		moved   bool
	}
	var (
		done, undone      = end{outcome: journal.Succeeded, moved: true}, end{outcome: journal.Succeeded}
		failed, closed    = end{outcome: journal.RolledBack}, end{outcome: journal.Abandoned, moved: true}
		attention         = end{outcome: journal.NeedsAttention, moved: true}
		no, noAndNotMoved = end{outcome: journal.Refused, moved: true}, end{outcome: journal.Refused}
	)
	commands := [4]command{runAgain, resume, rollback, abandon}
	for at, ends := range map[standing][4]end{
		halfDone:     {done, done, undone, closed},
		halfUndone:   {failed, undone, undone, closed},
		stuck:        {attention, done, undone, closed},
		stuckUndoing: {attention, undone, undone, closed},
		atBarrier:    {attention, done, undone, closed},
		succeeded:    {done, done, undone, no},
		rolledBack:   {failed, failed, undone, noAndNotMoved},
		abandoned:    {no, no, undone, closed},
	} {
		for i, c := range commands {
			t.Run(fmt.Sprint(c.name, " at ", at), func(t *testing.T) {
				play(t, gated, func(s *scene) {
					s.reach(at)
					if c.name == journal.RunCommand {
						s.want(s.run(Options{}), ends[i].outcome, "")
					} else {
						s.want(s.give(c, Options{}), ends[i].outcome, "")
					}
					s.wantMoved(ends[i].moved)
				})
			})
		}
	}
}

func TestAnUnfinishedRunKeepsOthersOut(t *testing.T) {
	play(t, gated, func(s *scene) {
		s.reach(halfDone)
		s.want(s.run(Options{RunID: "other"}), journal.Refused, "runbook resume test")
	})
}

func TestAnIdIsBoundToItsInput(t *testing.T) {
	play(t, gated, func(s *scene) {
		s.reach(halfDone)
		s.inv = invocation(t, everyKind)
		s.want(s.run(Options{}), journal.Refused, "exists with other input")
	})
}

func TestADryRunStoresNothing(t *testing.T) {
	for _, c := range []command{resume, rollback, abandon} {
		play(t, gated, func(s *scene) {
			s.reach(halfDone)
			s.intercept = func(_ *txntest.Process, r txntest.Request) error {
				s.Errorf("%s stored %s", c.name, r.Object)
				return nil
			}
			if result := s.give(c, Options{DryRun: true}); !result.Rehearsal {
				s.Errorf("%s gave no rehearsal", c.name)
			}
		})
	}
}

func TestANoChangesNothing(t *testing.T) {
	no := Options{Confirm: func(context.Context, *journal.Result) (bool, error) { return false, nil }}
	for _, c := range []command{resume, rollback, abandon} {
		play(t, gated, func(s *scene) {
			s.reach(halfDone)
			s.want(s.give(c, no), journal.Refused, "the answer was no")
			s.wantMoved(true)
		})
	}
}

func TestASavedPlanHoldsAtEveryWrite(t *testing.T) {
	play(t, gated+`
  - {name: Label b, label: {resource: configmaps, name: b, set: {tier: new}, overwrite: true}}`, func(s *scene) {
		s.setLabel("b", "gate", "open")
		saved := s.save(Options{})
		s.intercept = func(_ *txntest.Process, r txntest.Request) error {
			s.setLabel("b", "tier", "theirs")
			return r.Send()
		}
		s.want(s.run(Options{SavedPlan: saved}), journal.RolledBack, "the approved plan does not have this change")
		s.want(s.run(Options{SavedPlan: saved, RunID: "later"}), journal.Refused, "the saved plan is stale")
		s.wantMoved(false)
	})
}
