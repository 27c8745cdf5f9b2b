package report

import (
	"fmt"
	"strings"
	"testing"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
)

// rollingPlan cordons, drains and reboots each node in a round of its own.
func rollingPlan(nodes int) *journal.Result {
	r := &journal.Result{Runbook: "reboot", Outcome: journal.Succeeded, Rehearsal: true, Plan: &journal.Plan{}}
	var names []any
	for i := range nodes {
		node, round, app := fmt.Sprint("node-", i+1), fmt.Sprint("1.", i+1), deployment(fmt.Sprint("app-", i+1))
		add := func(key, name string, status journal.Status) {
			r.Steps = append(r.Steps, journal.Step{Key: round + key, Name: name, Status: status, Loops: []string{"1"}})
		}
		add(".1", "Check the pool", journal.Passed)
		add(".2.temporary.1", "Cordon "+node, journal.Changed)
		add(".2.temporary.2", "Drain it", journal.Changed)
		add(".2.1", "Reboot "+node+" now", journal.Unverified)
		r.Changes = append(r.Changes, update(round+".2.temporary.1", nodeRef(node), nil, object{"spec": object{"unschedulable": true}}))
		r.Actions = append(r.Actions, journal.Action{Step: round + ".2.1", What: "a Job on " + node, State: journal.ActionPlanned})
		r.Evictions = append(r.Evictions, journal.Eviction{Step: round + ".2.temporary.2", Namespace: "shop", Pod: app.Name + "-x", Node: node, Workload: app.String(), Cause: cluster.ByDrain})
		r.Moves = append(r.Moves, journal.Move{Workload: app, From: []string{node}, To: []string{"a", "b"}, Possible: true, Replaced: 1})
		r.Findings = append(r.Findings, journal.Finding{Kind: journal.Data, Step: round + ".2.temporary.2", Object: app, Cause: "its emptyDir is lost"})
		r.Plan.Barriers = append(r.Plan.Barriers,
			journal.Barrier{Step: round + ".2.1", Name: "Reboot " + node + " now", Kind: journal.NoReturn},
			journal.Barrier{Step: round, Name: "Maintain " + node, Kind: journal.Checkpoint})
		names = append(names, node)
	}
	r.Outputs = object{"rebooted": names}
	return r
}

// readsInOrder fails unless the summary fits, and has the phrases in that order.
func readsInOrder(t *testing.T, r *journal.Result, phrases ...string) {
	t.Helper()
	got := show(t, summaryIn(Style{Width: 100}), r)
	if lines := strings.Count(got, "\n"); lines > screenful {
		t.Errorf("it has %d lines:\n%s", lines, got)
	}
	rest := got
	for _, phrase := range phrases {
		_, after, found := strings.Cut(rest, phrase)
		if !found {
			t.Fatalf("it does not go on to say %q:\n%s", phrase, got)
		}
		rest = after
	}
}

func TestAPlanFitsAScreenWhateverThePool(t *testing.T) {
	for _, nodes := range []int{3, 300, 3000} {
		readsInOrder(t, rollingPlan(nodes), fmt.Sprint("Reboot … now ×", nodes), "\nFindings\n", "\nPoints of no return\n", "from step 1.1.2.1 on", "Would succeed", "-v shows the rest")
	}
}

func TestFoldingHidesNoRoundThatDiffers(t *testing.T) {
	r := rollingPlan(300)
	r.Steps[4*150].Status, r.Steps[4*150].Message = journal.Warned, "node-7 is not Ready"
	r.Changes[200].Fields[0].After = false
	r.Moves[250].Pending = 1
	r.Findings[299] = journal.Finding{Kind: journal.Budget, Blocks: true, Cause: "no pod may go"}
	readsInOrder(t, r, "unschedulable: false", "! 1.151.1", "node-7 is not Ready", "app-251", "1 pod without a node", "no pod may go")
}

func TestAFailureIsToldOnceAndEndsWithTheStateAndTheNextCommand(t *testing.T) {
	r := stoppedRun()
	readsInOrder(t, r, "✗ Needs attention", "it answered 503", "The cluster is not back at the start", "runbook resume migration --context prod\n")
	if got := show(t, summaryIn(Style{}), r); strings.Count(got, "it answered 503") != 1 {
		t.Errorf("got\n%s", got)
	}
	readsInOrder(t, rolledBackRun(), "Failed and rolled back", "Every change is undone", "runbook report 20260307-220400-k3x9 -o text --context prod\n")
}

func TestAlikeLeftoversAreJoinedAndNoOtherIsHidden(t *testing.T) {
	r := succeededRun()
	r.Outcome = journal.Suspended
	for i := range 300 {
		r.Remaining = append(r.Remaining, journal.Leftover{Object: nodeRef(fmt.Sprint("n", i)), Reason: "the run changed it", Remedy: "`runbook resume a` goes on"})
	}
	r.Remaining[150].Reason = "somebody else has changed it"
	readsInOrder(t, r, "and 294 more", "node n150", "→ `runbook resume a --context prod` goes on", "part of the way through")
}

func TestTheNextCommandsAreGivenOnce(t *testing.T) {
	r := succeededRun()
	r.RunID, r.Outcome = "a", journal.Suspended
	r.Remaining = []journal.Leftover{
		{Object: nodeRef("n1"), Remedy: "`runbook resume a` goes on, and `runbook rollback a` undoes it"},
		{Object: nodeRef("n2"), Remedy: "`runbook abandon a` leaves it"},
		{Object: nodeRef("n3"), Remedy: "mend the webhook, and run `runbook resume a`"},
	}
	readsInOrder(t, r, "node n1\n  ✗ node n2", "leaves it", "mend the webhook", "To go on: runbook resume a", "To undo: runbook rollback a")
}

func TestARollbackThatSucceedsDoesNotRetellTheRunsFailure(t *testing.T) {
	r := rolledBackRun()
	r.Outcome, r.Undone, r.Reason = journal.Succeeded, true, ""
	if got := show(t, summaryIn(Style{}), r); strings.Contains(got, "did not pass") || !strings.Contains(got, "Rolled back as asked") {
		t.Errorf("got\n%s", got)
	}
}

func TestQuotedCommandsGetTheFlagsThatTheyTake(t *testing.T) {
	flags := Flags{Reach: " --state-namespace ops", Record: " --sign-key k", Work: " --chart-file a=b"}
	for message, want := range map[string]string{
		"`runbook resume a --repeat`":                        "`runbook resume a --repeat --state-namespace ops --sign-key k --chart-file a=b`",
		"`runbook abandon a` or `runbook report a`":          "`runbook abandon a --state-namespace ops --sign-key k` or `runbook report a --state-namespace ops`",
		"`runbook approve a --state-namespace ops --step 4`": "`runbook approve a --step 4 --state-namespace ops`",
		"`runbook approve FILE`, `runbook status`":           "`runbook approve FILE`, `runbook status`",
	} {
		if got := flags.Complete(message); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestCommonName(t *testing.T) {
	for want, names := range map[string][]string{
		"Drain": {"Drain"}, "Drain … gently": {"Drain a gently", "Drain b, c gently"}, "a, …": {"a", "b"}, "Drain a …": {"Drain a", "Drain a a"},
	} {
		if got := commonName(names); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
