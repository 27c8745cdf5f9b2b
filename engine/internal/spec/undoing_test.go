package spec_test

import "testing"

const (
	cordons  = "cordon: {all: true}"
	inner    = "[{name: b, " + cordons + "}]"
	runsAJob = "job: {image: tool}"
)

func TestAStepMustSayOneThingAboutItsUndo(t *testing.T) {
	for _, c := range [][2]string{
		{"→" + runsAJob, "give the step undo, irreversible: true or readOnly: true"},
		{"repeatable: true, →" + runsAJob, "give the step undo"},
		{"temporary: [{name: b, →" + runsAJob + "}], undo: [], steps: " + inner, "give the step undo"},
		{"irreversible: true, →exec: {resource: pods, name: p, command: [ls], until: exitCode == 0}", "must be readOnly"},
		{"→temporary: " + inner + ", " + cordons, "goes on a group"},
		{"→readOnly: true, " + cordons, "only for an action"},
		{"→repeatable: true, " + cordons, "only for an action"},
		{"readOnly: true, →irreversible: true, " + runsAJob, "keep one"},
		{"undo: [], →irreversible: true, " + runsAJob, "keep one"},
		{"→undo: [], readOnly: true, " + runsAJob, "would never run"},
		{"→undo: [], assert: {that: 'true'}", "would never run"},
		{"undo: →" + "text, " + cordons, "undo must be a list"},
		{"undo: [{name: b, →undo: [], " + cordons + "}], " + cordons, "never undone"},
		{"undo: [{name: b, →checkpoint: true, " + cordons + "}], " + cordons, "under undo cannot be a checkpoint"},
		{"temporary: [{name: b, →irreversible: true, " + cordons + "}], steps: " + inner, "under temporary cannot be a point of no return"},
		{"undo: [], steps: [{name: b, →undo: [], " + cordons + "}]", "replaces this one"},
		{"undo: [], steps: [{name: b, →irreversible: true, " + cordons + "}]", "would go past"},
		{"undo: [], steps: [{name: b, →checkpoint: true, " + cordons + "}]", "cannot stop at this checkpoint"},
		{"irreversible: true, steps: [{name: b, →undo: [], " + cordons + "}]", "would never run"},
		{"id: it, undo: [{name: b, cordon: {name: '${{ steps.it.→stdot }}'}}], " + runsAJob, `did you mean "stdout"?`},
	} {
		wantFaultAt(t, "steps:\n  - {name: a, "+c[0]+"}", c[1])
	}
}

func TestAnActionNeedsNoUndoOfItsOwnWhereOneAroundItHasSaid(t *testing.T) {
	const action = "[{name: b, " + runsAJob + "}]"
	for _, step := range []string{"undo: [], steps: " + action, "irreversible: true, steps: " + action, "undo: " + action + ", " + cordons} {
		must(parse("steps:\n  - {name: a, " + step + "}"))(t)
	}
}

func TestFaultsInAGuard(t *testing.T) {
	const check = "assert: {that: 'true'}"
	for _, c := range [][2]string{
		{"{name: a, →" + cordons + "}", "a guard cannot have cordon"},
		{"{name: a, →onFailure: warn, " + check + "}", "a guard cannot have onFailure"},
		{"{name: a, →tolerat: 1m, " + check + "}", `did you mean "tolerate"?`},
		{"{name: a, →every: 0s, " + check + "}", "at least 100ms"},
		{"{name: a, every: →15, " + check + "}", "has no unit"},
		{"→{name: a}", "checks nothing"},
		{"{name: a, →http: {url: 'http://localhost'}}", "must say readOnly: true"},
		{"{name: a, assert: {that: 'steps.→first != nil'}}", `no earlier step has the id "first"`},
	} {
		wantFaultAt(t, "guards: ["+c[0]+"]\nsteps: [{name: a, id: first, "+cordons+"}]", c[1])
	}
}

func TestAParameterThatAnUndoCannotTakeIsRefusedBeforeTheRun(t *testing.T) {
	_, err := run("params: {size: string}\nsteps:\n  - {name: a, "+cordons+", undo: [{name: b, cordon: {all: true, batch: '${{ params.size }}'}}]}", "size=none")
	wantFaults(t, err, "test.yaml:6:80: … is not a batch size")
}
