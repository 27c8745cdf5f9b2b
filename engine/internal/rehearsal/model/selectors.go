package model

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/placement"
)

var schedulers = cluster.Resource{Group: "config.openshift.io", Plural: "schedulers"}

// namespaceSelectors gives a pod the node selector of its namespace, or else the
// cluster's, as PodNodeSelector and OpenShift do.
func namespaceSelectors() Model {
	return Model{Reads: []cluster.Resource{schedulers}, Admit: (&selectorPlugin{}).admit}
}

type selectorPlugin struct {
	// clusterSelector is OpenShift's default node selector; nil until read.
	clusterSelector *placement.Labels
}

func (p *selectorPlugin) admit(ctx context.Context, w *World, pod *corev1.Pod) error {
	annotations := w.namespaceAnnotations(ctx, pod.Namespace)
	key := placement.SelectorAnnotation(annotations)
	text, own := annotations[key]
	var selector placement.Labels
	if err := selector.Parse(text); err != nil {
		return fmt.Errorf("the annotation %s of namespace %s is not a node selector: %w", key, pod.Namespace, err)
	}
	if _, hasOpenShift := annotations[placement.OpenShiftSelector]; !hasOpenShift && !own {
		selector, key = p.defaultSelector(ctx, w), "the cluster's default"
	} else if key == placement.KubernetesSelector && len(selector) > 0 {
		w.Report.Assume("The PodNodeSelector admission plugin is on.")
	}
	if len(selector) == 0 {
		return nil
	}
	for _, label := range slices.Sorted(maps.Keys(selector)) {
		if value, has := pod.Spec.NodeSelector[label]; has && value != selector[label] {
			return fmt.Errorf("its nodeSelector %s=%s conflicts with %s=%s in the node selector of namespace %s (%s)", label, value, label, selector[label], pod.Namespace, key)
		}
	}
	pod.Spec.NodeSelector = maps.Collect(maps.All(pod.Spec.NodeSelector))
	maps.Copy(pod.Spec.NodeSelector, selector)
	return nil
}

func (p *selectorPlugin) defaultSelector(ctx context.Context, w *World) placement.Labels {
	if p.clusterSelector == nil {
		p.clusterSelector = &placement.Labels{}
		for _, scheduler := range w.custom(ctx, schedulers, "OpenShift's default node selector") {
			if scheduler.GetName() == "cluster" {
				text, _ := change.Keys("spec", "defaultNodeSelector").Get(scheduler.Object).(string)
				_ = p.clusterSelector.Parse(text) // OpenShift has checked it
			}
		}
	}
	return *p.clusterSelector
}
