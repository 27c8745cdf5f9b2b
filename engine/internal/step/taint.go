package step

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/placement"
	"github.com/runbook/runbook/engine/internal/schedule"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/workload"
)

// Taint adds and removes taints.
type Taint struct {
	NodeTarget
	Add       []placement.Taint        `json:"add" doc:"The taints to add: k=v:Effect, k=:Effect or k:Effect."`
	Remove    []placement.TaintPattern `json:"remove" doc:"The taints to remove; the value and the effect may be left out, and a final - is allowed."`
	Overwrite bool                     `json:"overwrite" doc:"Replaces another value under the same key and effect, which is otherwise an error."`
	Evict     bool                     `json:"evict" doc:"Adds a NoExecute taint gently: fences the node, evicts what does not tolerate it within the budgets, taints, and lifts the fence."`
	Pacing
}

// Check demands something to do.
func (t *Taint) Check(given spec.Given) error {
	if given("add", "remove") == 0 {
		return errors.New("there is nothing to do; give add, remove or both")
	}
	return t.NodeTarget.Check(given)
}

// Validate refuses taints that contradict each other.
func (t *Taint) Validate() error {
	for i, taint := range t.Add {
		for _, other := range t.Add[:i] {
			if other.Key == taint.Key && other.Effect == taint.Effect && other != taint {
				return spec.Faultf("add", "%s and %s have the same key and effect, and a node can have only one of them; keep one", other, taint)
			}
		}
		if slices.ContainsFunc(t.Remove, func(p placement.TaintPattern) bool { return p.Matches(taint.Core()) }) {
			return spec.Faultf("remove", "%s is both added and removed; keep one, or give the value and effect of the one to remove", taint)
		}
	}
	return t.NodeTarget.Validate()
}

var (
	taintsPath = change.Keys("spec", "taints")
	fence      = placement.TaintPattern{Key: placement.Fence.Key}
)

// Run implements Action.
func (t *Taint) Run(ctx context.Context, r Runner) (Outputs, error) {
	var forceful []corev1.Taint
	for _, taint := range t.Add {
		if t.Evict && taint.Effect == corev1.TaintEffectNoExecute {
			forceful = append(forceful, taint.Core())
		}
	}
	return nil, t.eachBatch(ctx, r, t.Pacing, func(nodes []found) error {
		if forceful == nil {
			return r.Do(ctx, effect.Edits(t.edits(nodes, t.edit(t.Add, t.Remove))...))
		}
		return t.gently(ctx, r, nodes, forceful)
	})
}

func (t *Taint) gently(ctx context.Context, r Runner, nodes []found, forceful []corev1.Taint) (err error) {
	r.MayEvict(cluster.ByDrain)
	var lacking []found
	for _, node := range nodes {
		edited := node.DeepCopy()
		if err := t.edit(t.Add, t.Remove).Mutate(edited.Object); err != nil {
			return fmt.Errorf("%s: %w", node.ref, err) // before any pod has gone for nothing
		}
		if slices.ContainsFunc(forceful, func(taint corev1.Taint) bool { return !slices.Contains(cluster.Taints(node.Object.Object), taint) }) {
			lacking = append(lacking, node)
		}
	}
	lift, finish := t.edit(nil, []placement.TaintPattern{fence}), t.edit(t.Add, append(slices.Clip(t.Remove), fence))
	defer func() {
		if err == nil {
			return
		}
		// Under onFailure: warn there is no rollback to lift the fence.
		if stuck := r.Do(context.WithoutCancel(ctx), effect.Edits(t.edits(lacking, lift)...)); stuck != nil && !errors.Is(stuck, context.Cause(ctx)) {
			err = fmt.Errorf("%w\n%w: %w", err, ErrHalfDone, stuck)
		}
	}()
	if err := r.Do(ctx, effect.Edits(t.edits(lacking, t.edit([]placement.Taint{placement.Fence}, nil))...)); err != nil {
		return err
	}
	fenced, err := t.stillPicked(ctx, r, lacking)
	if err != nil {
		return err
	}
	if err := makeWay(ctx, r, sortedNames(fenced), forceful); err != nil {
		return err
	}
	return r.Do(ctx, effect.Edits(t.edits(nodes, finish)...))
}

// makeWay evicts the pods that the taints would delete, sooner or later. Those of
// DaemonSets go last, as the others may need them to shut down; one that would
// come back through the fence is left to the taint.
func makeWay(ctx context.Context, r Runner, nodes []string, taints []corev1.Taint) error {
	for _, daemons := range []bool{false, true} {
		_, err := clearNodes(ctx, r, nodes, func(pod *corev1.Pod) (bool, error) {
			doomed, _ := schedule.Eviction(pod, taints)
			returns := daemons && schedule.Tolerates(pod.Spec.Tolerations, placement.Fence.Core())
			return doomed && workload.Daemon(pod) == daemons && !returns, nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func taintPath(taint corev1.Taint) change.Path {
	return append(slices.Clip(taintsPath), change.Segment{Name: taint.Key + ":" + string(taint.Effect), Entry: true})
}

func (t *Taint) edit(add []placement.Taint, remove []placement.TaintPattern) effect.Edit {
	return effect.Edit{Mutate: func(node map[string]any) error {
		for _, taint := range cluster.Taints(node) {
			if slices.ContainsFunc(remove, func(p placement.TaintPattern) bool { return p.Matches(taint) }) {
				taintPath(taint).Set(node, nil)
				change.Prune(node, taintPath(taint), 1)
			}
		}
		for _, taint := range add {
			live, path := cluster.Taints(node), taintPath(taint.Core())
			i := slices.IndexFunc(live, func(other corev1.Taint) bool { return other.Key == taint.Key && other.Effect == taint.Effect })
			switch {
			case i >= 0 && live[i].Value == taint.Value:
				continue
			case i >= 0 && !t.Overwrite:
				return fmt.Errorf("it has the taint %s, not %s; set overwrite: true to replace it", live[i].ToString(), taint)
			}
			entry := map[string]any{"key": taint.Key, "effect": string(taint.Effect)}
			if taint.Value != "" {
				entry["value"] = taint.Value
			}
			path.Set(node, entry)
		}
		return nil
	}}
}
