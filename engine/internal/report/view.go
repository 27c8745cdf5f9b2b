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
}

func viewOf(r *journal.Result, limit limits, commandSuffix string) view {
	v := view{
		Kind: "Run", Runbook: r.Runbook, Description: r.Description, RunID: r.RunID, Rehearsal: r.Rehearsal,
		Verdict: verdictOf(r), Commands: commandsFor(r, commandSuffix), Steps: viewSteps(r, stepsShown(r), limit),
		Points: foldedPoints(pointsOf(r), limit), Actions: viewActions(r),
		Moves: viewMoves(r, limit), Evictions: viewEvictions(r.Evictions, limit), Findings: viewFindings(r, limit),
		Notes: notesOf(r, limit), Warnings: warningsOf(r, limit), Outputs: outputsOf(r.Outputs),
	}
	v.Notes = slices.Concat(v.Warnings, checkpointsOf(r), v.Notes)
	if r.Rehearsal {
		v.Terms = termsOf(r)
	} else {
		v.Troubled = slices.DeleteFunc(viewSteps(r, stepsInQuestion(r), limit), func(s stepView) bool { return !s.Troubled() })
	}
	switch {
	case r.Rehearsal && r.Undone:
		v.Kind = "Rollback plan"
	case r.Rehearsal:
		v.Kind = "Plan"
	}
	for _, l := range r.Remaining {
		leftover := leftoverView{Object: leftoverName(l), Reason: linesOf(l.Reason), Remedy: linesOf(l.Remedy)}
		if f := l.Field; f != nil {
			leftover.Field, leftover.Was, leftover.Now = f.Path.String(), change.Show(f.Before), change.Show(f.After)
		}
		v.Leftovers = append(v.Leftovers, leftover)
	}
	return v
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
}

// Remark gives "step 3, blocks".
func (f findingView) Remark() string {
	if f.Step == "" {
		return f.Effect
	}
	return "step " + f.Step + ", " + f.Effect
}

// viewFindings puts first those that block, and among them the first of each
// kind, so that folding hides no kind of obstacle.
func viewFindings(result *journal.Result, limit limits) list[findingView] {
	type ranked struct {
		findingView
		gravity, repeat int
	}
	var all []ranked
	var seen tally
	strict := len(result.Actors) > 0 && result.Actors[len(result.Actors)-1].Strict
	for _, f := range result.Findings {
		r := ranked{findingView: findingView{caution, string(f.Kind), "warns", objectName(f.Object), f.Step, linesOf(f.Cause), linesOf(f.Remedy)}}
		switch {
		case f.Allowed:
			r.Effect, r.gravity = "allowed", 1
		case f.Blocks && strict && !f.Kind.Blocks():
			r.Tone, r.Effect, r.gravity = bad, "a warning, which --strict refuses", 2
		case f.Blocks:
			r.Tone, r.Effect, r.gravity = bad, "blocks", 2
		}
		seen.add(r.Kind + r.Effect)
		r.repeat = seen.counts[r.Kind+r.Effect]
		all = append(all, r)
	}
	slices.SortStableFunc(all, func(a, b ranked) int { return cmp.Or(b.gravity-a.gravity, a.repeat-b.repeat) })
	shown := folded(all, limit.items)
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
		{"Missing permissions", bad, list[string]{Items: missing}},
		{"Good to know", plain, folded(warnings, limit.items)},
		{"Assumed", plain, folded(plan.Assumed, limit.items)},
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
