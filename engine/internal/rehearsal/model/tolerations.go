package model

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/placement"
	"github.com/runbook/runbook/engine/internal/schedule"
)

// namespaceTolerations gives a pod the tolerations of its namespace, and holds it
// to that namespace's whitelist, as PodTolerationRestriction does.
func namespaceTolerations() Model { return Model{Admit: (&tolerationPlugin{}).admit} }

type tolerationPlugin struct {
	// on says whether the server has the plugin; nil until asked.
	on *bool
}

func (p *tolerationPlugin) admit(ctx context.Context, w *World, pod *corev1.Pod) error {
	annotations := w.namespaceAnnotations(ctx, pod.Namespace)
	if annotations[placement.DefaultTolerations]+annotations[placement.TolerationsWhitelist] == "" {
		return nil
	}
	if p.on == nil {
		p.on = new(restrictsTolerations(ctx, w, pod.Namespace))
	}
	if !*p.on {
		return nil
	}
	defaults, err := placement.TolerationsIn(annotations, placement.DefaultTolerations)
	if err != nil {
		return fmt.Errorf("namespace %s: %w", pod.Namespace, err)
	}
	for _, t := range defaults {
		pod.Spec.Tolerations = append(slices.Clip(pod.Spec.Tolerations), corev1.Toleration(t))
	}
	allowed, err := placement.TolerationsIn(annotations, placement.TolerationsWhitelist)
	if err != nil || len(allowed) == 0 {
		return err
	}
	for _, t := range pod.Spec.Tolerations {
		covers := func(a placement.Toleration) bool {
			narrower := t.Operator != corev1.TolerationOpExists || a.Operator == corev1.TolerationOpExists
			return narrower && schedule.Tolerates([]corev1.Toleration{corev1.Toleration(a)}, corev1.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect})
		}
		if !slices.ContainsFunc(allowed, covers) {
			return fmt.Errorf("its toleration of %q is not in the annotation %s of namespace %s", t.Key, placement.TolerationsWhitelist, pod.Namespace)
		}
	}
	return nil
}

// restrictsTolerations asks the server. The plugin gives itself away by having
// every pod with requests tolerate memory pressure.
func restrictsTolerations(ctx context.Context, w *World, namespace string) bool {
	if w.server != nil {
		for _, namespace := range []string{namespace, metav1.NamespaceDefault} {
			if pod, err := w.server.Admit(ctx, cluster.Probe(namespace)); err == nil {
				return slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.Key == corev1.TaintNodeMemoryPressure })
			}
		}
	}
	w.Report.Assume("The PodTolerationRestriction admission plugin is on.")
	return true
}

// defaultTolerations lets every pod stay five minutes on a node that is down, as
// DefaultTolerationSeconds does.
func defaultTolerations() Model {
	return Model{Admit: func(_ context.Context, _ *World, pod *corev1.Pod) error {
		for _, key := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
			if !schedule.Tolerates(pod.Spec.Tolerations, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoExecute}) {
				pod.Spec.Tolerations = append(slices.Clip(pod.Spec.Tolerations), corev1.Toleration{
					Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(300)),
				})
			}
		}
		return nil
	}}
}
