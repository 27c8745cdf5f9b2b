package model

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/rehearsal/store"
)

// runtimeClasses gives a pod the placement and the overhead of its RuntimeClass.
func runtimeClasses() Model {
	return Model{Reads: []cluster.Resource{cluster.Runtimes}, Admit: admitRuntime}
}

func admitRuntime(ctx context.Context, w *World, pod *corev1.Pod) error {
	name := ptr.Deref(pod.Spec.RuntimeClassName, "")
	if name == "" {
		return nil
	}
	if !w.load(ctx, cluster.Runtimes, "", "RuntimeClasses") {
		w.Scheduler.giveUpOn(ctx, w.groups.of(ctx, pod), "its RuntimeClass may add to its placement")
		return nil
	}
	class := store.Get[*nodev1.RuntimeClass](w.Store, cluster.Runtimes, "", name)
	if class == nil {
		return fmt.Errorf("its RuntimeClass %s does not exist", name)
	}
	scheduling := ptr.Deref(class.Scheduling, nodev1.Scheduling{})
	if labels.Conflicts(scheduling.NodeSelector, pod.Spec.NodeSelector) {
		return fmt.Errorf("its nodeSelector conflicts with %s in its RuntimeClass %s", labels.Set(scheduling.NodeSelector), name)
	}
	pod.Spec.NodeSelector = labels.Merge(pod.Spec.NodeSelector, scheduling.NodeSelector)
	pod.Spec.Tolerations = slices.Concat(pod.Spec.Tolerations, scheduling.Tolerations)
	pod.Spec.Overhead = ptr.Deref(class.Overhead, nodev1.Overhead{}).PodFixed
	return nil
}
