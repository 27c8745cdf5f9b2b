package runner

import (
	"testing"

	"github.com/runbook/runbook/engine/internal/journal"
)

var checkpoint = with(set("a", "safe", "1"), "checkpoint: true")

func TestAResumeThatAllowsALossStillDoesAllThatWasUndone(t *testing.T) {
	play(t, list("{name: Retire, allow: [unmanaged], delete: {resource: nodes, name: one}}", set("a", "x", "1"), failing), func(s *scene) {
		s.broken = []string{"fail"}
		s.want(s.run(unrehearsed), journal.NeedsAttention, "cannot be undone")
		s.broken, s.story = nil, nil
		s.want(s.give(resume, Options{SkipRehearsal: true, Allow: []string{"irreversible"}}), journal.Succeeded, "")
		s.wantStory("a x=1; fail")
	})
}

func TestAResumeGoesOnAfterARollbackThatCouldNotGoBack(t *testing.T) {
	play(t, list(with(set("a", "x", "1"), "irreversible: true"), set("b", "x", "1")), func(s *scene) {
		s.want(s.run(Options{}), journal.Succeeded, "")
		s.want(s.give(rollback, Options{Allow: []string{"irreversible"}}), journal.NeedsAttention, "point of no return")
		s.want(s.give(resume, Options{}), journal.Succeeded, "")
		s.wantStory("a x=1; b x=1; b -x; b x=1")
	})
}

func TestWhatAnEarlierPassPutBackDoesNotCancelTheNext(t *testing.T) {
	play(t, list(checkpoint, cordon, createC, calls("work"), deleteC, uncordon, failing), func(s *scene) {
		before := s.cluster.State()
		s.broken = []string{"fail"}
		s.want(s.run(Options{}), journal.NeedsAttention, "checkpoint")
		s.broken, s.story = []string{"work"}, nil
		s.want(s.give(resume, Options{}), journal.NeedsAttention, "checkpoint")
		s.wantStory("one unschedulable=true; c created; work; un-work; c deleted; one -unschedulable")
		s.want(s.give(rollback, Options{}), journal.Succeeded, "")
		s.wantState(before)
	})
}

func TestWhatAnEmptyUndoHasLeftIsNotDoneAgain(t *testing.T) {
	play(t, list(checkpoint, "{name: Once, undo: [], call: {say: once}}", with(createC, "undo: []"), failing), func(s *scene) {
		s.broken = []string{"fail"}
		s.want(s.run(Options{}), journal.NeedsAttention, "checkpoint")
		s.broken = nil
		s.want(s.give(resume, Options{}), journal.Succeeded, "")
		s.want(s.give(rollback, Options{}), journal.Succeeded, "")
		s.wantStory("a safe=1; once; c created; fail; fail; a -safe")
	})
}

func TestAHalfUndoneActionRunsAgainOnlyOnAPersonsWord(t *testing.T) {
	play(t, list(checkpoint, calls("work")), func(s *scene) {
		s.broken = []string{"work", "un-work"}
		s.want(s.run(Options{}), journal.NeedsAttention, "")
		s.broken, s.story = nil, nil
		s.want(s.give(resume, Options{}), journal.NeedsAttention, "--repeat")
		s.want(s.give(resume, Options{Repeat: true}), journal.Succeeded, "")
		s.wantStory("work")
	})
}
