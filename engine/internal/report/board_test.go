package report

import (
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/runbook/runbook/engine/internal/journal"
)

func signer(name, digit string) journal.Signer {
	return journal.Signer{Name: name, Fingerprint: "sha256:" + strings.Repeat(digit, 64)}
}

// asPlanned is a run that did just what its approved plan says.
func asPlanned() *journal.Result {
	r, plan := succeededRun(), cleanPlan()
	r.Claim = new(journal.WholeCluster())
	r.Review = &journal.Review{
		PlanID: "20260305-101500-p7q2", PlannedAt: at(-200000), PlannedBy: "maria", Digest: "sha256:" + strings.Repeat("d", 64),
		Author: new(signer("maria", "a")), Required: 1, Plan: plan.Plan, Steps: plan.Steps, Changes: plan.Changes,
		Signoffs: []journal.Signoff{
			{Signer: signer("ana", "b"), Login: "ana@laptop", Reason: "CHG-4182 is agreed", Time: at(-100000), Counted: true},
			{Signer: signer("", "c"), Login: "guest@laptop", Time: at(-90000)},
		},
	}
	return r
}

// reviewedRun is let through a gate, suspended, resumed, and rolled back.
func reviewedRun() *journal.Result {
	r, planned := conflictedRun(), asPlanned()
	r.Review, r.Claim = planned.Review, planned.Claim
	r.Steps[4] = step("5", "Ask the shop's team", journal.Passed, 44, 44)
	r.Steps[4].Kind, r.Steps[6].Kind = "approval", "verify"
	r.Review.Steps[4].Status = journal.Unverified
	r.Interventions = []journal.Intervention{
		{Kind: journal.Approve, Step: "5", User: "ana", Host: "laptop", Reason: "the shop looks well", Time: at(44)},
		{Kind: journal.Suspend, User: "ben", Reason: "an alert fired", Time: at(50)},
	}
	r.Actors = append(r.Actors, journal.Actor{Action: "resume", User: "maria", Reason: "a false alarm", Since: at(55)})
	return r
}

func approvedPlan() *journal.Result {
	r := cleanPlan()
	r.Plan.Claim = new(journal.ClaimOf("shop"))
	r.Approvals = []journal.Signoff{
		{Signer: signer("", "b"), Login: "ana@laptop", Reason: "agreed", Time: at(100)},
		{Signer: signer("", "a"), Login: "maria@bastion", ByAuthor: true, Time: at(200)},
	}
	return r
}

