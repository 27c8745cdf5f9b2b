package txn_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/ledger"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/txn"
	"github.com/runbook/runbook/engine/internal/txn/txntest"
)

const labelA = `
  - {name: Label a, label: {resource: configmaps, name: a, set: {tier: new}, overwrite: true}}`

func TestEveryRequestFollowsItsDurableIntent(t *testing.T) {
	play(t, labelA+`
  - {name: Create, apply: {objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}]}}
  - {name: Delete, delete: {resource: configmaps, name: b}}
  - {name: Drain, drain: {name: one}}`, func(s *scene) {
		var requested []string
		s.onWrite(func(r txntest.Request) error {
			requested = append(requested, r.Object.Name)
			open := ledger.Fold(s.stored().Whole()).Open()
			if !slices.ContainsFunc(open, func(d ledger.Deed) bool { return d.Object.Key() == r.Object.Key() }) {
				s.Errorf("%s was written while the stored intents were %+v", r.Object, open)
			}
			return r.Send()
		})
		s.succeed()
		s.undo()
		if got := strings.Join(requested, " "); got != "a c b p b c a" {
			s.Errorf("the requests were for %s", got)
		}
	})
}

func TestNothingIsWrittenWithoutTheJournal(t *testing.T) {
	play(t, `
  - {name: Label a, onFailure: warn, label: {resource: configmaps, name: a, set: {x: z}}}`, func(s *scene) {
		s.process.Intercept = func(r txntest.Request) error {
			if r.Journal {
				return apierrors.NewForbidden(r.Object.GVR().GroupResource(), r.Object.Name, errors.New("exceeded quota"))
			}
			return r.Send()
		}
		s.wantError(s.forward(), "the journal cannot be written")
		s.wantLabels("a", "tier=old")
	})
}

// refuser is a guard that admits nothing.
type refuser struct{ txn.Lenient }

func (refuser) Admit(context.Context, *spec.Task, []ledger.Deed) error {
	return errors.New("not today")
}

func TestAGuardStopsEveryKindOfEffectEvenUnderWarn(t *testing.T) {
	for _, action := range []string{"delete: {resource: configmaps, name: b}", "drain: {name: one}"} {
		play(t, "\n  - {name: Act, onFailure: warn, "+action+"}", func(s *scene) {
			before := s.cluster.State()
			s.wantError(s.forward(refuser{}), "not today")
			if !change.Equal(before, s.cluster.State()) || len(s.txn.Ledger.Open()) > 0 {
				s.Errorf("%s was begun: %v", action, change.Diff(before, s.cluster.State()))
			}
		})
	}
}

func TestAWriteWhoseReplyIsLostIsMadeOnce(t *testing.T) {
	play(t, labelA, func(s *scene) {
		writes := 0
		s.onWrite(func(r txntest.Request) error {
			writes++
			return errors.Join(r.Send(), cluster.ErrUncertain)
		})
		s.succeed()
		if changes := s.journal.Result().Changes; writes != 1 || len(changes) != 1 {
			s.Errorf("%d writes came to %+v", writes, changes)
		}
	})
}

func TestAWriteThatLandsLateIsUndone(t *testing.T) {
	play(t, `
  - {name: Label a, timeout: 1s, label: {resource: configmaps, name: a, set: {x: z}}}`, func(s *scene) {
		var late func()
		s.onWrite(func(r txntest.Request) error {
			late = func() { _ = r.Send() }
			return cluster.ErrUncertain
		})
		s.wantError(s.forward(), "timed out")
		s.process.Intercept = nil
		time.AfterFunc(30*time.Second, late)
		s.undo()
		s.wantLabels("a", "tier=old")
		if reverted := s.journal.Result().Reverted; len(reverted) != 1 {
			s.Errorf("the undo wrote %+v", reverted)
		}
	})
}

func TestAWriteThatNeverLandsIsGivenUpAfterTheServersLimit(t *testing.T) {
	play(t, `
  - {name: Label a, timeout: 1s, label: {resource: configmaps, name: a, set: {x: z}}}`, func(s *scene) {
		s.onWrite(func(txntest.Request) error { return cluster.ErrUncertain })
		s.wantError(s.forward(), "timed out")
		began := time.Now()
		s.undo()
		if waited := time.Since(began); waited != 35*time.Second || !s.txn.Ledger.Untouched() {
			s.Errorf("after %s, the open intents are %+v", waited, s.txn.Ledger.Open())
		}
	})
}

func TestAConflictKeepsTheOtherEdit(t *testing.T) {
	play(t, labelA, func(s *scene) {
		interfere := sync.OnceFunc(func() { s.setLabel("a", "owner", "them") })
		s.onWrite(func(r txntest.Request) error {
			interfere()
			return r.Send()
		})
		s.succeed()
		s.wantLabels("a", "owner=them,tier=new")
		s.undo()
		s.wantLabels("a", "owner=them,tier=old")
	})
}

func TestAConflictOnTheSameFieldGetsANewIntent(t *testing.T) {
	play(t, labelA, func(s *scene) {
		interfere := sync.OnceFunc(func() { s.setLabel("a", "tier", "theirs") })
		s.onWrite(func(r txntest.Request) error {
			interfere()
			return r.Send()
		})
		s.succeed()
		s.undo()
		s.wantLabels("a", "tier=theirs")
	})
}

func TestAChangeThatIsPutBackFailsTheRun(t *testing.T) {
	play(t, labelA+`
  - {name: Label b, label: {resource: configmaps, name: b, set: {x: z}}}`, func(s *scene) {
		s.onWrite(func(r txntest.Request) error {
			if r.Object.Name == "b" {
				s.setLabel("a", "tier", "old")
			}
			return r.Send()
		})
		s.wantError(s.forward(), `a change did not hold: configmap shop/a: metadata.labels.tier is "old"`)
	})
}

func TestAPodThatABudgetKeptIsNotClaimedWhenItGoes(t *testing.T) {
	play(t, `
  - {name: Drain, drain: {name: one}}`, func(s *scene) {
		s.onWrite(func(r txntest.Request) error {
			return errors.Join(r.Send(), &cluster.BudgetError{Reason: "no"}) // it goes, but not for us
		})
		s.succeed()
		if evictions := s.journal.Result().Evictions; len(evictions) > 0 {
			s.Errorf("the run claims %+v", evictions)
		}
	})
}
