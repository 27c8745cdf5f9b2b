package runner

import (
	"context"
	"testing"
	"time"

	"github.com/runbook/runbook/engine/internal/journal"
)

// nightly is open when a scene begins, and keeps its second hour for a rollback.
var nightly = Options{Window: "00:00-02:00 UTC", RollbackReserve: time.Hour}

// passTo moves the fake clock on, to that long after midnight.
func passTo(d time.Duration) { <-time.After(time.Until(time.Now().Truncate(24 * time.Hour).Add(d))) }

func TestTheReserveStopsAStepAndRollsBack(t *testing.T) {
	play(t, gated, func(s *scene) {
		opts := nightly
		opts.StepTimeout = 5 * time.Hour
		began := time.Now()
		s.want(s.run(opts), journal.RolledBack, "time for changes is over")
		if took := time.Since(began); took != time.Hour {
			s.Errorf("it stopped after %s", took)
		}
	})
}

func TestAResumeInTheReserveIsRefused(t *testing.T) {
	play(t, gated, func(s *scene) {
		s.suspend(nightly)
		passTo(90 * time.Minute)
		s.want(s.give(resume, Options{}), journal.Refused, "has only its rollback reserve left")
		s.wantMoved(true)
	})
}

func TestAYesThatComesInTheReserveRollsNothingBack(t *testing.T) {
	play(t, gated, func(s *scene) {
		s.suspend(nightly)
		slowYes := func(context.Context, *journal.Result) (bool, error) {
			passTo(90 * time.Minute)
			return true, nil
		}
		s.want(s.give(resume, Options{Confirm: slowYes}), journal.Refused, "has only its rollback reserve left")
		s.wantMoved(true)
	})
}

func TestAResumeCanWaitForTheNextWindow(t *testing.T) {
	play(t, gated, func(s *scene) {
		s.suspend(nightly)
		s.setLabel("b", "gate", "open")
		passTo(90 * time.Minute)
		result := s.give(resume, Options{WaitForWindow: true})
		s.want(result, journal.Succeeded, "")
		if at := result.EndedAt.Format(time.DateTime); at != "2000-01-02 00:00:00" {
			s.Errorf("it ended at %s", at)
		}
	})
}

func TestAJobThatIsRetriedInTheReserveRollsBack(t *testing.T) {
	play(t, gated, func(s *scene) {
		opts := nightly
		opts.WaitForWindow = true
		s.suspend(opts)
		passTo(90 * time.Minute)
		s.want(s.run(opts), journal.RolledBack, "has only its rollback reserve left")
		s.wantMoved(false)
	})
}
