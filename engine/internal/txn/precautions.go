package txn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
	"github.com/runbook/runbook/engine/internal/schedule"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/step"
	"github.com/runbook/runbook/engine/internal/text"
	"github.com/runbook/runbook/engine/internal/workload"
)

// groupsAround returns the groups with temporary measures that a step is undone in, outermost first.
func (u *undo) groupsAround(entry *ledger.Entry) []string {
	return slices.DeleteFunc(entry.Groups(), func(group string) bool {
		replaced := entry.UndoneBy != "" && group != entry.UndoneBy && ledger.Scope(entry.UndoneBy).Holds(group)
		return replaced || !u.scope.Holds(group) || !u.hasMeasures(group)
	})
}

func (u *undo) hasMeasures(group string) bool {
	_, kept := u.txn.script.blocks[ledger.MeasuresOf(group)]
	return kept || u.txn.Ledger.Lifted(group)
}

// precautions names all that is taken around the undo of a step.
func (u *undo) precautions(entry *ledger.Entry) []string {
	names := u.groupsAround(entry)
	for _, v := range u.vacancies {
		if v.Covers(entry.Key) {
			names = append(names, v.Drain.Key+" to "+v.Until)
		}
	}
	return names
}

// shelter takes the precautions under which a step was carried out, as far as they have been
// lifted. If one cannot be taken, the undo stops.
func (u *undo) shelter(ctx context.Context, entry *ledger.Entry) error {
	if entry.Rollback {
		return nil
	}
	for i, v := range u.vacancies {
		if !v.Covers(entry.Key) {
			continue
		}
		if err := u.take(ctx, v.Drain.Key, entry, func() error { return u.vacate(v, i) }); err != nil {
			return err
		}
	}
	for _, group := range u.groupsAround(entry) {
		if err := u.finishLifting(ctx, group); err != nil {
			return err
		}
		if err := u.take(ctx, group, entry, func() error { return u.retake(group) }); err != nil {
			return err
		}
	}
	return nil
}

// take has the measures of a group taken, and lifted when the undo comes to them. If that
// fails they are lifted at once, since nothing has been done under them.
func (u *undo) take(ctx context.Context, group string, entry *ledger.Entry, measures func() error) error {
	records := len(u.txn.journal.Whole())
	err := measures()
	if u.pass.halts(err) || err == nil && len(u.txn.journal.Whole()) == records {
		return err
	}
	scope := ledger.MeasuresOf(group)
	if err == nil {
		u.enqueue(slices.DeleteFunc(u.txn.Ledger.StepsIn(scope), func(e *ledger.Entry) bool { return journal.KeyHas(e.Key, journal.UndoPart) })...)
		return nil
	}
	u.halt(entry.Key, "step %s (%s) is not undone without its precautions, and %v", entry.Key, entry.Name, err)
	if halted := u.liftNow(ctx, scope); halted != nil {
		return halted
	}
	return err
}

// liftNow undoes measures out of turn. It fails only if the whole pass must end.
func (u *undo) liftNow(ctx context.Context, scope ledger.Scope) error {
	inner := u.txn.newUndo(ctx, scope)
	inner.reckon()
	err := inner.sweep(ctx)
	maps.Copy(u.tried, inner.tried)
	u.stop = cmp.Or(u.stop, inner.stop)
	return err
}

// finishLifting ends an undo of a group's measure that broke off. Until then the measure is in
// no known state, and taking it again would lose the outputs that its undo needs.
func (u *undo) finishLifting(ctx context.Context, group string) error {
	scope := ledger.MeasuresOf(group)
	pending := func(e *ledger.Entry) bool { return e.UndoneBy != "" && e.UndoBegun && !e.Undone }
	if !slices.ContainsFunc(u.txn.Ledger.StepsIn(scope), pending) {
		return nil
	}
	if err := u.liftNow(ctx, scope); err != nil || u.stop == nil {
		return err
	}
	return errors.New(u.stop.Reason)
}

func (u *undo) retake(group string) error {
	block, kept := u.txn.script.blocks[ledger.MeasuresOf(group)]
	if !kept {
		return fmt.Errorf("the measures of step %s could not be read from the runbook in the journal", group)
	}
	return u.walkBlock(block)
}

