package released_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

func TestAFinishedRunIsShownVerifiedAndRolledBack(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		s, key := r.restore(t, lab.Acquire(t), "finished"), signingKey(t)
		s.Run("history").Exits(0).Says("finished", "move-web", "succeeded", "CHG-1")
		r.mustKeepReport(t, s.JSON(0, "report", "finished").Stdout)
		export := s.Run("audit", "export", "finished").Exits(0).Stdout
		if !strings.HasSuffix(read(t, r.file("audit.jsonl")), export) || !strings.Contains(export, `"seq":1,`) {
			t.Errorf("the export is not the log's last run:\n%s", export)
		}
		s.Run("run", runbookFile, password, "--yes", "--run-id=finished").Exits(0).Says("has already ended as succeeded")

		s.Run("rollback", "finished", "--yes", "--sign-key", key).Exits(0)
		s.mustMatch("start")
		s.Run("audit", "verify", "finished", "--key", key).Exits(0)
	})
}

func TestASuspendedRunIsResumedByItsRunID_Full(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		s, key := r.restore(t, lab.Acquire(t), "suspended"), signingKey(t)
		s.Run("history").Exits(0).Says("move-web suspended")
		result := s.JSON(0, "run", runbookFile, password, "--yes", "--run-id=suspended", "--sign-key", key)
		s.mustHaveFinished(result)
		s.Run("audit", "verify", "suspended", "--key", key).Exits(0)
	})
}

func TestARunThatWasKilledInMidWriteIsTakenOver_Full(t *testing.T) {
	takeOver(t, "killed-after-a-write")
}

func TestEveryOtherUnfinishedRunIsTakenOver_Full(t *testing.T) {
	takeOver(t, "suspended", "killed-before-a-write", "killed-in-an-eviction", "killed-in-an-upgrade")
}

// takeOver resumes each scene's run, and from the same state rolls it back.
func takeOver(t *testing.T, scenes ...string) {
	eachRelease(t, func(t *testing.T, r release) {
		for _, id := range scenes {
			t.Run(id+" is resumed", func(t *testing.T) {
				t.Parallel()
				s := r.restore(t, lab.Acquire(t), id)
				s.mustHaveFinished(s.JSON(0, "resume", id, "--yes"))
				s.mustRollBack("rollback", id)
			})
			t.Run(id+" is rolled back", func(t *testing.T) {
				t.Parallel()
				s := r.restore(t, lab.Acquire(t), id)
				s.Run("report", id).Exits(0).Says("move-web", "example.com/role")
				s.mustRollBack("rollback", id)
			})
		}
	})
}

func TestARollbackThatWasKilledIsFinished_Full(t *testing.T) {
	const id = "killed-in-a-rollback"
	eachRelease(t, func(t *testing.T, r release) {
		for _, command := range []string{"resume", "rollback"} {
			t.Run(command, func(t *testing.T) {
				t.Parallel()
				r.restore(t, lab.Acquire(t), id).mustRollBack(command, id)
			})
		}
	})
}

// mustHaveFinished holds the cluster and the recorded changes to an undisturbed run's.
func (s stage) mustHaveFinished(result *drive.Result) {
	s.t.Helper()
	s.mustMatch("finished")
	undisturbed := decode[drive.Result](s.t, read(s.t, s.release.file("report.json")))
	if diff := cmp.Diff(undisturbed.Lines(), result.Lines()); diff != "" {
		s.t.Errorf("the recorded changes differ (-undisturbed +resumed):\n%s", diff)
	}
}

func (s stage) mustRollBack(command, id string) {
	s.t.Helper()
	s.Run(command, id, "--yes").Exits(0)
	s.mustMatch("start")
	s.Run("audit", "verify", id).Exits(0)
}
