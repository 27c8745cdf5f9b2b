package report

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/journal"
)

// A view is a result put into words, with its long lists folded. Its text is
// not yet escaped. The fields are exported for the HTML template.
type view struct {
	Kind                        string // "Run", "Plan" or "Rollback plan"
	Runbook, Description, RunID string
	Rehearsal                   bool
	Verdict                     verdict
	Commands                    []command
	Points                      list[point]
	// Troubled holds those of the Steps that did not pass, and were not taken again.
	Steps, Troubled []stepView
	Actions         list[actionView]
	Moves           list[moveView]
	Evictions       list[evictionView]
	Findings        list[findingView]
	// Leftovers are never folded: somebody has to see to each.
	Leftovers []leftoverView
	// Warnings are those of the Notes that a real run has made.
	Warnings, Notes []notes
	Outputs         []output
	// Terms are a plan's claim and approvals.
	Terms []string
	// State says how a run that did not succeed has left the cluster, and Began whether it took a step.
	State string
	Began bool
	// Routine counts the steps that are left out, and Shortened is set if anything is.
	Routine   string
	Shortened bool
	// Record is the command that shows all of a stored run.
	Record string
}

// outlineOf returns the part of a view that is the same however much is spelt out.
func outlineOf(r *journal.Result, flags Flags) view {
	v := view{
		Kind: "Run", Runbook: r.Runbook, Description: r.Description, RunID: r.RunID, Rehearsal: r.Rehearsal,
		Verdict: verdictOf(r), Commands: commandsFor(r, flags), Began: len(r.Steps) > 0,
	}
	v.Verdict.Reason = linesOf(flags.Complete(r.Reason))
	switch {
	case r.Rehearsal && r.Undone:
		v.Kind, v.Terms = "Rollback plan", termsOf(r)
	case r.Rehearsal:
		v.Kind, v.Terms = "Plan", termsOf(r)
	case r.Outcome != journal.Succeeded && r.Outcome != journal.Refused && !unrehearsed(r):
		v.State = stateOf(r)
	}
	return v
}

func viewOf(r *journal.Result, limit limits, flags Flags) view {
	v := outlineOf(r, flags)
	v.Steps, v.Actions, v.Points = viewSteps(r, stepsShown(r), limit), foldedActions(actionsShown(r), limit), foldedPoints(pointsOf(r), limit)
	v.Moves, v.Evictions, v.Outputs = viewMoves(r, limit), viewEvictions(r.Evictions, limit), outputsOf(r.Outputs)
	v.Findings, v.Leftovers, v.Warnings = foldedFindings(findingViews(r), limit.items), viewLeftovers(r, flags), warningsOf(r, limit)
	v.Notes = slices.Concat(v.Warnings, checkpointsOf(r), notesOf(r, limit))
	if !r.Rehearsal {
		v.Troubled = slices.DeleteFunc(viewSteps(r, stepsInQuestion(r), limit), func(s stepView) bool { return !s.Troubled() })
	}
	return v
}

func viewLeftovers(r *journal.Result, flags Flags) (views []leftoverView) {
	for _, l := range r.Remaining {
		v := leftoverView{Object: leftoverName(l), Reason: linesOf(l.Reason), Remedy: linesOf(flags.Complete(l.Remedy))}
		if f := l.Field; f != nil {
			v.Field, v.Was, v.Now = f.Path.String(), change.Show(f.Before), change.Show(f.After)
		}
		views = append(views, v)
	}
	return views
}

// LeftoversTitle heads the changes that remain and should not.
func (v view) LeftoversTitle() string {
	if v.Rehearsal {
		return "Would be left behind"
	}
	return "Left behind"
}

func leftoverName(l journal.Leftover) string {
	return cmp.Or(objectName(l.Object), joined(" ", "step", l.Step))
}

type leftoverView struct {
	Object          string // or the step, for what is no object
	Field, Was, Now string // empty if it is the whole object
	Reason, Remedy  []string
}

type findingView struct {
	Tone                       tone
	Kind, Effect, Object, Step string
	Cause, Remedy              []string
	gravity                    int
}

