package report

import (
	"slices"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/text"
)

// A point is a step that cannot be undone.
type point struct {
	Step, Name string
	// Why is empty if the runbook says so itself.
	Why string
	// crossable is set if a rollback has leave to go back past it.
	crossable bool
	// Progress says, of a real run, whether it came so far.
	Progress string
}

// Title gives "step 3 (Drop the tables)".
func (p point) Title() string { return stepTitle(p.Step, p.Name) }

// Effect says what the point means for a rollback.
func (p point) Effect() string {
	if p.crossable {
		return "a rollback goes back past it, and lists what is lost"
	}
	return "once it has started, a rollback undoes only later steps"
}

func stepTitle(key, name string) string {
	if name == "" {
		return "step " + key
	}
	return "step " + key + " (" + name + ")"
}

// plannedPoints returns those that the runbook declares and those that the rehearsal found, in order.
func plannedPoints(plan *journal.Plan) []point {
	if plan == nil {
		return nil
	}
	var points []point
	at := map[string]int{}
	for _, b := range plan.Barriers {
		if b.Kind != journal.Checkpoint {
			at[b.Step], points = len(points), append(points, point{Step: b.Step, Name: b.Name})
		}
	}
	for _, f := range plan.Findings {
		if f.Kind != journal.Irreversible {
			continue
		}
		if _, listed := at[f.Step]; !listed {
			at[f.Step], points = len(points), append(points, point{Step: f.Step, crossable: true})
		}
		points[at[f.Step]].Why = joined(": ", objectName(f.Object), f.Cause)
	}
	slices.SortStableFunc(points, byStep)
	return points
}

func byStep(a, b point) int { return journal.CompareKeys(a.Step, b.Step) }

// pointsOf adds to the planned points those that only the run itself came upon.
func pointsOf(r *journal.Result) []point {
	points, listed := plannedPoints(r.Plan), map[string]bool{}
	for _, p := range points {
		listed[p.Step] = true
	}
	add := func(p point) {
		if !listed[p.Step] && isOwn(p.Step) {
			listed[p.Step], points = true, append(points, p)
		}
	}
	begun := map[string]journal.Step{}
	for _, s := range r.Steps {
		if !s.Undo && s.Status != journal.Skipped {
			begun[s.Key] = s
		}
		if s.Irreversible {
			add(point{Step: s.Key, Name: s.Name})
		}
	}
	allowed := slices.ContainsFunc(r.Actors, func(a journal.Actor) bool { return slices.Contains(a.Allowed, string(journal.Irreversible)) })
	for _, c := range r.Changes {
		if s := begun[c.Step]; c.Irreversible != "" && s.UndoneBy == "" {
			add(point{Step: c.Step, Why: joined(": ", objectName(c.Object), c.Irreversible), crossable: allowed || s.MayLose})
		}
	}
	for i, p := range points {
		s, reached := begun[p.Step]
		if p.Name == "" {
			points[i].Name = s.Name
		}
		switch {
		case r.Rehearsal:
		case reached:
			points[i].Progress = "reached"
		default:
			points[i].Progress = "not reached"
		}
	}
	slices.SortStableFunc(points, byStep)
	return points
}

// lastPoint returns the one at which a rollback of the whole run would stop, or nil.
func lastPoint(r *journal.Result) *point {
	for _, p := range slices.Backward(pointsOf(r)) {
		if !p.crossable && p.Progress != "not reached" {
			return &p
		}
	}
	return nil
}

func foldedPoints(points []point, limit limits) list[point] {
	return foldedByStep(points, limit.items, func(p point) string { return p.Step })
}

func pointCount(n int) string { return text.Count(n, "point") + " of no return" }

// PointsOfNoReturn gives "a point of no return at step 3" for a question about a plan, or "".
func PointsOfNoReturn(plan *journal.Result) string {
	switch points := plannedPoints(plan.Plan); {
	case len(points) == 0 || plan.Undone:
		return ""
	case len(points) == 1:
		return "a point of no return at step " + oneLine(points[0].Step)
	default:
		return pointCount(len(points)) + " from step " + oneLine(points[0].Step) + " on"
	}
}

// checkpointsIn has none for a rehearsed rollback, which goes back past them.
func checkpointsIn(r *journal.Result) []journal.Barrier {
	if r.Plan == nil || r.Rehearsal && r.Undone {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(r.Plan.Barriers), func(b journal.Barrier) bool { return b.Kind != journal.Checkpoint })
}

func checkpointsOf(r *journal.Result) []notes {
	const rounds = 2
	shown := foldedByStep(checkpointsIn(r), rounds, func(b journal.Barrier) string { return b.Step })
	if shown.Items == nil {
		return nil
	}
	return []notes{{Title: checkpointsTitle, list: list[string]{checkpointLines(shown.Items), shown.More}}}
}

func checkpointLines(checkpoints []journal.Barrier) (lines []string) {
	for _, b := range checkpoints {
		lines = append(lines, "after "+stepTitle(b.Step, b.Name))
	}
	return lines
}

// barrierWords gives "step 3, a checkpoint".
func barrierWords(b *journal.Barrier) string {
	if b.Kind == journal.Checkpoint {
		return "step " + b.Step + ", a checkpoint"
	}
	return "step " + b.Step + ", a point of no return"
}

// atBarrier reports whether a rollback has undone all that comes after its barrier. Whatever
// it failed to undo is listed before the barrier's own entry.
func atBarrier(r *journal.Result) bool {
	return r.StoppedAt != nil && len(r.Remaining) > 0 && r.Remaining[0].Step == r.StoppedAt.Step
}
