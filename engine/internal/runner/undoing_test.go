package runner

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
)

// set returns a step that gives a ConfigMap's label a value, or with "" removes it.
func set(name, key, value string) string {
	if value == "" {
		return fmt.Sprintf("{name: Unset, label: {resource: configmaps, name: %s, remove: [%s]}}", name, key)
	}
	return fmt.Sprintf("{name: Set, label: {resource: configmaps, name: %s, set: {%s: %q}, overwrite: true}}", name, key, value)
}

// calls returns an action with an undo that names what it gave.
func calls(id string) string {
	return fmt.Sprintf(`{name: Call, id: %[1]s, call: {say: %[1]s}, undo: [{name: Back, call: {say: "un-${{ steps.%[1]s.said }}"}}]}`, id)
}

func list(steps ...string) string { return " [" + strings.Join(steps, ", ") + "]" }

func with(step, keys string) string { return "{" + keys + ", " + step[1:] }

func under(measure string, steps ...string) string {
	return fmt.Sprintf("{name: Group, temporary: [%s], steps:%s}", measure, list(steps...))
}

const (
	createC  = "{name: Create, apply: {objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}]}}"
	deleteC  = "{name: Delete, delete: {resource: configmaps, name: c}}"
	cordon   = "{name: Cordon, cordon: {name: one}}"
	drain    = "{name: Drain, allow: [unmanaged], drain: {name: one}}"
	uncordon = "{name: Uncordon, uncordon: {name: one}}"
	failing  = "{name: Fail, readOnly: true, call: {say: fail}}"
)

func TestWhatARollbackDoes(t *testing.T) {
	for name, c := range map[string]struct{ steps, back string }{
		"what the run put back is left alone": {list(set("a", "tier", "off"), set("b", "x", "1"), set("a", "tier", "old")), "b -x"},
		"what it created and deleted too":     {list(createC, set("c", "x", "1"), deleteC), ""},
		"two changes go back at once":         {list(set("a", "tier", "2"), set("b", "x", "1"), set("a", "tier", "3")), "b -x; a tier=old"},
		"but not past a creation":             {list(set("a", "tier", "2"), createC, set("a", "tier", "3")), "a tier=2; c deleted; a tier=old"},
		"nor out of a measure": {
			list(set("a", "tier", "2"), under(set("b", "x", "1"), set("a", "tier", "3"))), "b x=1; a tier=2; b -x; a tier=old",
		},
		"a measure is taken again":         {list(under(set("b", "x", "1"), set("a", "x", "1"))), "b x=1; a -x; b -x"},
		"but only around work":             {list(under(set("b", "x", "1"), set("a", "tier", "old")), set("a", "x", "1")), "a -x"},
		"an action as a measure":           {list(under(calls("hold"), calls("work"))), "hold; un-work; un-hold"},
		"measures within measures":         {list(under(calls("outer"), under(calls("inner"), set("a", "x", "1")))), "outer; inner; a -x; un-inner; un-outer"},
		"an undo replaces the automatic":   {list(with(set("a", "x", "1"), "undo:"+list(set("b", "x", "2")))), "b x=2"},
		"an empty undo keeps the change":   {list(with(createC, "undo: []"), set("a", "x", "1")), "a -x"},
		"and takes no measure":             {list(under(set("b", "x", "1"), with(createC, "undo: []"))), ""},
		"a step that did nothing has none": {list(with(set("a", "tier", "old"), "undo:"+list(set("b", "x", "2")))), ""},
		"a group's undo runs once": {
			list("{name: Group, undo:" + list("{name: Back, call: {say: back}}") + ", steps:" + list(set("a", "x", "1"), "{name: Call, call: {say: work}}") + "}"), "back",
		},
		"each round has its own undo": {
			list(`{name: Loop, forEach: [p, q], id: it, call: {say: "${{ item }}"}, undo: [{name: Back, call: {say: "un-${{ item }}-${{ steps.it.said }}"}}]}`),
			"un-q-q; un-p-p",
		},
		"a checkpoint does not hold it": {list(with(set("a", "x", "1"), "checkpoint: true"), set("b", "x", "1")), "b -x; a -x"},
		"a drained node is drained again": {
			list(cordon, drain, set("a", "x", "1"), uncordon), "one unschedulable=true; a -x; one -unschedulable",
		},
		"unless nothing was done meanwhile": {list(cordon, drain, uncordon, set("a", "x", "1")), "a -x"},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, c.steps, func(s *scene) {
				s.want(s.run(Options{}), journal.Succeeded, "")
				s.story = nil
				s.want(s.give(rollback, Options{}), journal.Succeeded, "")
				s.wantStory(c.back)
			})
		})
	}
}

