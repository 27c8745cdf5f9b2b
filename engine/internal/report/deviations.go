package report

import (
	"fmt"
	"maps"
	"slices"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/text"
)

// deviationsOf says where a run differed from its saved plan, or else from its own rehearsal.
func deviationsOf(r *journal.Result) []remark {
	switch {
	case r.Outcome == journal.Refused:
		return stated("There is nothing to compare.")
	case r.Review != nil:
		return orElse(fromReview(r), remark{good, "The steps, changes and actions were as planned, and no more pods were disturbed."})
	case r.Plan == nil:
		return append(stated("There was neither a saved plan nor a rehearsal to compare with."), fromRehearsal(r)...)
	}
	basis := stated("Compared with the run's own rehearsal, of which only the pods and the findings are kept:")
	if len(r.Actors) > 1 {
		basis = stated("The run's latest rehearsal may cover only a part of it, so its pods are not compared.")
	}
	return append(basis, orElse(fromRehearsal(r), remark{good, "No difference is on record."})...)
}

func orElse(remarks []remark, otherwise remark) []remark {
	if len(remarks) == 0 {
		return []remark{otherwise}
	}
	return remarks
}

func fromRehearsal(r *journal.Result) []remark {
	var failures, pods []remark
	for _, s := range forwardSteps(r.Steps) {
		if isSetback(s) {
			failures = append(failures, setback(s))
		}
	}
	if r.Plan != nil && comparisonCaveat(r) == "" {
		pods = excessDisruption(r, r.Plan)
	}
	return slices.Concat(reversal(r), failures, unforeseenFindings(r, r.Plan), pods)
}

// fromReview puts the gravest first, since a long list is folded.
func fromReview(r *journal.Result) []remark {
	planned := rehearsalOf(r.Review)
	unreached := map[string]journal.Step{}
	for _, s := range forwardSteps(planned.Steps) {
		unreached[s.Key] = s
	}
	meant, made := changesByStep(planned), changesByStep(r)
	var failures, others []remark
	for _, s := range forwardSteps(r.Steps) {
		plan, isPlanned := unreached[s.Key]
		delete(unreached, s.Key)
		switch title := stepTitle(s.Key, s.Name); {
		case isSetback(s) && s.Status != plan.Status:
			failures = append(failures, setback(s))
		case !isPlanned:
			others = append(others, remark{caution, title + " is not in the plan"})
		case s.Status != plan.Status && plan.Status != journal.Unverified:
			others = append(others, remark{caution, fmt.Sprintf("%s ended as %s, and in the plan as %s", title, s.Status, plan.Status)})
		default:
			for _, difference := range compareChanges(meant[idOf(s)], made[idOf(s)]) {
				others = append(others, remark{caution, title + " " + difference})
			}
		}
	}
	delete(unreached, "end") // the last wait is a step only if it takes time
	if keys := slices.SortedFunc(maps.Keys(unreached), journal.CompareKeys); len(keys) > 0 {
		first := stepTitle(keys[0], unreached[keys[0]].Name)
		failures = append(failures, remark{caution, fmt.Sprintf("%s of the plan did not run, beginning with %s", text.Count(len(keys), "step"), first)})
	}
	var pods []remark
	if !r.Undone { // a rollback disturbs pods of its own
		pods = excessDisruption(r, planned.Plan)
	}
	return slices.Concat(reversal(r), failures, unforeseenFindings(r, planned.Plan), repeatedActions(r), pods, others)
}

// forwardSteps returns the latest turn of each step, without any that undoes another.
func forwardSteps(steps []journal.Step) []journal.Step {
	return slices.DeleteFunc(latest(steps), func(s journal.Step) bool {
		return s.Undo || s.Rollback || journal.KeyHas(s.Key, journal.UndoPart)
	})
}

func isSetback(s journal.Step) bool {
	return s.Status == journal.Failed || s.Status == journal.Warned || s.Status == journal.Running
}

func setback(s journal.Step) remark {
	switch title := stepTitle(s.Key, s.Name); s.Status {
	case journal.Running:
		return remark{caution, title + " did not end"}
	case journal.Warned:
		return remark{caution, title + " failed, and the run went on" + prefixed(": ", firstLine(s.Message))}
	default:
		return remark{bad, title + " failed" + prefixed(": ", firstLine(s.Message))}
	}
}