// Remark gives "step 3, blocks".
func (f findingView) Remark() string {
	if f.Step == "" {
		return f.Effect
	}
	return "step " + f.Step + ", " + f.Effect
}

func findingViews(r *journal.Result) (views []findingView) {
	strict := len(r.Actors) > 0 && r.Actors[len(r.Actors)-1].Strict
	for _, f := range r.Findings {
		v := findingView{
			Tone: caution, Kind: string(f.Kind), Effect: "warns", Object: objectName(f.Object), Step: f.Step,
			Cause: linesOf(f.Cause), Remedy: linesOf(f.Remedy),
		}
		switch {
		case f.Allowed:
			v.Effect, v.gravity = "allowed", 1
		case f.Blocks && strict && !f.Kind.Blocks():
			v.Tone, v.Effect, v.gravity = bad, "a warning, which --strict refuses", 2
		case f.Blocks:
			v.Tone, v.Effect, v.gravity = bad, "blocks", 2
		}
		views = append(views, v)
	}
	return views
}

// foldedFindings puts first those that block, and among them the first of each
// kind, so that folding hides no kind of obstacle.
func foldedFindings(findings []findingView, limit int) list[findingView] {
	type ranked struct {
		findingView
		repeat int
	}
	var all []ranked
	var seen tally
	for _, f := range findings {
		seen.add(f.Kind + f.Effect)
		all = append(all, ranked{f, seen.counts[f.Kind+f.Effect]})
	}
	slices.SortStableFunc(all, func(a, b ranked) int { return cmp.Or(b.gravity-a.gravity, a.repeat-b.repeat) })
	shown := folded(all, limit)
	views := list[findingView]{More: shown.More}
	for _, r := range shown.Items {
		views.Items = append(views.Items, r.findingView)
	}
	var hidden tally
	for _, r := range all[len(shown.Items):] {
		hidden.add(r.Kind)
	}
	if views.More != "" {
		views.More += " (" + strings.Join(hidden.names, ", ") + ")"
	}
	return views
}

// notes are remarks of one sort that a rehearsal made.
type notes struct {
	Title string
	Tone  tone
	list[string]
}

const (
	missingTitle     = "Missing permissions"
	assumedTitle     = "Assumed"
	checkpointsTitle = "Checkpoints: a failure is rolled back only as far as the last one"
)

func warningsOf(r *journal.Result, limit limits) []notes {
	if r.Rehearsal || len(r.Warnings) == 0 {
		return nil
	}
	return []notes{{"Warnings", caution, folded(r.Warnings, limit.items)}}
}

func notesOf(r *journal.Result, limit limits) []notes {
	plan := r.Plan
	if plan == nil {
		return nil
	}
	var missing []string
	for _, access := range plan.Missing {
		missing = append(missing, access.String())
	}
	// A warning that refuses the run is in the verdict.
	warnings := slices.DeleteFunc(slices.Clone(plan.Warnings), func(warning string) bool { return strings.Contains(r.Reason, warning) })
	all := slices.DeleteFunc([]notes{
		{missingTitle, bad, list[string]{Items: missing}},
		{"Good to know", plain, folded(warnings, limit.items)},
		{assumedTitle, plain, folded(plan.Assumed, limit.items)},
		{"Not checked", caution, folded(plan.Unchecked, limit.items)},
	}, func(n notes) bool { return len(n.Items) == 0 })
	if plan.Rollback != nil {
		t, title := forecastOf(r)
		all = append(all, notes{title, t, folded(plan.Rollback.Notes, limit.items)})
	}
	return all
}

// An output is YAML to paste. A map or a list stands by itself, so that Helm
// values make a values file; the other outputs share one map, which has no name.
type output struct {
	Name  string
	Lines []string
}

func outputsOf(values map[string]any) []output {
	var outputs []output
	small := map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if node := yamlNode(values[name]); len(node.Content) > 0 {
			outputs = append(outputs, output{name, encode(node)})
		} else if values[name] != nil {
			small[name] = values[name]
		}
	}
	if len(small) > 0 {
		outputs = slices.Insert(outputs, 0, output{Lines: yamlLines(small)})
	}
	return outputs
}