func TestWhatAFailureLeadsTo(t *testing.T) {
	const final = "{name: Final, irreversible: true, call: {say: final}}"
	for name, c := range map[string]struct {
		steps, broken, story string
		outcome              journal.Outcome
		left                 string
	}{
		"a failed action is undone too": {
			steps: list(set("a", "x", "1"), calls("work")), broken: "work", story: "a x=1; work; un-work; a -x", outcome: journal.RolledBack,
		},
		"a measure is lifted after the undo": {
			steps: list(under(calls("hold"), set("a", "x", "1"), failing)), story: "hold; a x=1; fail; a -x; un-hold", outcome: journal.RolledBack,
		},
		"a measure that failed is lifted": {
			steps: list(under(calls("hold"), set("a", "x", "1"))), broken: "hold", story: "hold; un-hold", outcome: journal.RolledBack,
		},
		"a failed undo stops the rollback, and the measure stays": {
			steps: list(set("a", "x", "1"), under(set("b", "x", "1"), calls("work"), failing)), broken: "un-work",
			story: "a x=1; b x=1; work; fail; un-work", outcome: journal.NeedsAttention, left: "the undo stopped here",
		},
		"only what follows a point of no return is undone": {
			steps: list(set("a", "x", "1"), final, set("b", "x", "1"), failing),
			story: "a x=1; final; b x=1; fail; b -x", outcome: journal.NeedsAttention, left: "step 2 (Final) is a point of no return",
		},
		"a measure around it stays": {
			steps: list(under(set("b", "x", "1"), final)), broken: "final", story: "b x=1; final", outcome: journal.NeedsAttention, left: "configmap default/b",
		},
		"one that is taken again is lifted again": {
			steps: list(under(set("b", "x", "1"), final, set("a", "x", "1")), failing),
			story: "b x=1; final; a x=1; b -x; fail; b x=1; a -x; b -x", outcome: journal.NeedsAttention, left: "point of no return",
		},
		"one that could not begin is none": {
			steps: list(set("a", "x", "1"), final), broken: "reaching final", story: "a x=1; a -x", outcome: journal.RolledBack,
		},
		"a failure before it is rolled back whole": {
			steps: list(set("a", "x", "1"), failing, final), story: "a x=1; fail; a -x", outcome: journal.RolledBack,
		},
		"a measure that cannot be lifted is no success": {
			steps: list(under(calls("hold"), set("a", "x", "1")), set("b", "x", "1")), broken: "un-hold",
			story: "hold; a x=1; un-hold", outcome: journal.NeedsAttention, left: "ran the call hold",
		},
		"a warning lifts the measure": {
			steps: list(with(under(set("b", "x", "1"), failing, set("a", "x", "1")), "onFailure: warn")), story: "b x=1; fail; b -x", outcome: journal.Succeeded,
		},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, c.steps, func(s *scene) {
				s.broken = []string{"fail", c.broken}
				result := s.run(Options{})
				s.want(result, c.outcome, "")
				s.wantStory(c.story)
				if left := fmt.Sprint(result.Remaining); !strings.Contains(left, c.left) {
					s.Errorf("it leaves %s, want %q", left, c.left)
				}
			})
		})
	}
}

// rounds has three rounds under a measure, each a checkpoint.
var rounds = list(`{name: Round, forEach: [p, q, r], checkpoint: true, temporary:` + list(set("b", "held", "${{ item }}")) + `, steps:` + list(
	set("a", "at", "${{ item }}"),
	`{name: Work, call: {say: "${{ item }}"}, undo: [{name: Back, call: {say: "un-${{ item }}"}}]}`,
) + "}")

