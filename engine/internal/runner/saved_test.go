package runner

import (
	"testing"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/plan"
)

// save returns the scene's plan, as `plan --out` would.
func (s *scene) save(opts Options) []byte {
	s.Helper()
	p, err := newProcess(journal.PlanCommand, s.inv, opts)
	s.must(err)
	s.must(p.connect(s.Context(), s.dial))
	rehearsed, err := p.rehearse(s.Context(), plan.Terms{Binding: true})
	s.must(err)
	saved, err := rehearsed.Save()
	s.must(err)
	return saved
}

func TestASavedPlanBindsWhatAnActionRuns(t *testing.T) {
	steps := list(
		"{name: Read, id: b, confirm: {resource: configmaps, name: b}}",
		under(calls("hold"), `{name: Work, irreversible: true, call: {say: "${{ steps.b.objects[0].metadata.labels.tier }}"}}`),
	)
	play(t, steps, func(s *scene) {
		saved := s.save(Options{})
		s.setLabel("b", "tier", "other")
		s.want(s.run(Options{SavedPlan: saved}), journal.Refused, `step 2.1: call {"say":"other"}`)
		s.wantStory("")
		s.setLabel("b", "tier", "old")
		s.want(s.run(Options{SavedPlan: saved}), journal.Succeeded, "")
		s.wantStory("hold; old; un-hold")
	})
}

func TestASavedPlanThatNeedsAnOutputIsRefusedBeforeAnythingRuns(t *testing.T) {
	play(t, list(calls("work"), set("a", "x", "${{ steps.work.said }}")), func(s *scene) {
		s.want(s.run(Options{SavedPlan: s.save(Options{})}), journal.Refused, "step 2 uses the output of an action")
		s.wantStory("")
	})
}
