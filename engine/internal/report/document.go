package report

import (
	"cmp"
	"maps"
	"slices"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/text"
)

// A document is the view with all that a reader who was not there needs besides.
type document struct {
	view
	// Board answers a change board's questions, and InFull has the answers that were too long for it.
	Board, InFull []answer
	// Facts say who, when and where; Provenance pins down with what.
	Facts, Provenance []fact
	Params            []string
	Picture           picture
	Disruptions       list[disruption]
	DisruptionCaveat  string
	Assertions        list[assertionView]
	// Changed holds the steps that have diffs.
	Changed []stepView
}

type fact struct{ Label, Value string }

type assertionView struct {
	Tone               tone
	Step, That, Result string
	Saw                list[string]
}

func documentOf(r *journal.Result, commandSuffix string) document {
	limit := documentLimits()
	d := document{
		view: viewOf(r, limit, Flags{Reach: commandSuffix}), Facts: factsOf(r), Provenance: provenanceOf(r),
		Picture: pictureOf(r), Assertions: viewAssertions(r.Assertions, limit),
		Disruptions: disruptionsOf(r, limit), DisruptionCaveat: comparisonCaveat(r),
	}
	d.Board, d.InFull = firstScreen(boardOf(r), limit)
	params := maps.Clone(r.Params)
	maps.DeleteFunc(params, func(_ string, value any) bool { return value == nil })
	if len(params) > 0 {
		shown := folded(encode(compact(yamlNode(params))), limit.lines)
		d.Params = shown.Items
		if shown.More != "" {
			d.Params = append(d.Params, "# "+shown.More+" lines")
		}
	}
	d.Changed = slices.DeleteFunc(slices.Clone(d.Steps), func(s stepView) bool { return len(s.Diffs.Items) == 0 })
	return d
}

// factsOf leaves to the board who ran a run, and when.
func factsOf(r *journal.Result) []fact {
	facts := []fact{{"Ticket", r.Ticket}}
	if r.Rehearsal {
		for _, a := range r.Actors {
			facts = append(facts, fact{actorLabel(a.Command()), actorWords(a)})
		}
		facts = append(facts, fact{"Started", timestamp(r.StartedAt)}, fact{"Ended", timestamp(r.EndedAt)}, fact{"Window", r.Window})
	}
	return known(append(facts, fact{"Cluster", r.Cluster.Server}, fact{"Claim", claimWords(r)}, fact{"Run ID", r.RunID}))
}

// claimWords is empty for a journal from before there were claims.
func claimWords(r *journal.Result) string {
	claim := r.Claim
	if r.Rehearsal && r.Plan != nil {
		claim = r.Plan.Claim
	}
	if claim == nil {
		return ""
	}
	return claim.String()
}

func provenanceOf(r *journal.Result) []fact {
	var tools tally
	for _, a := range r.Actors {
		tools.add(a.Tool)
	}
	return known([]fact{
		{"Runbook digest", r.Digest}, {"Plan digest", cmp.Or(r.Review, &journal.Review{}).Digest}, {"Tool version", text.Fold(tools.names, ", ")},
		{"Cluster ID", r.Cluster.ID}, {"Kubernetes", r.Cluster.Version},
	})
}

func known(facts []fact) []fact {
	return slices.DeleteFunc(facts, func(f fact) bool { return f.Value == "" })
}

func actorLabel(command journal.Command) string {
	switch command {
	case journal.PlanCommand:
		return "Planned by"
	case journal.ResumeCommand:
		return "Resumed by"
	case journal.RollbackCommand:
		return "Rollback by"
	case journal.AbandonCommand:
		return "Abandoned by"
	}
	return "Run by"
}

// viewAssertions moves the false ones to the front if some must be folded.
func viewAssertions(assertions []journal.StepAssertion, limit limits) list[assertionView] {
	var views []assertionView
	for _, a := range assertions {
		v := assertionView{good, a.Step, a.That, "held", folded(observationWords(a.Saw), 5)}
		if !a.Passed {
			v.Tone, v.Result = bad, "did not hold"
		}
		views = append(views, v)
	}
	if len(views) > limit.items {
		slices.SortStableFunc(views, func(a, b assertionView) int { return cmp.Compare(a.Tone, b.Tone) })
	}
	return folded(views, limit.items)
}
