package plan

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/txn"
)

// A replay is all that it takes to rehearse a run again, up to a failure.
type replay struct {
	opening *journal.Journal
	inv     *spec.Invocation
	scout   *scout
}

// forecastRollbacks rehearses the rollback that a person may ask for after the run, and those
// that a failure would start. Where the first only inverts each write, it passes through all the others.
func (p *performance) forecastRollbacks(ctx context.Context, plan *journal.Plan, again replay) {
	whole := p.rollBack(ctx, askedFor)
	plan.Rollback = whole.forecast()
	found := whole.Lapses
	last := ""
	for _, turn := range again.scout.turns {
		last = turn.key
		isWhole := turn.progress == p.txn.Ledger.Progress && plan.Barriers == nil
		if !isWhole && (!whole.Replay || len(plan.Evictions) > 0) {
			found = append(found, p.failAt(ctx, again, turn.key).findings(turn.key, "if step "+turn.key+" fails, the rollback")...)
		}
	}
	found = append(found, whole.findings(last, "a rollback of the whole run")...)
	plan.Findings = append(plan.Findings, p.world.judged(firstOfEach(found))...)
}

// A cause is why a rollback begins.
type cause int

const (
	afterFailure cause = iota
	askedFor
)

// An unwinding is a rollback that has been rehearsed.
type unwinding struct {
	txn.Remains
	err error
	// unverified says, by step, why its undoing cannot be known.
	unverified map[string]string
	harms      []journal.Finding
	hopes      []journal.Step
}

// rollBack goes on to undo the rehearsed run, off the record.
func (p *performance) rollBack(ctx context.Context, why cause) unwinding {
	afterwards := *p.world
	afterwards.earlier, afterwards.unverified, afterwards.targets = p.world.unverified, map[string]string{}, newTargets()
	afterwards.hopes = nil
	back := p.txn.Fork(ctx, &afterwards)
	back.Ledger.Requested = why == askedFor
	remains, err := back.RollBack(ctx, "rehearsal")
	p.txn.Needs.Add(back.Needs)
	harms := slices.DeleteFunc(afterwards.Forecast(ctx).Findings, func(f journal.Finding) bool { return !f.Kind.Blocks() })
	return unwinding{Remains: remains, err: err, unverified: afterwards.unverified, harms: harms, hopes: afterwards.hopes}
}

// failAt rehearses the run on a new copy, has a step fail once it has done its work, and rolls back.
func (p *performance) failAt(ctx context.Context, again replay, key string) unwinding {
	q := p.stage.begin(ctx, again.opening.Fork())
	_, _ = q.txn.Forward(ctx, again.inv, saboteur{key: key}) // which is meant to fail
	q.world.Forecast(ctx)                                    // the way forward has had its say
	u := q.rollBack(ctx, afterFailure)
	p.txn.Needs.Add(q.txn.Needs)
	return u
}

// A saboteur is the txn.Guard that fails one step.
type saboteur struct {
	txn.Lenient
	key string
}

func (s saboteur) Review(task *spec.Task) error {
	if task.Key == s.key {
		return errors.New("it is rehearsed as failing")
	}
	return nil
}

func (u unwinding) forecast() *journal.RollbackForecast {
	forecast := &journal.RollbackForecast{Status: journal.Passed}
	note := func(format string, args ...any) {
		forecast.Notes = append(forecast.Notes, fmt.Sprintf(format, args...))
	}
	for _, key := range slices.SortedFunc(maps.Keys(u.unverified), journal.CompareKeys) {
		forecast.Status = journal.Unverified
		note("%s: %s", undoing(key), u.unverified[key])
	}
	if u.err != nil {
		forecast.Status = journal.Unverified
		note("%v", u.err)
	}
	for _, f := range u.harms {
		note("%s: %s: %s", undoing(f.Step), f.Object, f.Cause)
	}
	for _, left := range slices.Concat(u.Left, u.Kept[:min(1, len(u.Kept))]) {
		forecast.Status = journal.Failed
		note("%s", left)
	}
	return forecast
}

// undoing names the part of a rollback that has that key.
func undoing(key string) string {
	if txn.IsRecovery(key) {
		return "the rollback's last wait"
	}
	return "undoing step " + key
}

// findings has one if the rollback would leave what it should put back. To stop at a barrier is no fault.
func (u unwinding) findings(step, subject string) []journal.Finding {
	var first journal.Leftover
	switch {
	case len(u.Left) > 0:
		first = u.Left[0]
	case len(u.hopes) > 0:
		first.Reason = unlessAnActionHelps(u.hopes[0])
	default:
		return nil
	}
	return []journal.Finding{{
		Kind: journal.Rollback, Step: step, Object: first.Object, Cause: subject + " would not be complete: " + first.Reason,
		Remedy: "give the step that makes this change an undo that works, or mark it irreversible: true",
	}}
}

// firstOfEach keeps one finding for each reason, and for each of the runbook's own steps the first
// that has a remedy, since a loop repeats them.
func firstOfEach(found []journal.Finding) []journal.Finding {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(found), func(f journal.Finding) bool {
		top, _, _ := strings.Cut(f.Step, ".")
		_, reason, incomplete := strings.Cut(f.Cause, "would not be complete: ")
		same := top + withoutDigits(f.Cause)
		if incomplete {
			same = f.Object.String() + withoutDigits(reason)
		}
		repeated := seen[same]
		seen[same] = true
		return repeated
	})
}

func withoutDigits(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return '0' <= r && r <= '9' }), "")
}

// failedSteps says which of the records' steps have failed, and why.
func failedSteps(records []journal.Record) (failed []string) {
	for _, record := range records {
		if s := record.Step; record.Type == journal.StepEnded && s.Status == journal.Failed {
			failed = append(failed, fmt.Sprintf("%s (%s) would fail: %s", undoing(s.Key), s.Name, s.Message))
		}
	}
	return failed
}
