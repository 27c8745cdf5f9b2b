package unattended_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

func between(start, end time.Time) string {
	return start.UTC().Format(time.RFC3339) + "/" + end.UTC().Format(time.RFC3339)
}

// aheadOf gives try a moment that is soon, and later ones while it reports that
// the machine was too slow to get ahead of it.
func aheadOf(t *testing.T, try func(id string, moment time.Time) (ahead bool)) {
	t.Helper()
	drive.Binary(t)
	for lead := 3 * time.Second; !try("lead-"+lead.String(), time.Now().Add(lead).Truncate(time.Second)); lead *= 2 {
		if lead > time.Minute {
			t.Fatalf("%s was not enough", lead)
		}
	}
}

func TestAClosedWindowRefusesAndSaysWhenItOpens(t *testing.T) {
	s := newScene(t)
	s.setGate("open")
	now := time.Now()
	s.Run(s.command("past", "--wait-for-window", "--window", between(now.Add(-2*time.Hour), now.Add(-time.Hour)))...).Exits(3).Says("does not open again")
	s.Run(s.command("late", "--window", between(now.Add(-4*time.Hour), now.Add(time.Hour)))...).Exits(3).Says("no time left for changes")
	s.Run(s.command("typo", "--window", "Sat 22:00-04:00 Europe/Berlim")...).Exits(2).Says("Europe/Berlim")

	berlin, err := time.LoadLocation("Europe/Berlin")
	must(t, err)
	day := now.In(berlin).AddDate(0, 0, 3)
	opening := time.Date(day.Year(), day.Month(), day.Day(), 22, 0, 0, 0, berlin)
	s.Run(s.command("early", "--window", day.Format("Mon")+" 22:00-04:00 Europe/Berlin")...).Exits(3).Says("is closed", opening.Format("Mon 2006-01-02 15:04 MST"), "--wait-for-window")
	equal(t, "writes", len(s.Audit.All(t).By("runbook/").Stored()), 0)

	s.Run(s.command("open", "--window", between(now.Add(-4*time.Hour), now.Add(time.Hour)), "--rollback-reserve", "10m")...).Exits(0)
	s.wantTiers("web", "web")
}

// Go prefers the system's zone files, and hiding those takes privileges. What can
// be seen anywhere is that the program holds its own.
func TestTheProgramCarriesItsTimeZones(t *testing.T) {
	t.Parallel()
	if !strings.Contains(read(t, drive.Binary(t)), "Europe/BerlinTZif") {
		t.Error("the program has no zone file for Europe/Berlin")
	}
}

func TestARunWaitsForItsWindow(t *testing.T) {
	s := newScene(t)
	s.setGate("open")
	aheadOf(t, func(id string, opening time.Time) bool {
		mark := s.Audit.Mark()
		output := s.Run(s.command(id, "--set", "tier="+id, "--wait-for-window", "--window", between(opening, opening.Add(time.Hour)))...).Exits(0)
		// Its seat in the Lease only shows that it waits.
		seat := func(r lab.Request) bool { return r.Resource == "leases" || r.Name == stateNamespace }
		if first := slices.DeleteFunc(s.Audit.Since(t, mark).By("runbook/").Stored(), seat)[0]; first.Time.Before(opening) {
			t.Errorf("%s at %s, before %s", first, first.Time, opening)
		}
		s.wantTiers(id, id)
		return strings.Contains(output.Stderr, "waiting for the window")
	})
}

func TestAWaitForTheWindowHoldsNoLockAndCanBeStopped(t *testing.T) {
	s := newScene(t)
	s.setGate("open")
	tomorrow := time.Now().Add(24 * time.Hour)
	p := s.Start(s.command("night", "--wait-for-window", "--window", between(tomorrow, tomorrow.Add(time.Hour)))...)
	p.AwaitLog("waiting for the window")
	s.Run(s.command("day", "--set", "tier=db")...).Exits(0)
	p.Signal(syscall.SIGTERM)
	p.Wait().Exits(5).Says("before anything was changed")
	equal(t, "history", s.outcomes("history"), []string{"day succeeded"})
}

func TestTheReserveCutsAWaitShort(t *testing.T) {
	s := newScene(t)
	aheadOf(t, func(id string, cutoff time.Time) bool {
		output := s.Run(s.command(id, "--window", between(cutoff.Add(-time.Hour), cutoff.Add(2*time.Hour)), "--rollback-reserve", "2h")...)
		s.wantTiers("old", "old")
		if !strings.Contains(output.Stderr, atTheGate) {
			return false
		}
		output.Exits(1).Says("the maintenance window's time for changes is over")
		if began := readTrail(t, s.export(id)).of("rollback")[0].Time; began.Before(cutoff) {
			t.Errorf("the rollback began at %s, before %s", began, cutoff)
		}
		return true
	})
}

func TestResumeObeysTheWindowAndRollbackDoesNot(t *testing.T) {
	s := newScene(t)
	afterTheWindow(t, s, func(id string, _ []string) {
		s.Run("resume", id, "--yes").Exits(3).Says("does not open again", "A rollback needs no window")
		s.wantTiers("web", "old")
		s.Run("rollback", id, "--yes").Exits(0)
	})
}

func TestAJobsRetryAfterTheWindowRollsBack(t *testing.T) {
	s := newScene(t)
	afterTheWindow(t, s, func(_ string, command []string) { s.Run(command...).Exits(1).Says("does not open again") })
}

// afterTheWindow has undo take back a run that was suspended half-way, once its
// window has closed.
func afterTheWindow(t *testing.T, s *scene, undo func(id string, command []string)) {
	aheadOf(t, func(id string, end time.Time) bool {
		flags := []string{"--window", between(end.Add(-time.Hour), end), "--rollback-reserve", "1ms"}
		mark, p := s.Audit.Mark(), s.Start(s.command(id, flags...)...)
		lab.Eventually(t, func() error {
			if len(targetWrites(s.Audit.Since(t, mark))) == 0 && time.Now().Before(end) {
				return errors.New("nothing is written yet")
			}
			return nil
		})
		p.Signal(syscall.SIGTERM)
		p.Wait()
		if len(targetWrites(s.Audit.Since(t, mark))) != 1 || time.Now().After(end) {
			s.Run("rollback", id, "--yes") // if it has begun at all
			return false
		}
		lab.Eventually(t, func() error {
			if time.Now().Before(end) {
				return fmt.Errorf("the window is open until %s", end)
			}
			return nil
		})
		s.setGate("open")
		undo(id, s.command(id, flags...))
		s.wantTiers("old", "old")
		return true
	})
}