func TestAFailureGoesBackToTheLastCheckpoint(t *testing.T) {
	play(t, rounds, func(s *scene) {
		s.broken = []string{"q"}
		s.want(s.run(Options{}), journal.NeedsAttention, "step 1.1 (Round) is a checkpoint")
		s.wantStory("b held=p; a at=p; p; b -held; b held=q; a at=q; q; un-q; a at=p; b -held")
		s.want(s.run(Options{}), journal.NeedsAttention, "")
		s.wantStory("")

		s.broken = []string{"r"}
		s.want(s.give(resume, Options{}), journal.NeedsAttention, "step 1.2 (Round) is a checkpoint")
		s.wantStory("b held=q; a at=q; q; b -held; b held=r; a at=r; r; un-r; a at=q; b -held")

		s.broken = nil
		s.want(s.give(resume, Options{}), journal.Succeeded, "")
		s.wantStory("b held=r; a at=r; r; b -held")

		s.want(s.give(rollback, Options{}), journal.Succeeded, "")
		s.wantStory("b held=r; un-r; a at=q; b -held; b held=q; un-q; a at=p; b -held; b held=p; un-p; a -at; b -held")
	})
}

func TestARollbackGoesOnWhereAFailedUndoStoppedIt(t *testing.T) {
	play(t, list(set("a", "x", "1"), under(set("b", "x", "1"), calls("work"))), func(s *scene) {
		s.want(s.run(Options{}), journal.Succeeded, "")
		s.broken, s.story = []string{"un-work"}, nil
		s.want(s.give(rollback, Options{}), journal.NeedsAttention, "")
		s.wantStory("b x=1; un-work")
		s.broken = nil
		s.want(s.give(resume, Options{}), journal.NeedsAttention, "")
		s.wantStory("")
		s.want(s.give(rollback, Options{}), journal.Succeeded, "")
		s.wantStory("un-work; b -x; a -x")
	})
}

func TestALiftedMeasureIsNotTheRollbacksBusiness(t *testing.T) {
	play(t, list(under(set("b", "x", "1"), set("a", "tier", "old")), set("a", "x", "1")), func(s *scene) {
		s.want(s.run(Options{}), journal.Succeeded, "")
		s.setLabel("b", "x", "1")
		s.story = nil
		s.want(s.give(rollback, Options{}), journal.Succeeded, "")
		s.wantStory("a -x")
	})
}

func TestAnUndoKeepsTheBatchesAndPauses(t *testing.T) {
	play(t, list(`{name: Both, label: {resource: configmaps, selector: tier=old, set: {x: "1"}, batch: 1, pause: 1h}}`), func(s *scene) {
		s.want(s.run(Options{}), journal.Succeeded, "")
		s.story = nil
		began := time.Now()
		s.want(s.give(rollback, Options{}), journal.Succeeded, "")
		s.wantStory("b -x; a -x")
		if took := time.Since(began); took < time.Hour {
			s.Errorf("it took %s, and so did not pause", took)
		}
	})
}

func (s *scene) wantNoCallTwice(except ...string) {
	s.Helper()
	for i, line := range s.story {
		if !strings.Contains(line, " ") && !slices.Contains(except, line) && slices.Contains(s.story[:i], line) {
			s.Errorf("%s ran twice: %q", line, s.story)
		}
	}
}

func TestAnActionIsNeverRunTwiceAfterAKill_Full(t *testing.T) {
	sweepOf(t, rounds, func(s *scene, c crash) bool {
		happened := s.arm(c)
		s.run(Options{})
		result := s.run(Options{})
		s.wantNoCallTwice()
		if result.Outcome != journal.Succeeded {
			s.want(result, journal.NeedsAttention, "outcome is unknown")
			told := len(s.story)
			s.want(s.give(resume, Options{}), journal.NeedsAttention, "--repeat")
			if len(s.story) > told {
				s.Errorf("a resume went on with %q", s.story[told:])
			}
			s.want(s.give(resume, Options{Repeat: true}), journal.Succeeded, "")
		}
		if last := s.story[len(s.story)-1]; last != "b -held" || !slices.Contains(s.story, "r") {
			s.Errorf("the run did %q", s.story)
		}
		return happened()
	})
}

func TestARepeatableActionNeedsNobodyAfterAKill_Full(t *testing.T) {
	sweepOf(t, strings.Replace(rounds, "name: Work,", "name: Work, repeatable: true,", 1), func(s *scene, c crash) bool {
		happened := s.arm(c)
		s.run(Options{})
		s.want(s.run(Options{}), journal.Succeeded, "")
		return happened()
	})
}

