package runner

import (
	"bytes"
	"context"
	"fmt"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/txn/txntest"
)

func TestAYesBindsTheTargetsThatWereShown(t *testing.T) {
	play(t, `
  - {name: Label, label: {resource: configmaps, selector: picked=yes, set: {moved: "yes"}}}`, func(s *scene) {
		s.setLabel("b", "picked", "yes")
		slowYes := func(context.Context, *journal.Result) (bool, error) {
			s.setLabel("a", "picked", "yes")
			return true, nil
		}
		s.want(s.run(Options{Confirm: slowYes}), journal.RolledBack, "it now also picks configmap default/a")
		s.wantMoved(false)
		s.want(s.run(Options{Confirm: slowYes, RunID: "again"}), journal.Succeeded, "")
	})
}

func TestAYesDoesNotBindWhatTheRehearsalCouldNotKnow(t *testing.T) {
	play(t, `
  - {name: Gate, id: gate, wait: {resource: configmaps, selector: gate=open, until: "true"}}
  - {name: Label, label: {from: "${{ steps.gate.objects }}", set: {moved: "yes"}}}`, func(s *scene) {
		yes := func(context.Context, *journal.Result) (bool, error) {
			s.setLabel("a", "gate", "open")
			return true, nil
		}
		s.want(s.run(Options{Confirm: yes}), journal.Succeeded, "")
		s.wantMoved(true)
	})
}

func (s *scene) store() *journal.Store { return s.cluster.Connect().Store(DefaultStateNamespace) }

func (s *scene) deletePart(n int) {
	if err := s.store().Secrets.Delete(s.Context(), fmt.Sprintf("runbook-test.%06d", n), metav1.DeleteOptions{}); err != nil {
		s.Error(err)
	}
}

func TestAJournalThatIsDeletedInMidRunIsStoredAgain(t *testing.T) {
	play(t, gated, func(s *scene) {
		time.AfterFunc(time.Minute, func() {
			s.deletePart(1)
			s.deletePart(2)
			s.setLabel("b", "gate", "open")
		})
		result := s.run(Options{})
		s.want(result, journal.Succeeded, "")
		if len(result.Warnings) != 1 {
			s.Errorf("the warnings are %q", result.Warnings)
		}
		s.want(s.give(rollback, Options{}), journal.Succeeded, "")
		s.wantMoved(false)
	})
}

func TestAJournalThatCannotBeStoredAgainIsNoSuccess(t *testing.T) {
	play(t, gated, func(s *scene) {
		time.AfterFunc(time.Minute, func() {
			s.deletePart(1)
			s.setLabel("b", "gate", "open")
		})
		began := time.Now()
		s.intercept = func(_ *txntest.Process, r txntest.Request) error {
			if r.Object.Name == "runbook-test.000001" && time.Since(began) > 0 {
				return apierrors.NewBadRequest("denied by policy")
			}
			return r.Send()
		}
		s.want(s.run(Options{}), journal.NeedsAttention, "cannot be stored again")
	})
}

func TestARunWhoseJournalIsDamagedCanBeAbandoned(t *testing.T) {
	for part := 1; part <= 3; part++ {
		play(t, gated, func(s *scene) {
			s.reach(halfDone)
			s.deletePart(part)
			s.want(s.give(rollback, Options{}), journal.Refused, "runbook abandon test")
			s.want(s.give(abandon, Options{}), journal.Abandoned, "Its journal is damaged")
			s.want(s.give(abandon, Options{}), journal.Abandoned, "")
			s.want(s.run(Options{RunID: "next"}), journal.Succeeded, "")
		})
	}
}

func TestAFullAuditLogLeavesAFinishedRunAsItWas(t *testing.T) {
	play(t, gated, func(s *scene) {
		s.reach(succeeded)
		before, _ := s.store().Export(s.Context(), "test")
		s.want(s.give(rollback, Options{AuditLog: "/dev/full"}), journal.Refused, "the audit log cannot be written")
		if after, err := s.store().Export(s.Context(), "test"); err != nil || !bytes.Equal(before, after) {
			s.Errorf("the journal has gained %s: %v", after[len(before):], err)
		}
		s.wantMoved(true)
	})
}

func TestARunnerThatWasSupersededListsNothing(t *testing.T) {
	play(t, gated, func(s *scene) {
		time.AfterFunc(time.Minute, func() {
			s.cluster.BreakLocks()
			s.give(rollback, Options{})
			s.setLabel("b", "gate", "open")
		})
		result := s.run(Options{})
		s.want(result, journal.Suspended, "it is now rolled-back")
		s.reads(result, "Taken over by another process", "runbook report test", "!runbook resume", "!runbook rollback", "!known to remain")
		if len(result.Remaining) > 0 {
			s.Errorf("it lists %+v", result.Remaining)
		}
	})
}