// vacate cordons and drains nodes again, as measures of the drain's own step.
func (u *undo) vacate(v ledger.Vacancy, index int) error {
	drain, kept := u.txn.script.drains[v.Drain.Key]
	if !kept {
		return fmt.Errorf("the drain of step %s could not be read from the runbook in the journal", v.Drain.Key)
	}
	scope, nodes := ledger.MeasuresOf(v.Drain.Key), text.Fold(v.Nodes, ", ")
	w := u.newWalk(drain.Timeout)
	_, err := w.visit(&spec.Task{
		Key: scope.Key(strconv.Itoa(2*index + 1)), Name: "Cordon " + nodes + " again", Kind: "cordon", Role: spec.Updates, Action: step.CordonOf(v.Nodes),
	})
	if err != nil {
		return err
	}
	_, err = w.visit(&spec.Task{
		Key: scope.Key(strconv.Itoa(2*index + 2)), Name: "Drain " + nodes + " again", Kind: drain.Kind, Allow: drain.Allow, Deny: drain.Deny,
		Action: drain.Action.(*step.Drain).Again(v.Nodes),
	})
	return err
}

// mustStay stops the undo at a measure whose group's steps are neither finished nor undone. If the
// undo has taken the measure, and could then change nothing, they are still finished.
func (u *undo) mustStay(ctx context.Context, measure *ledger.Entry) bool {
	group := measure.MeasureOf()
	if group == "" {
		return false
	}
	steps := slices.DeleteFunc(slices.Clone(u.entries), func(e *ledger.Entry) bool {
		return !ledger.Scope(group).Holds(e.Key) || !slices.Contains(u.groupsAround(e), group)
	})
	begun := slices.ContainsFunc(steps, func(e *ledger.Entry) bool { return e.Undone || len(u.undoneBefore(e)) > 0 })
	if measure.Rollback && !begun {
		return false
	}
	for _, entry := range steps {
		if !u.isStuck(ctx, entry) {
			continue
		}
		err := u.tried[entry]
		u.halt(group, "step %s (%s) could not be undone, and the temporary measures around it stay: %v", entry.Key, entry.Name, err)
		return true
	}
	return false
}

// isStuck reports whether a step's undo has failed for more than that somebody else has changed a field.
func (u *undo) isStuck(ctx context.Context, entry *ledger.Entry) bool {
	err := u.tried[entry]
	if _, is := errors.AsType[unfollowed](err); is {
		// An earlier step may have been what kept its workloads back.
		return !u.txn.holdsNow(ctx, u.restored(entry.Baselines, nil).condition())
	}
	return err != nil && slices.ContainsFunc(u.owed(entry), u.shared.Blocked)
}

// gently undoes a step. If that puts a NoExecute taint back, it first evicts the pods that have
// come since within their budgets, which the taint would not.
func (u *undo) gently(ctx context.Context, entry *ledger.Entry) error {
	clearance, needed := u.clearance(ctx, entry)
	if !needed {
		return u.step(ctx, entry)
	}
	scope := ledger.MeasuresOf(entry.Key)
	task := &spec.Task{Key: scope.Key("1"), Name: "Make way for the taint on " + text.Fold(clearance.Nodes, ", "), Kind: "drain", Action: clearance}
	_, err := u.newWalk(text.ParseDuration(entry.Timeout)).carryOut(task, itsAction)
	if err == nil {
		err = u.step(ctx, entry)
	} else {
		for _, c := range u.owed(entry) {
			u.shared.Leave(c.Object, nil, "it was left, because the taint would delete pods that could not be evicted: "+err.Error())
		}
	}
	if u.pass.halts(err) {
		return err
	}
	if halted := u.liftNow(ctx, scope); halted != nil {
		return halted
	}
	return err
}

// clearance returns what makes way for the taints that a step has removed, if any pod is in it.
func (u *undo) clearance(ctx context.Context, entry *ledger.Entry) (_ step.Clearance, needed bool) {
	taints := map[string][]corev1.Taint{}
	for _, c := range u.owed(entry) {
		for _, f := range c.Fields {
			if c.Op != journal.Update || !ledger.IsTaint(c.Object, f) || f.Before == nil {
				continue
			}
			taint := cluster.Taints(map[string]any{"spec": map[string]any{"taints": []any{f.Before}}})[0]
			if taint.Effect == corev1.TaintEffectNoExecute {
				taints[c.Object.Name] = append(taints[c.Object.Name], taint)
			}
		}
	}
	if len(taints) == 0 {
		return step.Clearance{}, false
	}
	u.txn.Needs.Recovery(cluster.Ref{})
	// An older pod was Pending before the step, and a DaemonSet had none there.
	leaves := func(pod *corev1.Pod) bool {
		doomed, _ := schedule.Eviction(pod, taints[pod.Spec.NodeName])
		return doomed && pod.CreationTimestamp.After(entry.StartedAt) && !workload.Daemon(pod) && !workload.Finished(pod)
	}
	nodes := slices.Sorted(maps.Keys(taints))
	pods, _ := cluster.List[*corev1.Pod](ctx, u.txn.world, cluster.Query{Resource: cluster.Pods, Nodes: nodes}) // the undo itself reads them again
	return step.Clearance{Nodes: nodes, Leaves: leaves}, slices.ContainsFunc(pods, leaves)
}