func TestARollbackUnderMeasuresCanBeKilledAtAnyRequest_Full(t *testing.T) {
	steps := list(cordon, drain, set("a", "tier", "1"), uncordon, rounds[2:len(rounds)-1], set("a", "tier", "2"))
	sweepOf(t, steps, func(s *scene, c crash) bool {
		before := s.cluster.State()
		s.want(s.run(Options{}), journal.Succeeded, "")
		s.story = nil
		happened := s.arm(c)
		s.give(rollback, Options{})
		result := s.give(rollback, Options{})
		s.wantNoCallTwice()
		if result.Outcome != journal.Succeeded {
			if !strings.Contains(result.Reason, "outcome is unknown") {
				s.Fatalf("the rollback ended as %s: %s", result.Outcome, result.Reason)
			}
			s.want(s.give(rollback, Options{Repeat: true}), journal.Succeeded, "")
		}
		s.wantRestored(before)
		held := ""
		for _, line := range s.story {
			if change, is := strings.CutPrefix(line, "b "); is {
				held = strings.TrimPrefix(change, "held=")
			}
			if round, is := strings.CutPrefix(line, "un-"); is && round != held {
				s.Errorf("%s ran without its measure: %q", line, s.story)
			}
		}
		return happened()
	})
}

func TestWhatAPlanSaysOfTheRollback(t *testing.T) {
	const missing = `{name: Missing, assert: {resource: configmaps, name: c, each: "true"}}`
	for name, c := range map[string]struct{ steps, finding string }{
		"a sound undo": {rounds, ""},
		"an action that another's output decides on":     {list(calls("look"), with(calls("work"), `when: 'steps.look.said == "yes"'`)), ""},
		"an undo whose target only an action could make": {list(with("{name: Call, call: {say: it}}", "undo:"+list(set("c", "x", "1")))), "c: not found"},
		"a point of no return":                           {list(set("a", "x", "1"), with(set("b", "x", "1"), "irreversible: true")), ""},
		"a precaution that it lacks":                     {list(set("a", "tier", "off"), set("b", "x", "1"), set("a", "tier", "old")), "undoes step 2 without that"},
		"an undo that fails":                             {list(with(set("a", "x", "1"), "undo:"+list(missing))), "c: not found"},
		"one that fails only before a point of no return": {
			list(with(set("a", "x", "1"), "undo:"+list(missing)), with(set("b", "x", "1"), "irreversible: true")), "if step 1 fails",
		},
		"one that fails only in the last round": {
			list(`{name: Loop, forEach: [a, b, a, c], checkpoint: true, label: {resource: configmaps, name: a, set: {at: "${{ item }}"}, overwrite: true},
  undo: [{name: Look, assert: {resource: configmaps, name: "${{ item }}", each: "true"}}]}`), "if step 1.4 fails",
		},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, c.steps, func(s *scene) {
				findings := s.run(Options{}).Findings
				if c.finding == "" && len(findings) == 0 {
					return
				}
				if len(findings) != 1 || findings[0].Kind != journal.Rollback || findings[0].Blocks || c.finding == "" || !strings.Contains(findings[0].Cause, c.finding) {
					s.Errorf("the findings are %+v, want %q", findings, c.finding)
				}
			})
		})
	}
}

func TestADryRunOfARollbackFollowsItsSteps(t *testing.T) {
	play(t, list(set("a", "x", "1")), func(s *scene) {
		s.want(s.run(Options{}), journal.Succeeded, "")
		s.want(s.give(rollback, Options{DryRun: true}), journal.Succeeded, "")
		s.cluster.Edit(cluster.Ref{Resource: cluster.ConfigMaps, Namespace: "default", Name: "a"}, func(o *cluster.Object) { o.SetLabels(map[string]string{"x": "2"}) })
		s.want(s.give(rollback, Options{DryRun: true}), journal.NeedsAttention, "undoing step 1 (Set) would fail")
	})
}

func TestSomebodysEditDoesNotKeepAMeasure(t *testing.T) {
	play(t, list(set("a", "first", "1"), under(set("b", "tier", "off"), set("a", "x", "1"), set("a", "y", "1"))), func(s *scene) {
		s.want(s.run(Options{}), journal.Succeeded, "")
		s.setLabel("a", "x", "theirs")
		s.story = nil
		s.want(s.give(rollback, Options{}), journal.NeedsAttention, "could not undo 1 change")
		s.wantStory("b tier=off; a -y; b tier=old; a -first")
	})
}