func TestTheBoardsAnswers(t *testing.T) {
	type result = journal.Result
	tripped := func(r *result) { r.Steps[6].Message = `the guard "Errors stay low" does not hold: value = 0.3` }
	for _, test := range []struct {
		from           func() *result
		edit           func(*result)
		question, want string
	}{
		{succeededRun, nil, "Approved", "! No plan was approved"},
		{succeededRun, func(r *result) { r.Plan.Binding = true }, "Approved", "held to a saved plan, which its journal does not name"},
		{succeededRun, func(r *result) { r.Outcome = journal.Refused }, "Approved", "refused before it began"},
		{asPlanned, nil, "Approved", "it needed 1 approval and had 1"},
		{asPlanned, nil, "Approved", "! Not among the approvers, and not counted: key sha256:cccc"},
		{asPlanned, func(r *result) { r.Review.Required = 0 }, "Approved", "vouches for whose keys"},
		{asPlanned, func(r *result) { r.Review.Required, r.Review.Signoffs = 0, nil }, "Approved", "Nobody approved that plan"},
		{approvedPlan, nil, "Approved", "vouches for whose keys"},
		{approvedPlan, nil, "Approved", "(the plan's author, who does not count)"},
		{cleanPlan, nil, "Approved", "Nobody has approved"},

		{asPlanned, nil, "Against the plan", "✓ The steps, changes and actions were as planned"},
		{asPlanned, func(r *result) { r.Review.Steps[6].Status = journal.Unverified }, "Against the plan", "were as planned"},
		{asPlanned, func(r *result) { r.Steps = r.Steps[:5] }, "Against the plan", "2 steps of the plan did not run, beginning with step 6"},
		{asPlanned, func(r *result) { r.Review.Steps = r.Review.Steps[:6] }, "Against the plan", "step 7 (Verify the pods' nodes) is not in the plan"},
		{asPlanned, func(r *result) { r.Steps[1].Status = journal.Unchanged }, "Against the plan", "ended as unchanged, and in the plan as changed"},
		{asPlanned, func(r *result) { r.Changes = r.Changes[1:] }, "Against the plan", "step 2 (Label the nodes) did not change node infra-1"},
		{asPlanned, func(r *result) { r.Review.Changes = r.Review.Changes[1:] }, "Against the plan", "changed what the plan does not: node infra-1"},
		{asPlanned, func(r *result) { r.Changes[0].Fields[0].After = "x" }, "Against the plan", "other values than planned in node infra-1 at metadata.labels"},
		{asPlanned, func(r *result) { r.Moves[0].Replaced = 6 }, "Against the plan", "deployment shop/web were disturbed: 6 replaced (predicted: 3 replaced)"},
		{asPlanned, func(r *result) { r.Actions = stoppedRun().Actions }, "Against the plan", "step 1.1 began its action 2 times"},
		{asPlanned, func(r *result) { r.Findings = doubtfulPlan().Findings }, "Against the plan", "not foreseen: drift deployment shop/web"},
		{succeededRun, nil, "Against the plan", "own rehearsal"},
		{succeededRun, func(r *result) { r.Moves[0].Replaced = 6 }, "Against the plan", "6 replaced (predicted: 3 replaced)"},
		{rolledBackRun, func(r *result) { r.Plan = nil }, "Against the plan", "✗ step 7 (Verify the pods' nodes) failed"},

		{succeededRun, nil, "Checks", "3 of 3 checks passed.\n✓ step 1 (Check that there is a node for each replica): len(params.nodes) = 3"},
		{reviewedRun, nil, "Checks", "2 of 3 checks passed.\n✗ step 7"},
		{stoppedRun, tripped, "Checks", "✗ guard (Errors stay low) stopped the run: value = 0.3"},

		{succeededRun, nil, "Stepped in", "Nobody."},
		{reviewedRun, func(r *result) { r.Actors[1].Since = at(45) }, "Stepped in", "resumed by maria: \"a false alarm\"\n2026-03-07 22:04:50 UTC: suspended by ben"},

		{succeededRun, nil, "Left", "left nothing to see to"},
		{succeededRun, func(r *result) { r.Outcome = journal.Unfinished }, "Left", "! The run has no end on record"},
		{rolledBackRun, nil, "Left", "the pods that were evicted"},
		{conflictedRun, nil, "Left", "! The cluster is not back at the start: what is listed as left behind is still in place.\nSee to node infra-1"},
	} {
		t.Run(test.question+": "+test.want, func(t *testing.T) {
			r := test.from()
			if test.edit != nil {
				test.edit(r)
			}
			board := boardOf(r)
			a := board[slices.IndexFunc(board, func(a answer) bool { return a.Question == test.question })]
			if got := strings.Join(a.lines(), "\n"); !strings.Contains(got, test.want) {
				t.Errorf("got\n%s", got)
			}
		})
	}
}

func TestALongAnswerIsGivenInFullBelowTheFirstScreen(t *testing.T) {
	r := reviewedRun()
	r.Interventions = slices.Repeat(r.Interventions[:1], 20)
	for name, f := range map[string]format{"text": textIn(Style{}), "Markdown": asMarkdown, "HTML": asHTML} {
		first, rest, _ := strings.Cut(show(t, f, r), "and 17 more, listed below")
		if strings.Contains(first, "a false alarm") || !strings.Contains(rest, "a false alarm") {
			t.Errorf("%s has\n%s", name, first+rest)
		}
	}
}

func TestLiveShowsAQuestionAndItsAnswer(t *testing.T) {
	got := lasting(show(t, replayed(func(w io.Writer) Progress { return NewLive(w, Style{}) }), reviewedRun()))
	if want := "  ? 5 Needs an approval\n  ✓ step 5 approved by ana on laptop: \"the shop looks well\"\n"; !strings.Contains(got, want) {
		t.Errorf("got\n%s", got)
	}
}

func TestAWarningThatRefusesIsSaidOnceAndWhy(t *testing.T) {
	r := doubtfulPlan()
	r.Outcome, r.Reason = journal.Refused, "--strict refuses every warning: "+r.Plan.Warnings[0]
	r.Actors[0].Strict, r.Findings[0].Blocks = true, true
	got := show(t, summaryIn(Style{}), r)
	if strings.Count(got, "pre-upgrade hook") != 1 || !strings.Contains(got, "(step 3, a warning, which --strict refuses)") {
		t.Errorf("got\n%s", got)
	}
}
