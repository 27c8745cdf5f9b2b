package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/text"
)

// screenful is how many lines a summary may have before it is said more briefly.
const screenful = 60

// brevities go from the most that a summary spells out to the least.
func brevities() []limits {
	shorter := func(items, lines int) limits {
		limit := screenLimits()
		limit.items, limit.lines, limit.dropRoutine = items, lines, true
		return limit
	}
	return []limits{screenLimits(), shorter(5, 20), shorter(2, 12)}
}

// A brief says once what is alike, and leaves to the verdict what that says.
type brief struct {
	*journal.Result
	loops loops
	limit limits
	// shortened is set once something has been left out that a verbose summary has.
	shortened bool
}

func briefViewOf(r *journal.Result, limit limits, flags Flags) view {
	b := &brief{Result: r, loops: loopsOf(r.Steps), limit: limit}
	v := outlineOf(r, flags)
	if r.Rehearsal {
		v.Steps, v.Routine = b.plannedSteps()
	} else {
		v.Troubled = b.troubledSteps()
	}
	if !r.Rehearsal && r.Outcome != journal.Refused && v.Began {
		v.Record = next{verb: "report", flags: " -o text"}.about(r.RunID, flags.Reach).Line
	}
	v.Actions, v.Moves, v.Evictions, v.Outputs = b.actions(), b.moves(), b.evictions(), b.outputs()
	v.Findings, v.Points, v.Leftovers = b.findings(), b.points(), b.leftovers(flags, v.Commands)
	v.Warnings, v.Notes = warningsOf(r, screenLimits()), b.notes()
	v.Shortened = b.shortened
	return v
}

// alike is grouped, and notes whether that has saved anything.
func alike[T any, K comparable](b *brief, items []T, likeness func(T) K) [][]T {
	groups := grouped(items, likeness)
	b.shortened = b.shortened || len(groups) < len(items)
	return groups
}

// told reports whether the verdict gives that message.
func (b *brief) told(message string) bool {
	cause, _, _ := strings.Cut(message, ": ")
	byFindings := slices.ContainsFunc(b.Findings, func(f journal.Finding) bool { return f.Blocks }) &&
		strings.Contains(b.Reason+"\n", " failed: "+cause+"\n")
	return message != "" && (byFindings || strings.Contains(b.Reason, message))
}

// actions shows the first of each loop's rounds, and any that is troubled or repeated.
func (b *brief) actions() list[actionView] {
	groups := alike(b, actionsShown(b.Result), func(a actionView) [2]string {
		if a.Troubled() || a.attempt > 1 {
			return [2]string{a.Step, a.Result + a.Remark}
		}
		return [2]string{b.loops.anyRound(a.Step), a.Result}
	})
	var views []actionView
	for _, group := range groups {
		v := group[0]
		if n := len(group); n > 1 {
			v.Step, v.Result, v.Remark = b.loops.anyRound(v.Step), v.Result+" "+times(n), ""
			if kinds := distinct(group, func(a actionView) string { return a.What }); len(kinds) > 1 {
				v.Remark = fmt.Sprintf("the first of %d that differ", len(kinds))
			}
		}
		if len(group) > 1 || b.told(v.Detail) {
			v.Detail = ""
		}
		views = append(views, v)
	}
	return foldedActions(views, b.limit)
}

// moves joins workloads that go to the same nodes, if they are too many to list.
func (b *brief) moves() list[moveView] {
	if len(b.Moves) <= b.limit.items+1 {
		return viewMoves(b.Result, b.limit)
	}
	var views []moveView
	setWords := map[string]string{} // since thousands of moves may share a set of thousands of nodes
	for _, group := range alike(b, byWeight(b.Moves), func(m journal.Move) string {
		to, known := setWords[m.ToSet]
		if !known || m.ToSet == "" {
			to = destinationWords(m, b.Plan)
			setWords[m.ToSet] = to
		}
		switch {
		case m.Pending > 0:
			return "pending"
		case podsOn(m.From) == to:
			return "staying"
		case m.Possible:
			return to
		}
		return "moved"
	}) {
		views = append(views, viewMoveOfMany(group, b.Plan))
	}
	return folded(views, b.limit.items)
}

// evictions joins the pods that go for the same reason, if they are too many to list.
func (b *brief) evictions() list[evictionView] {
	if len(b.Evictions) <= b.limit.items+1 {
		return viewEvictions(b.Evictions, b.limit)
	}
	var views []evictionView
	for _, group := range alike(b, b.Evictions, func(e journal.Eviction) string {
		e.Step = ""
		return viewEviction(e).Why
	}) {
		first := group[0]
		if len(group) == 1 {
			views = append(views, viewEviction(first))
			continue
		}
		first.Step = text.Fold(distinct(group, func(e journal.Eviction) string { return b.loops.anyRound(e.Step) }), ", ")
		owners := distinct(group, func(e journal.Eviction) string { return e.Workload })
		nodes := distinct(group, func(e journal.Eviction) string { return e.Node })
		pods := text.Count(len(group), "pod") + prefixed(" of ", oneOrCount(owners, "workload")) + prefixed(" on ", oneOrCount(nodes, "node"))
		views = append(views, evictionView{Pod: pods, Why: viewEviction(first).Why})
	}
	return folded(views, screenLimits().items)
}

