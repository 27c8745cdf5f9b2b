package report

import (
	"strings"
	"testing"
	"time"

	"github.com/runbook/runbook/engine/internal/journal"
)

func TestHeadline(t *testing.T) {
	type result = journal.Result
	as := func(outcome journal.Outcome) func(*result) { return func(r *result) { r.Outcome = outcome } }
	warned := func(r *result) { r.Steps[0].Status = journal.Warned }
	because := func(reason string) func(*result) { return func(r *result) { r.Reason = reason } }
	for _, test := range []struct {
		from     func() *result
		edit     func(*result)
		want     string
		commands string
	}{
		{succeededRun, nil, "✓ Succeeded", "rollback"},
		{succeededRun, warned, "! Succeeded, with 1 step warned", "rollback"},
		{succeededRun, func(r *result) { r.Findings = []journal.Finding{{Allowed: true}} }, "! Succeeded, with 1 finding allowed", "rollback"},
		{succeededRun, func(r *result) { r.Findings = doubtfulPlan().Findings }, "! Succeeded, with 1 warning", "rollback"},
		{succeededRun, func(r *result) { r.Moves[0].Pending = 2 }, "! Succeeded, with 2 pods without a node", "rollback"},
		{succeededRun, func(r *result) { r.Plan.Unverified = 2 }, "✓ Succeeded", "rollback"},
		{succeededRun, func(r *result) { r.Changes = nil }, "✓ Succeeded", ""},
		{succeededRun, as(journal.Suspended), "! Suspended before the end", "resume rollback"},
		{succeededRun, as(journal.Unfinished), "! Unfinished: still running, or its process died", "resume rollback"},
		{succeededRun, as(journal.Abandoned), "! Abandoned: neither finished nor undone", ""},
		{succeededRun, as(journal.NeedsAttention), "✗ Needs attention: changes remain that should not", "resume rollback"},
		{succeededRun, as("novel"), "! Ended as novel", ""},
		{repeatedRun, nil, "✓ Nothing to change: the cluster is already as asked", ""},
		{repeatedRun, warned, "! Changed nothing, with 1 step warned", ""},
		{repeatedRun, func(r *result) { r.Rehearsal, r.Steps[0].Status = true, journal.Unverified }, "! No change could be foreseen, with 1 step unverified", ""},
		{rolledBackRun, nil, "✗ Failed and rolled back (1 eviction not undone)", ""},
		{rolledBackRun, because("step 7 (Verify) failed: the run was interrupted"), "✗ Interrupted and rolled back (1 eviction not undone)", ""},
		{cleanPlan, func(r *result) { *r = result{Outcome: journal.Refused, Reason: "the run was interrupted"} }, "✗ Interrupted: nothing was changed", ""},
		{rolledBackRun, as(journal.Succeeded), "! Rolled back as asked, with 1 eviction not undone", ""},
		{rolledBackRun, as(journal.Suspended), "! Suspended in the middle of its rollback (1 eviction not undone)", "rollback"},
		{cleanPlan, nil, "✓ Would succeed", ""},
		{cleanPlan, func(r *result) { r.Plan.Unverified = 2 }, "! Would succeed, with 2 steps unverified", ""},
		{cleanPlan, func(r *result) { r.Plan.Rollback.Status = journal.Failed }, "! Would succeed, with a rollback that would fail", ""},
		{doubtfulPlan, warned, "! Would succeed, with 1 step warned, 1 step unverified, 1 warning and 1 check not made", ""},
		{refusedPlan, nil, "✗ Refused: nothing was changed (1 step unverified)", ""},
		{rollbackPlan, nil, "✓ The rollback would succeed", ""},
		{rollbackPlan, func(r *result) { r.Remaining = conflictedRun().Remaining }, "! The rollback would need attention, with 1 change left behind", ""},
		{cleanPlan, func(r *result) { *r = result{Rehearsal: true, Outcome: journal.Succeeded} }, "! Not rehearsed: what this would change is not known", ""},
		{cleanPlan, func(r *result) { *r = result{Outcome: journal.Refused} }, "✗ Refused: nothing was changed", ""},
	} {
		t.Run(test.want, func(t *testing.T) {
			r := test.from()
			if test.edit != nil {
				test.edit(r)
			}
			for name, f := range map[string]format{"terminal": summaryIn(Style{}), "Markdown": asMarkdown, "HTML": asHTML} {
				got := show(t, f, r)
				if !strings.Contains(got, test.want+"\n") && !strings.Contains(got, test.want+"**") && !strings.Contains(got, test.want+"</p>") {
					t.Errorf("%s lacks the headline; the verdict is %+v", name, verdictOf(r))
				}
			}
			var verbs []string
			for _, c := range commandsFor(r, Flags{}) {
				verbs = append(verbs, strings.Fields(c.Line)[1])
			}
			if got := strings.Join(verbs, " "); got != test.commands {
				t.Errorf("offers %q, want %q", got, test.commands)
			}
		})
	}
}

func TestTheDurationLeavesOutTheWaitForARollback(t *testing.T) {
	const day = 24 * time.Hour
	r := rolledBackRun()
	r.Actors, r.EndedAt = append(r.Actors, journal.Actor{Action: "rollback"}), r.EndedAt.Add(day)
	for i, s := range r.Steps {
		if s.Undo {
			r.Steps[i].StartedAt, r.Steps[i].EndedAt = s.StartedAt.Add(day), s.EndedAt.Add(day)
		}
	}
	if got := totals(r); !strings.HasSuffix(got, " · 1m34s in steps") {
		t.Errorf("got %s", got)
	}
}

func TestTheUndoCommandQuotesItsID(t *testing.T) {
	r := succeededRun()
	r.RunID = "a b'c"
	if got, want := commandsFor(r, Flags{Reach: " --context prod"})[0].Line, `runbook rollback 'a b'\''c' --context prod`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestDisruptionBeyondThePredictionComesFirst(t *testing.T) {
	r := succeededRun()
	r.Evictions = append(r.Evictions, journal.Eviction{Namespace: "shop", Pod: "web-1", Workload: "deployment shop/web"})
	rows := disruptionsOf(r, documentLimits()).Items
	if rows[0].Workload != "deployment shop/web" || rows[0].Surprise == "" || rows[1].Surprise != "" {
		t.Errorf("got %+v", rows)
	}
	r.Plan.Evictions = append(r.Plan.Evictions, journal.Eviction{Workload: "deployment shop/web", Possible: true})
	if first := disruptionsOf(r, documentLimits()).Items[0]; first.Surprise != "" {
		t.Errorf("an eviction that was called possible is a surprise: %+v", first)
	}
}

func TestFoldingHidesNoKindOfObstacle(t *testing.T) {
	var findings []journal.Finding
	for range 30 {
		findings = append(findings, journal.Finding{Kind: journal.Drift}, journal.Finding{Kind: journal.Pending, Blocks: true})
	}
	shown := foldedFindings(findingViews(&journal.Result{Findings: append(findings, journal.Finding{Kind: journal.Budget, Blocks: true})}), 10)
	if shown.Items[0].Kind != "pending" || shown.Items[1].Kind != "budget" || shown.More != "and 51 more (pending, drift)" {
		t.Errorf("got %+v", shown)
	}
}
