package runner

import (
	"strings"
	"testing"
	"time"

	"github.com/runbook/runbook/engine/internal/journal"
)

// guarded is the gated run, with a guard that b is not sick.
func guarded(pace string) string {
	return gated + "\nguards:\n  - {name: Well, " + pace + `assert: {resource: configmaps, name: b, each: 'object.metadata.labels.state != "sick"'}}`
}

// at sets a label of b after that long.
func (s *scene) at(after time.Duration, key, value string) {
	time.AfterFunc(after, func() { s.setLabel("b", key, value) })
}

func TestAGuardMustHoldBeforeTheFirstWrite(t *testing.T) {
	for _, skip := range []bool{false, true} {
		play(t, guarded("tolerate: 1h, "), func(s *scene) {
			s.setLabel("b", "state", "sick")
			s.want(s.run(Options{SkipRehearsal: skip}), journal.Refused, `the guard "Well" does not hold`)
			s.wantStory("")
		})
	}
}

func TestAGuardStopsTheStepUnderWayAndNotTheRollback(t *testing.T) {
	play(t, guarded("every: 5s, tolerate: 1m, "), func(s *scene) {
		s.at(12*time.Second, "state", "sick")
		began := time.Now()
		s.want(s.run(Options{}), journal.RolledBack, `step 2 (Gate) failed: the guard "Well" does not hold`)
		s.wantStory("a moved=yes; a -moved")
		if took := time.Since(began); took != 75*time.Second {
			s.Errorf("it stopped after %s, want a minute after the guard first failed at 15s", took)
		}
	})
}

func TestAGuardToleratesALapse(t *testing.T) {
	play(t, guarded("tolerate: 1m, "), func(s *scene) {
		for _, from := range []time.Duration{time.Second, 2 * time.Minute} {
			s.at(from, "state", "sick")
			s.at(from+50*time.Second, "state", "well")
		}
		s.at(5*time.Minute, "gate", "open")
		result := s.run(Options{})
		s.want(result, journal.Succeeded, "")
		if len(result.Warnings) != 1 || !strings.Contains(result.Warnings[0], "that it tolerates") {
			s.Errorf("the warnings are %q", result.Warnings)
		}
	})
}

func TestAGuardIsAskedAgainAtTheEnd(t *testing.T) {
	play(t, guarded("every: 1h, "), func(s *scene) {
		s.at(time.Second, "state", "sick")
		s.at(2*time.Second, "gate", "open")
		s.want(s.run(Options{}), journal.RolledBack, `the guard "Well" does not hold`)
	})
}

func TestAGuardOutlivesTheProcess(t *testing.T) {
	play(t, guarded(""), func(s *scene) {
		s.suspend(Options{})
		s.at(time.Minute, "state", "sick")
		s.want(s.give(resume, Options{}), journal.RolledBack, `the guard "Well" does not hold`)
	})
}

func TestNoBarrierIsPassedWithAGuardBroken(t *testing.T) {
	const guard = "\nguards: [{name: Well, every: 1h, assert: {resource: configmaps, name: b, each: 'object.metadata.labels.state != \"sick\"'}}]"
	sicken := set("b", "state", "sick")
	play(t, list(sicken, with(set("a", "x", "1"), "irreversible: true"))+guard, func(s *scene) {
		s.want(s.run(Options{}), journal.Refused, `the guard "Well" does not hold`)
		s.want(s.run(unrehearsed), journal.RolledBack, `the guard "Well" does not hold`)
		s.wantStory("b state=sick; b -state")
	})
	play(t, list(with(sicken, "checkpoint: true"), with(set("a", "x", "1"), "checkpoint: true"))+guard, func(s *scene) {
		s.want(s.run(unrehearsed), journal.NeedsAttention, "step 1 (Set) is a checkpoint")
		s.wantStory("b state=sick")
	})
}
