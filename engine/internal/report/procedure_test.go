package report

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
)

// stoppedRun has a guard, a measure, actions, an undo of its own and a barrier of each kind.
func stoppedRun() *journal.Result {
	replicas := func(n float64) object { return object{"spec": object{"replicas": n}} }
	stop := update("1.temporary.1", deployment("consumer"), replicas(2), replicas(0))
	job := cluster.Ref{Resource: cluster.Jobs, Namespace: "shop", Name: "migrate-k3x9"}
	r := &journal.Result{
		RunID: "migration", Runbook: "migrate", Outcome: journal.NeedsAttention, Undone: true, StartedAt: at(0), EndedAt: at(40),
		Reason: "step 4 (Smoke test) failed: it answered 503\nThe rollback goes back no further, because step 2 (Retire the node) cannot be undone: its machine is not asked to join again.",
		Actors: []journal.Actor{{Action: "run", User: "maria"}},
		Steps: []journal.Step{
			step("guard.1", "Errors stay low", journal.Passed, 0, 1),
			step("1.temporary.1", "Stop the consumer", journal.Changed, 1, 5),
			step("1.1", "Migrate", journal.Changed, 5, 20),
			step("1.temporary.1", "Stop the consumer", journal.Undone, 20, 25),
			step("2", "Retire the node", journal.Changed, 25, 26),
			step("3", "Switch over", journal.Changed, 26, 30),
			step("4", "Smoke test", journal.Failed, 30, 35),
			step("3", "Switch over", journal.Undone, 35, 40),
			step("3.undo.1", "Switch back", journal.Changed, 35, 40),
		},
		Changes: []journal.Change{stop}, Reverted: []journal.Change{inverse(stop)},
		Actions: []journal.Action{
			{Step: "1.1", Kind: "job", What: "a Job of the image shop/migrate:7 in namespace shop", Object: job, Attempt: 1, State: journal.ActionBegun},
			{Step: "1.1", Kind: "job", What: "a Job of the image shop/migrate:7 in namespace shop", Object: job, Attempt: 2, State: journal.ActionSucceeded},
			{Step: "3", Kind: "exec", What: "the command switch new in statefulset shop/db", Attempt: 1, State: journal.ActionSucceeded},
			{Step: "3.undo.1", Kind: "exec", What: "the command switch old in statefulset shop/db", Attempt: 1, State: journal.ActionSucceeded},
			{Step: "4", Kind: "http", What: "GET /health of service shop/web", ReadOnly: true, Attempt: 1, State: journal.ActionFailed, Message: "it answered 503"},
		},
		StoppedAt: &journal.Barrier{Step: "2", Name: "Retire the node", Kind: journal.Loss},
		Remaining: []journal.Leftover{
			{Step: "2", Object: nodeRef("old-1"), Reason: "step 2 (Retire the node) cannot be undone", Remedy: "go back past it"},
			{Step: "1.1", Reason: "step 1.1 ran a Job", Remedy: "settle it by hand"},
		},
		Findings: []journal.Finding{{Kind: journal.Irreversible, Step: "2", Object: nodeRef("old-1"), Cause: "the step cannot be undone: its machine is not asked to join again"}},
	}
	r.Steps[3].Undo, r.Steps[6].Message = true, "it answered 503"
	r.Steps[7].Undo, r.Steps[7].UndoneBy, r.Steps[7].Rollback, r.Steps[8].Rollback = true, "3", true, true
	r.Plan = &journal.Plan{
		Barriers: []journal.Barrier{{Step: "1", Name: "Migrate with the consumer off", Kind: journal.Checkpoint}, *r.StoppedAt, {Step: "5", Name: "Drop the old tables", Kind: journal.NoReturn}},
		Findings: r.Findings, Rollback: &journal.RollbackForecast{Status: journal.Failed},
	}
	return r
}

func TestGoldenOfAProcedure(t *testing.T) {
	for file, f := range map[string]format{
		"txt": summaryIn(Style{Width: 100}), "md": asMarkdown, "html": asHTML, "log.txt": replayed(asLog),
		"live.txt": replayed(func(w io.Writer) Progress { return NewLive(w, Style{Width: 100}) }),
	} {
		t.Run(file, func(t *testing.T) {
			golden(t, "run-stopped."+file, lasting(strings.Replace(show(t, f, stoppedRun()), pageStyle, "/* page.css */\n", 1)))
		})
	}
}

// lasting returns what a terminal shows in the end.
func lasting(output string) string {
	frames := strings.Split(output, "\r\x1b[")
	shown := frames[0]
	for _, frame := range frames[1:] {
		up := 1
		_, _ = fmt.Sscanf(frame, "%d", &up) // one line has no count
		lines := strings.SplitAfter(shown, "\n")
		_, drawn, _ := strings.Cut(frame, "J")
		shown = strings.Join(lines[:len(lines)-1-up], "") + drawn
	}
	return shown
}

func TestALoopHidesNoLaterStepAndNoTrouble(t *testing.T) {
	r := &journal.Result{Runbook: "reboot", Outcome: journal.Succeeded, Rehearsal: true, Plan: &journal.Plan{}}
	for i := range 500 {
		key := fmt.Sprint("1.", i+1)
		r.Actions = append(r.Actions, journal.Action{Step: key, What: "reboot " + key, State: journal.ActionPlanned})
		r.Plan.Barriers = append(r.Plan.Barriers, journal.Barrier{Step: key, Kind: journal.NoReturn}, journal.Barrier{Step: key, Kind: journal.Checkpoint})
	}
	r.Actions[300].State = journal.ActionBegun
	r.Actions = append(r.Actions, journal.Action{Step: "2", What: "drop the tables", State: journal.ActionPlanned})
	r.Plan.Barriers = append(r.Plan.Barriers, journal.Barrier{Step: "2", Name: "Drop", Kind: journal.NoReturn})
	got := show(t, textIn(Style{}), r)
	for _, want := range []string{"step 2 (Drop)", "drop the tables", "outcome unknown: reboot 1.301", "and 498 more in step 1", "501 points of no return"} {
		if !strings.Contains(got, want) || strings.Count(got, "\n") > 100 {
			t.Fatalf("want %q in at most 100 lines, got\n%s", want, got)
		}
	}
}

func TestAPlanThatLosesSomethingPromisesNoRollback(t *testing.T) {
	r := cleanPlan()
	r.Findings = stoppedRun().Findings
	r.Plan.Findings = r.Findings
	if got := show(t, summaryIn(Style{}), r); !strings.Contains(got, "\nPoints of no return\n") || strings.Contains(got, "would work") {
		t.Errorf("got\n%s", got)
	}
}
