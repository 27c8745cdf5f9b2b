package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/rehearsal"
	"github.com/runbook/runbook/engine/internal/release"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/step"
)

// A watcher follows the steps of a rehearsal, and tells what they did show from
// what they could not. In a real run it is nil, and everything is as it seems.
type watcher struct {
	copy  *rehearsal.Cluster
	needs *needs
	// tasks holds the steps by key, and unverified why some of them are.
	tasks      map[string]*spec.Task
	unverified map[string]string
	// mayFree holds the step that would evict a workload's pods to end a deadlock.
	mayFree  map[cluster.Key]string
	charts   map[string]*release.Chart
	warnings []string
	usesRun  bool
	// playing is the step that is being played.
	playing spec.Task
	// forbidden is set if a step could not even read.
	forbidden bool
}

func newWatcher(copy *rehearsal.Cluster) *watcher {
	return &watcher{
		copy: copy, needs: &needs{access: map[cluster.Access]bool{}, taints: map[corev1.Taint]bool{}},
		tasks: map[string]*spec.Task{}, unverified: map[string]string{}, mayFree: map[cluster.Key]string{}, charts: map[string]*release.Chart{},
	}
}

func (w *watcher) begin(task *spec.Task) {
	if w == nil {
		return
	}
	w.playing = *task
	if w.copy.Begin(task.Key); w.tasks[task.Key] == nil {
		w.tasks[task.Key] = &spec.Task{Allow: task.Allow, Deny: task.Deny}
	}
}

// readNodeOf notes that an expression has read where a pod is. Verify is the one
// kind that asks of every node that the pod may be on.
func (w *watcher) readNodeOf(pod types.UID) {
	if w.playing.Kind != "verify" {
		w.copy.DoubtNode(pod)
	}
}

// end returns why the step's result, good or bad, cannot be trusted; or "".
func (w *watcher) end(ctx context.Context, task *spec.Task, err error) string {
	if w == nil {
		return ""
	}
	doubt := w.doubt(task, w.copy.End(ctx), err)
	w.playing = spec.Task{}
	if doubt != "" {
		w.unverified[task.Key] = doubt
	}
	return doubt
}

func (w *watcher) doubt(task *spec.Task, doubts rehearsal.Doubts, err error) string {
	for _, key := range task.Needs {
		if w.unverified[key] != "" {
			return fmt.Sprintf("it depends on step %s, which is unverified", key)
		}
	}
	stuck, notServed := (*cluster.StuckError)(nil), (*cluster.NotServedError)(nil)
	switch {
	case errors.As(err, &stuck) && stuck.Certain:
		return ""
	case stuck != nil:
		return strings.Replace(err.Error(), stuck.Error(), "only the run can show whether this comes about", 1)
	case errors.Is(err, cluster.ErrUnknowable):
		return err.Error()
	case cluster.LacksPermission(err):
		w.forbidden = true
		return err.Error()
	case err == nil && (task.Role == spec.Checks || task.Kind == ""):
		return doubts.Present
	case errors.Is(err, step.ErrUnmet), errors.As(err, &notServed):
		if why := cmp.Or(doubts.Present, doubts.Absent); why != "" {
			return fmt.Sprintf("%v\nThat may change, since %s", err, why)
		}
	}
	return ""
}

// judge says of each finding whether it blocks.
func (w *watcher) judge(findings []journal.Finding, allowed []string) {
	for i, f := range findings {
		task, kind := cmp.Or(w.tasks[f.Step], &spec.Task{}), string(f.Kind)
		blocking := f.Kind.Blocks() || slices.Contains(task.Deny, kind)
		findings[i].Allowed = blocking && (slices.Contains(allowed, kind) || slices.Contains(task.Allow, kind))
		findings[i].Blocks = blocking && !findings[i].Allowed
	}
}