func reversal(r *journal.Result) []remark {
	switch {
	case r.State() == journal.RolledBack:
		return []remark{{caution, "The run was rolled back."}}
	case r.Undone:
		return []remark{{caution, "A rollback was begun, and has not reached the start."}}
	case slices.ContainsFunc(r.Steps, inRollback):
		return []remark{{caution, "The run was rolled back in part, and then went on."}}
	}
	return nil
}

// compareChanges says how the writes of one step differ from those that were meant.
func compareChanges(meant, made []journal.Change) (differences []string) {
	type deed struct {
		op     journal.Op
		object cluster.Key
	}
	deedOf := func(c journal.Change) deed {
		if c.Generated != "" {
			c.Object.Name = c.Generated
		}
		return deed{c.Op, c.Object.Key()}
	}
	plans, done := map[deed]journal.Change{}, map[deed]bool{}
	for _, c := range meant {
		plans[deedOf(c)] = c
	}
	var extra, dropped, altered []string
	for _, c := range made {
		done[deedOf(c)] = true
		plan, isPlanned := plans[deedOf(c)]
		if !isPlanned {
			extra = append(extra, c.Object.String())
		} else if paths := otherValues(plan, c); paths != nil {
			altered = append(altered, c.Object.String()+" at "+text.Fold(paths, ", "))
		}
	}
	for _, c := range meant {
		if !done[deedOf(c)] {
			dropped = append(dropped, c.Object.String())
		}
	}
	return slices.DeleteFunc([]string{
		prefixed("changed what the plan does not: ", text.Fold(extra, ", ")),
		prefixed("did not change ", text.Fold(dropped, ", ")),
		prefixed("stored other values than planned in ", text.Fold(altered, "; ")),
	}, func(difference string) bool { return difference == "" })
}

// otherValues returns the paths at which an update came out otherwise. Whole objects are not
// compared, since the server gives each values of its own.
func otherValues(meant, made journal.Change) (paths []string) {
	if made.Op == journal.Create || made.Op == journal.Delete {
		return nil
	}
	values := map[string]string{}
	for _, f := range meant.Fields {
		values[f.Path.String()] = change.Show(f.After)
	}
	for _, f := range made.Fields {
		if values[f.Path.String()] != change.Show(f.After) {
			paths = append(paths, f.Path.String())
		}
		delete(values, f.Path.String())
	}
	return append(paths, slices.Sorted(maps.Keys(values))...)
}

func repeatedActions(r *journal.Result) (remarks []remark) {
	var attempts tally
	for _, a := range r.Actions {
		if a.MayHaveActed() {
			attempts.add(a.Step)
		}
	}
	for _, key := range attempts.names {
		if n := attempts.counts[key]; n > 1 {
			remarks = append(remarks, remark{caution, fmt.Sprintf("step %s began its action %d times", key, n)})
		}
	}
	return remarks
}

func unforeseenFindings(r *journal.Result, plan *journal.Plan) (remarks []remark) {
	words := func(f journal.Finding) string { return joined(" ", string(f.Kind), objectName(f.Object)) }
	var foreseen tally
	if plan != nil {
		for _, f := range plan.Findings {
			foreseen.add(words(f))
		}
	}
	for _, f := range r.Findings {
		if foreseen.counts[words(f)] == 0 {
			remarks = append(remarks, remark{caution, "A finding was not foreseen: " + words(f)})
		}
	}
	return remarks
}

func excessDisruption(r *journal.Result, plan *journal.Plan) (remarks []remark) {
	predicted, actual := lossesOf(plan.Moves, plan.Evictions), lossesOf(r.Moves, r.Evictions)
	caveat := ""
	if plan.Unverified > 0 {
		caveat = ", by a plan that could not verify every step"
	}
	for _, workload := range slices.Sorted(maps.Keys(actual)) {
		if loss := actual[workload]; loss.exceeds(predicted[workload]) {
			remarks = append(remarks, remark{caution, fmt.Sprintf("More pods of %s were disturbed: %s (predicted: %s%s)", workload, loss, predicted[workload], caveat)})
		}
	}
	return remarks
}
