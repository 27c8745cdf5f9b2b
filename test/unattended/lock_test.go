package unattended_test

import (
	"errors"
	"os"
	"syscall"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/test/lab"
)

var eachLabelOnce = []string{"patch nodes a", "patch nodes b"}

func (s *scene) lease() coordinationv1.LeaseSpec {
	s.t.Helper()
	lease, err := s.Client.CoordinationV1().Leases(stateNamespace).Get(s.t.Context(), "runbook", metav1.GetOptions{})
	must(s.t, err)
	return lease.Spec
}

// A frozen process is a dead one to its successor, and then comes back.
func TestTheLockExpiresAndItsOldHolderWritesNoMore_Full(t *testing.T) {
	s := newScene(t)
	first := s.runToGate("night")
	first.Signal(syscall.SIGSTOP)
	second := s.as("grace").Start("resume", "night", "--yes")
	second.AwaitLog("the lock is held by run night")
	stale := s.lease()
	second.AwaitLog("run taken over")
	if free := s.lease().AcquireTime.Sub(stale.RenewTime.Time); free > 30*time.Second || free < time.Duration(*stale.LeaseDurationSeconds)*time.Second {
		t.Errorf("a lock of %d s was taken %s after its last renewal", *stale.LeaseDurationSeconds, free)
	}

	second.Signal(syscall.SIGSTOP) // so that the work is there for the first to do
	s.setGate("open")
	mark := s.Audit.Mark()
	first.Signal(syscall.SIGCONT)
	first.Wait().Exits(5).Says("the lock is lost")
	equal(t, "the old holder's writes", len(s.Audit.Since(t, mark).By("runbook/").Writes().Where(func(r lab.Request) bool { return r.User == lab.Admin })), 0)
	s.wantTiers("web", "old")

	second.Signal(syscall.SIGCONT)
	second.Wait().Exits(0)
	equal(t, "writes", targetWrites(s.Audit.All(t)), eachLabelOnce)
	s.Run("audit", "verify", "night").Exits(0)
	s.Run("rollback", "night", "--yes").Exits(0)
	s.wantTiers("old", "old")
}

func TestASecondRunIsRefusedAndToldWhoHoldsTheLock(t *testing.T) {
	s := newScene(t)
	first, grace := s.runToGate("night"), s.as("grace")
	host, err := os.Hostname()
	must(t, err)
	grace.Run(s.command("other")...).Exits(3).Says("the lock is held by run night", lab.Admin, host)
	grace.Run("rollback", "night", "--yes").Exits(3).Says("the lock is held by run night") // once it has seen a renewal
	grace.Run("plan", s.runbook).Exits(0)
	equal(t, "writes of the others", len(s.Audit.All(t).Stored().Where(func(r lab.Request) bool { return r.User == "grace" })), 0)

	s.setGate("open")
	first.Wait().Exits(0)
	grace.Run(s.command("other", "--set", "tier=db")...).Exits(0)
	s.wantTiers("db", "db")
}

func TestATwinWaitsForTheRunAndRepeatsItsOutcome(t *testing.T) {
	s := newScene(t)
	first := s.runToGate("night")
	twin := s.Start(s.command("night")...)
	twin.AwaitLog("waiting for it")
	s.setGate("open")
	first.Wait().Exits(0)
	twin.Wait().Exits(0).Says("has already ended as succeeded")
	equal(t, "writes", targetWrites(s.Audit.All(t)), eachLabelOnce)
}

func TestARunIDResumesRepeatsAndRefusesOtherInput(t *testing.T) {
	s := newScene(t)
	s.killAtGate("night")
	s.setGate("open")
	refuseOthers := func() {
		s.Run(s.command("night", "--set", "tier=db")...).Exits(3).Says(`parameter tier was "web" and is "db"`)
		s.Run("run", "dedicate-nodes", "--set", "nodes=a", "--set", "labels=x=y", "--yes", "--run-id", "night").Exits(3).Says("exists with other input")
	}
	refuseOthers()
	resumed := s.JSON(0, s.command("night")...)
	equal(t, "a's value before", string(resumed.Changes[0].Fields[0].Before), `"old"`)
	equal(t, "writes", targetWrites(s.Audit.All(t)), eachLabelOnce)

	s.RunKubectl(t, "label", "node", "b", "tier=since", "--overwrite")
	mark := s.Audit.Mark()
	equal(t, "the repeated changes", s.JSON(0, s.command("night")...).Lines(), resumed.Lines())
	refuseOthers()
	equal(t, "writes after the end", len(s.Audit.Since(t, mark).By("runbook/").Stored()), 0)
	s.wantTiers("web", "since")
}

func TestAnUnfinishedRunBlocksUntilItIsSettled(t *testing.T) {
	for way, want := range map[string]struct{ outcome, a, b string }{
		"resume": {"succeeded", "web", "web"}, "rollback": {"rolled-back", "old", "old"}, "abandon": {"abandoned", "web", "old"},
	} {
		t.Run(way, func(t *testing.T) {
			s := newScene(t)
			s.killAtGate("night")
			s.setGate("open")
			equal(t, "history", s.outcomes("history"), []string{"night unfinished"})
			s.Run(s.command("next")...).Exits(3).Says("runbook resume night", "runbook rollback night", "runbook abandon night")

			must(t, os.Remove(s.runbook)) // the journal has it
			s.as("grace").Run(way, "night", "--yes").Exits(0)
			s.wantTiers(want.a, want.b)
			actor := readTrail(t, s.export("night")).of("takeover")[0].Actor
			equal(t, "who took over", actor.User+" "+actor.Action, "grace "+way)

			s.Run("run", "dedicate-nodes", "--set", "nodes=a", "--set", "labels=x=y", "--yes", "--run-id", "next").Exits(0)
			equal(t, "history", s.outcomes("history"), []string{"night " + want.outcome, "next succeeded"})
		})
	}
}

func TestPruneRemovesOnlyOldRunsThatAreSettled_Full(t *testing.T) {
	s := newScene(t)
	equal(t, "history of a new cluster", s.outcomes("history"), nil)
	s.Run("run", "dedicate-nodes", "--set", "nodes=a", "--set", "labels=x=y", "--yes", "--run-id", "done").Exits(0)
	p := s.runToGate("broken", "--no-rollback")
	p.Signal(os.Interrupt)
	p.Wait().Exits(4)
	s.suspendAtGate("paused", "--ticket", "CHG-7")
	s.Run("history").Exits(0).Says("dedicate-nodes", "needs-attention", "suspended", lab.Admin, "CHG-7")

	equal(t, "pruned by default", s.outcomes("history", "prune"), nil)
	equal(t, "pruned", s.outcomes("history", "prune", "--older-than", "0s"), []string{"done succeeded"})
	equal(t, "left", s.outcomes("history"), []string{"broken needs-attention", "paused suspended"})
	equal(t, "its Secrets", s.RunKubectl(t, "get", "secrets", "-n", stateNamespace, "-l", "runbook.dev/run=done", "-o", "name"), "")
	s.Run("rollback", "done", "--yes").Exits(3).Says("no such run")
}

func TestARunWhoseLeaseIsDeletedStops_Full(t *testing.T) {
	s := newScene(t)
	p := s.runToGate("night")
	acquired := s.lease().AcquireTime
	lab.Eventually(t, func() error {
		if s.lease().RenewTime.Sub(acquired.Time) < time.Second {
			return errors.New("the lease has not been renewed")
		}
		return nil
	})
	s.freeLock()
	p.Wait().Exits(5).Says("its Lease was deleted", "runbook resume night")
	s.wantTiers("web", "old")
}