func TestAMeasureThatWasHalfLiftedIsLiftedBeforeItIsTakenAgain(t *testing.T) {
	play(t, list(under(calls("hold"), set("a", "x", "1"))), func(s *scene) {
		s.broken = []string{"un-hold"}
		s.want(s.run(Options{}), journal.NeedsAttention, "a temporary measure could not be undone")
		s.story = nil
		s.want(s.give(rollback, Options{}), journal.NeedsAttention, "")
		s.wantStory("un-hold")
		s.broken = nil
		s.want(s.give(rollback, Options{}), journal.Succeeded, "")
		s.wantStory("un-hold; hold; a -x; un-hold")
	})
}

func TestAStepThatOverwritesItsMeasureIsRefused(t *testing.T) {
	play(t, list(under(set("b", "tier", "off"), set("b", "tier", "new"))), func(s *scene) {
		s.want(s.run(Options{}), journal.Refused, "step 1.1 changes metadata.labels.tier, which the measure holds")
	})
}

func TestAMeasureBetweenTwoChangesOfItsFieldSurvivesAKill_Full(t *testing.T) {
	sweepOf(t, list(set("b", "tier", "5"), under(set("b", "tier", "0"), set("a", "x", "1")), set("b", "tier", "7")), func(s *scene, c crash) bool {
		before := s.cluster.State()
		s.want(s.run(unrehearsed), journal.Succeeded, "")
		happened := s.arm(c)
		s.give(rollback, unrehearsed)
		s.want(s.give(rollback, unrehearsed), journal.Succeeded, "")
		s.wantState(before)
		return happened()
	})
}

func TestAMeasureThatSomebodyHasUndoneIsTakenAgain(t *testing.T) {
	steps := list(under(set("b", "tier", "off"), with(calls("first"), "checkpoint: true"), failing))
	for name, c := range map[string]struct {
		command
		story string
	}{"rollback": {rollback, "b tier=off; un-first; b tier=old"}, "resume": {resume, "b tier=off; fail; b tier=old"}} {
		t.Run(name, func(t *testing.T) {
			play(t, steps, func(s *scene) {
				s.broken = []string{"fail"}
				s.want(s.run(Options{}), journal.NeedsAttention, "checkpoint")
				s.setLabel("b", "tier", "old")
				s.broken, s.story = nil, nil
				s.want(s.give(c.command, Options{}), journal.Succeeded, "")
				s.wantStory(c.story)
			})
		})
	}
}

func TestAMeasureThatSomebodyHasOverwrittenIsListedAsItIs(t *testing.T) {
	play(t, list(under(set("b", "tier", "off"), "{name: Pause, pause: {for: 1m}}")), func(s *scene) {
		s.at(time.Second, "tier", "theirs")
		result := s.run(Options{})
		s.want(result, journal.NeedsAttention, "a temporary measure could not be undone")
		if len(result.Remaining) != 1 || result.Remaining[0].Field.After != "theirs" {
			s.Errorf("it leaves %+v", result.Remaining)
		}
		s.setLabel("b", "tier", "old")
		s.want(s.give(resume, Options{}), journal.Succeeded, "")
	})
}

func TestAPersonCanHaveARollbackGoPastAFailedUndo(t *testing.T) {
	play(t, list(set("a", "x", "1"), under(set("b", "x", "1"), calls("work"))), func(s *scene) {
		s.want(s.run(Options{Allow: []string{"rollback"}}), journal.Succeeded, "")
		s.broken, s.story = []string{"un-work"}, nil
		s.want(s.give(rollback, Options{}), journal.NeedsAttention, "")
		s.wantStory("b x=1; un-work")
		result := s.give(rollback, Options{Allow: []string{"rollback"}})
		s.want(result, journal.NeedsAttention, "could not undo 1 change")
		s.wantStory("un-work; b -x; a -x")
	})
}

func TestAnUnknownOutcomeStandsIfItsUndoSkipsEveryStep(t *testing.T) {
	const undo = `undo: [{name: Back, when: steps.work.said != nil, call: {say: back}}]`
	play(t, list("{name: Work, id: work, call: {say: work}, "+undo+"}"), func(s *scene) {
		s.arm(crash{at: 3, stored: true})
		s.run(Options{})
		s.wantStory("work")
		s.want(s.give(rollback, Options{}), journal.NeedsAttention, "could not undo 1 change")
	})
}
