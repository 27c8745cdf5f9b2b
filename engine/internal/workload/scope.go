package workload

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/placement"
	"github.com/runbook/runbook/engine/internal/schedule"
)

// A Scope holds the labels that a node needs for OpenShift to give it the pods of a
// namespace's DaemonSets. Elsewhere it is empty, and such pods stay Pending instead.
type Scope map[string]string

// ScopeOf returns the scope of a namespace with these annotations.
func ScopeOf(ctx context.Context, s cluster.Source, annotations map[string]string) (Scope, error) {
	if !placement.OnOpenShift(annotations) {
		return nil, nil
	}
	project, own := annotations[placement.OpenShiftSelector]
	if !own {
		configs, err := s.Objects(ctx, cluster.Query{Resource: cluster.Schedulers, Name: "cluster", Optional: true})
		if err != nil {
			return nil, err
		}
		for _, config := range configs {
			project, _, _ = unstructured.NestedString(config.Object, "spec", "defaultNodeSelector")
		}
	}
	var scope placement.Labels
	_ = scope.Parse(project + "," + annotations[placement.KubernetesSelector]) // admission refuses the pods of one that is broken
	return Scope(scope), nil
}

// DaemonOn is schedule.DaemonOn within the scope.
func (s Scope) DaemonOn(spec *corev1.PodSpec, node *corev1.Node) (shouldRun, mayStay bool) {
	if !labels.ValidatedSetSelector(s).Matches(labels.Set(node.Labels)) {
		return false, false
	}
	return schedule.DaemonOn(spec, node)
}

// scope returns that of the survey's namespace, as far as it may be read.
func (in *survey) scope() (scope Scope) {
	namespaces, err := in.source.Typed(in.ctx, cluster.Query{Resource: cluster.Namespaces, Name: in.namespace, Optional: true})
	for _, namespace := range namespaces {
		scope, err = ScopeOf(in.ctx, in.source, namespace.GetAnnotations())
	}
	if !cluster.Unreadable(err) {
		in.err = cmp.Or(in.err, err)
	}
	return scope
}
