package verdicts

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/runbook/runbook/test/backend"
	"github.com/runbook/runbook/test/drive"
)

// runsAside holds the kinds of step that no rehearsal carries out.
var runsAside = []string{"job", "exec", "http", "metric"}

func isAside(step drive.Step) bool { return slices.Contains(runsAside, step.Kind) }

// promises reports whether a plan has checked all but the steps that no rehearsal carries out.
func promises(plan *drive.Result) bool {
	aside := slices.DeleteFunc(slices.Clone(plan.Steps), func(step drive.Step) bool { return step.Status != "unverified" || !isAside(step) })
	return plan.Plan.Unverified <= len(aside)
}

// failedAtAPod reports whether a run's first failure was a Job or a command, of which no plan
// says that it will find a node or a Ready pod.
func failedAtAPod(run *drive.Result) bool {
	i := slices.IndexFunc(run.Steps, func(step drive.Step) bool { return step.Status == "failed" })
	return i >= 0 && (run.Steps[i].Kind == "job" || run.Steps[i].Kind == "exec")
}

// judgeDeeds holds a result against the stand-in's count, where those deeds are to stand done.
func (tr *trial) judgeDeeds(result *drive.Result, want []string) []string {
	faults, calls := tr.judgeCalls(result), tr.backend.Calls()
	if standing := backend.Standing(calls); !slices.Equal(standing, want) {
		faults = append(faults, fmt.Sprintf("%v stand done, and %v should: %v", standing, want, calls))
	}
	return faults
}

// judgeCalls returns what is untrue however a run has ended.
func (tr *trial) judgeCalls(result *drive.Result) []string {
	return append(tr.backend.Judge(result.Actions), backend.Unsheltered(tr.backend.Calls(), silence, tr.runbook.sheltered...)...)
}

func (b *barrier) key() string { return strconv.Itoa(b.step) }

// unannounced says so if a plan that would succeed lacks the barrier.
func (b *barrier) unannounced(plan *drive.Result) []string {
	if b == nil || slices.Contains(plan.Plan.Barriers, drive.Barrier{Step: b.key(), Kind: b.kind}) {
		return nil
	}
	return []string{fmt.Sprintf("the plan does not say that step %d is a barrier (%s)", b.step, b.kind)}
}

// passedIn reports whether the barrier's step has succeeded in a run.
func (b *barrier) passedIn(run *drive.Result) bool {
	return b != nil && slices.ContainsFunc(run.Steps, func(step drive.Step) bool {
		return step.Key == b.key() && !step.Undo && step.Status == "changed"
	})
}

// stopped reports whether a result says that it has undone all that came after the barrier.
func (b *barrier) stopped(result *drive.Result) bool {
	return b.passedIn(result) && result.StoppedAt != nil && result.StoppedAt.Step == b.key() && result.Remaining[0].Step == b.key()
}

// judgeStop returns the ways in which "rolled back as far as the barrier" is untrue. That says
// nothing of health, since the steps that stay may be what harms it.
func (tr *trial) judgeStop(result *drive.Result, seen aftermath) []string {
	b := tr.runbook.barrier
	faults := seen.before.facts.after(b.asked...).after(seen.others...).unmet(seen.atRest.facts)
	return append(faults, tr.judgeDeeds(result, b.deeds)...)
}

// failAnAction has one of the lasting deeds fail, once it has done its work.
func failAnAction(tr *trial) {
	failing := backend.Do + oneOf(tr.dice, tr.runbook.deeds...)
	tr.note("%s fails", failing)
	tr.backend.OnCall(func(call string) bool { return call != failing })
}

// raiseAlarm does so within an action, and so before the guard's last look.
func raiseAlarm(tr *trial) {
	tr.backend.OnCall(func(call string) bool {
		if strings.HasPrefix(call, backend.Do) {
			tr.backend.Alarm()
		}
		return true
	})
}