func oneOrCount(names []string, noun string) string {
	if len(names) <= 1 {
		return strings.Join(names, "")
	}
	return text.Count(len(names), noun)
}

// findings joins those that say the same of several objects.
func (b *brief) findings() list[findingView] {
	var views []findingView
	for _, group := range alike(b, findingViews(b.Result), func(f findingView) string {
		return strings.Join(slices.Concat([]string{f.Kind, f.Effect}, f.Cause, f.Remedy), "\n")
	}) {
		v := group[0]
		v.Object = text.Fold(distinct(group, func(f findingView) string { return f.Object }), ", ")
		if steps := distinct(group, func(f findingView) string { return f.Step }); len(steps) > 1 {
			v.Step = text.Fold(distinct(steps, b.loops.anyRound), ", ")
		}
		views = append(views, v)
	}
	return foldedFindings(views, max(b.limit.items, 4))
}

// points leaves it to its finding to say why a step cannot be undone.
func (b *brief) points() list[point] {
	found := map[string]bool{}
	for _, f := range b.Findings {
		found[f.Step] = found[f.Step] || f.Kind == journal.Irreversible
	}
	var points []point
	for _, group := range alike(b, pointsOf(b.Result), func(p point) [3]string { return [3]string{b.loops.anyRound(p.Step), p.Progress, p.Effect()} }) {
		p := group[0]
		if found[p.Step] {
			p.Why = ""
		}
		if len(group) > 1 {
			p.Progress = joined(" ", p.Progress, times(len(group))+", from step "+p.Step+" on")
			p.Step, p.Name = b.loops.anyRound(p.Step), commonName(distinct(group, func(p point) string { return p.Name }))
		}
		points = append(points, p)
	}
	return foldedPoints(points, screenLimits())
}

// leftovers joins those that differ in nothing but their object or their round, and folds none away.
// It leaves the next commands to the verdict.
func (b *brief) leftovers(flags Flags, offered []command) (views []leftoverView) {
	for _, group := range alike(b, viewLeftovers(b.Result, flags), func(l leftoverView) string {
		return b.loops.likeness(strings.Join(slices.Concat([]string{l.Field, l.Was, l.Now}, l.Reason, l.Remedy), "\n"))
	}) {
		v := group[0]
		v.Object = text.Fold(distinct(group, func(l leftoverView) string { return l.Object }), ", ")
		v.Remedy = slices.DeleteFunc(v.Remedy, func(line string) bool { return onlyOffers(line, offered) })
		views = append(views, v)
	}
	for i := range len(views) - 1 {
		if slices.Equal(views[i].Remedy, views[i+1].Remedy) {
			views[i].Remedy = nil // the last of them has it
		}
	}
	return views
}

// onlyOffers reports whether a remedy starts with a command, and quotes none but those that are offered anyway.
func onlyOffers(remedy string, offered []command) bool {
	quoted := quotedCommand.FindAllString(remedy, -1)
	for _, line := range quoted {
		if !slices.ContainsFunc(offered, func(c command) bool { return "`"+c.Line+"`" == line }) {
			return false
		}
	}
	return len(quoted) > 0 && strings.HasPrefix(remedy, quoted[0])
}

func (b *brief) notes() []notes {
	all := slices.Concat(b.checkpoints(), notesOf(b.Result, limits{items: everything}))
	points := pointsOf(b.Result)
	restates := func(note string) bool {
		return slices.ContainsFunc(points, func(p point) bool {
			return note == p.Title()+" is a point of no return" || strings.HasPrefix(note, p.Title()+" cannot be undone")
		})
	}
	for i, n := range all {
		var lines []string
		for _, group := range alike(b, n.Items, b.loops.likeness) {
			if !restates(group[0]) {
				lines = append(lines, joined(" ", group[0], alikeWords(len(group)-1)))
			}
		}
		switch {
		case n.Title == missingTitle:
		case n.Title == assumedTitle && b.limit.dropRoutine:
			all[i], b.shortened = notes{}, true
		default:
			all[i].list = folded(lines, max(b.limit.items, 4))
		}
	}
	return slices.DeleteFunc(all, func(n notes) bool { return n.Title == "" })
}

func (b *brief) checkpoints() []notes {
	if lines := checkpointLines(checkpointsIn(b.Result)); lines != nil {
		return []notes{{Title: checkpointsTitle, list: list[string]{Items: lines}}}
	}
	return nil
}

func alikeWords(others int) string {
	if others == 0 {
		return ""
	}
	return "(and the same in " + text.Count(others, "more round") + ")"
}

// outputs cuts long lists. It leaves whole the maps that a real run gives, which are there to be pasted.
func (b *brief) outputs() []output {
	outputs := outputsOf(b.Outputs)
	for i, o := range outputs {
		limit := b.limit.lines
		if _, isList := b.Outputs[o.Name].([]any); isList {
			limit = b.limit.items
		} else if !b.Rehearsal {
			continue
		}
		if shown := folded(o.Lines, limit); shown.More != "" {
			outputs[i].Lines, b.shortened = append(shown.Items, "# "+shown.More+" lines"), true
		}
	}
	return outputs
}
