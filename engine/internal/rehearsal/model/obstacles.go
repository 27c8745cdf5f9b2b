package model

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/engine/internal/journal"
)

// An Obstacle keeps a controller from getting its next pod to run.
type Obstacle struct {
	Kind journal.FindingKind
	// Cause is said of the workload.
	Cause, Remedy string
}

// refusal is the obstacle of a pod that the API server does not store.
func refusal(why, remedy string) *Obstacle {
	return &Obstacle{Kind: journal.Pending, Cause: "its new pods would be refused at admission: " + why, Remedy: remedy}
}

// Vet says what keeps an admitted pod from running, or nil.
func (w *World) Vet(ctx context.Context, pod *corev1.Pod) *Obstacle {
	for _, m := range w.models {
		if m.Vet == nil {
			continue
		}
		if obstacle := m.Vet(ctx, w, pod); obstacle != nil {
			return obstacle
		}
	}
	return nil
}

// clear takes a controller's new pod through Admit and Vet.
func (w *World) clear(ctx context.Context, pod *corev1.Pod) *Obstacle {
	if err := w.Admit(ctx, pod); err != nil {
		return refusal(err.Error(), "make its placement agree with its namespace's")
	}
	return w.Vet(ctx, pod)
}

// retryObstructed has controllers try again if their obstacle may have gone: with another
// group's pod, or with an edit of anything but a workload.
func retryObstructed(ctx context.Context, w *World, changed Changes) {
	for _, g := range inOrder(w.groups.obstructed) {
		mayHelp := func(c Change) bool {
			if pod, ended := c.Was.(*corev1.Pod); ended {
				return pod.Namespace == g.ref.Namespace && w.groups.of(ctx, pod) != g
			}
			return c.isWrite() && !c.Ref.IsWorkload()
		}
		if slices.ContainsFunc(changed, mayHelp) {
			w.log = append(w.log, Change{Ref: g.ref})
		}
	}
}
