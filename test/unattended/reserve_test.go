package unattended_test

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/runbook/runbook/test/lab"
)

func TestAResumeInTheReserveIsRefusedAndUndoesNothing(t *testing.T) {
	s := newScene(t)
	aheadOf(t, func(id string, cutoff time.Time) bool {
		p := s.Start(s.command(id, "--window", between(cutoff.Add(-time.Hour), cutoff.Add(2*time.Hour)), "--rollback-reserve", "2h")...)
		mark := s.Audit.Mark()
		lab.Eventually(t, func() error {
			if len(targetWrites(s.Audit.Since(t, mark))) == 0 && time.Now().Before(cutoff) {
				return fmt.Errorf("nothing is written yet, and there is time until %s", cutoff)
			}
			return nil
		})
		p.Signal(syscall.SIGTERM)
		if p.Wait().Code != 5 || len(targetWrites(s.Audit.Since(t, mark))) != 1 {
			s.Run("rollback", id, "--yes") // if it has begun at all
			return false
		}
		lab.Eventually(t, func() error {
			if time.Now().Before(cutoff) {
				return fmt.Errorf("the reserve begins at %s", cutoff)
			}
			return nil
		})
		s.setGate("open")
		s.Run("resume", id, "--yes").Exits(3).Says("has no time left for changes")
		s.wantTiers("web", "old")
		return true
	})
}
