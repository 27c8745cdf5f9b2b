package lab

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// A Component is one part of OpenShift's infrastructure.
type Component struct {
	// Namespace is that of its pods.
	Namespace string

	// realCRDs have a counterpart under [EnvCRDs], and ownCRDs none.
	realCRDs, ownCRDs []definition
	// source is what its operator reads, and objects what it is installed with.
	source  *definition
	objects string
	// statuses are given to those objects.
	statuses        map[objectKey]tree
	clusterOperator string
	operands        func(snapshot) ([]operand, error)
}

type clusterOperatorStatus struct {
	Conditions []struct {
		Type               string      `json:"type"`
		Status             string      `json:"status"`
		LastTransitionTime metav1.Time `json:"lastTransitionTime"`
	} `json:"conditions,omitempty"`
}

var clusterOperators = definition{
	group: "config.openshift.io", kind: "ClusterOperator", plural: "clusteroperators", clusterScoped: true,
	file:     "0000_00_cluster-version-operator_01_clusteroperators.crd.yaml",
	versions: []version{{name: "v1", spec: reflect.TypeFor[struct{}](), status: reflect.TypeFor[clusterOperatorStatus]()}},
}

// DNS is the DaemonSet dns-default, which tolerates only the master taint.
var DNS = Component{Namespace: "openshift-dns", clusterOperator: "dns", objects: `
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: dns-default, namespace: openshift-dns}
spec:
  selector: {matchLabels: {app: dns-default}}
  template:
    metadata: {labels: {app: dns-default}}
    spec:
      containers: [{name: dns, image: coredns}]
      tolerations: [{key: node-role.kubernetes.io/master, operator: Exists}]
`}

// Infrastructure is [Lab.StartInfrastructure] for a test.
func (l *Lab) Infrastructure(t testing.TB, components ...Component) *Operator {
	t.Helper()
	operator, err := l.StartInfrastructure(t.Context(), components...)
	must(t, err)
	return operator
}

// StartInfrastructure installs the components, each with a healthy ClusterOperator, and returns
// when their pods are Ready. One [Operator] stands in for all of theirs. A cluster without nodes
// first gets [OpenShiftNodes], with the pods on the workers.
func (l *Lab) StartInfrastructure(ctx context.Context, components ...Component) (*Operator, error) {
	if err := l.installCRDs(ctx, "openshift", clusterOperators); err != nil {
		return nil, err
	}
	var sources []definition
	for _, c := range components {
		if err := l.install(ctx, c); err != nil {
			return nil, fmt.Errorf("installing %s: %w", c.Namespace, err)
		}
		sources = append(sources, c.ownCRDs...)
		if c.source != nil {
			sources = append(sources, *c.source)
		}
	}
	operator, err := l.newOperator("cluster-operators", sources...)
	if err != nil {
		return nil, err
	}
	keeper := &operandKeeper{Operator: operator, written: map[objectKey]string{}}
	components = slices.DeleteFunc(slices.Clone(components), func(c Component) bool { return c.operands == nil })
	if err := operator.start(func(ctx context.Context, found snapshot) error { return keeper.reconcile(ctx, components, found) }); err != nil {
		return nil, err
	}
	return operator, l.settleOnWorkers(ctx, operator, metav1.NamespaceAll)
}

func (l *Lab) install(ctx context.Context, c Component) error {
	if err := errors.Join(l.installCRDs(ctx, "openshift", c.realCRDs...), l.installCRDs(ctx, "", c.ownCRDs...)); err != nil {
		return err
	}
	if err := errors.Join(l.own.ensureNamespace(ctx, c.Namespace), l.ApplyYAML(ctx, c.objects)); err != nil {
		return err
	}
	for key, status := range c.statuses {
		if err := l.setStatus(ctx, key, status); err != nil {
			return err
		}
	}
	if c.clusterOperator == "" {
		return nil
	}
	return l.reportOn(ctx, c.clusterOperator, "Available")
}

// SetClusterOperator makes exactly these of a ClusterOperator's conditions true: Available,
// Progressing or Degraded. Nothing else changes them, so they say nothing about the pods.
func (l *Lab) SetClusterOperator(t testing.TB, name string, conditions ...string) {
	t.Helper()
	must(t, l.reportOn(t.Context(), name, conditions...))
}

func (l *Lab) reportOn(ctx context.Context, name string, holding ...string) error {
	if err := l.ApplyYAML(ctx, fmt.Sprintf(`{apiVersion: config.openshift.io/v1, kind: ClusterOperator, metadata: {name: %s}, spec: {}}`, name)); err != nil {
		return err
	}
	var conditions []tree
	for _, kind := range []string{"Available", "Progressing", "Degraded"} {
		status := metav1.ConditionFalse
		if slices.Contains(holding, kind) {
			status = metav1.ConditionTrue
		}
		conditions = append(conditions, tree{"type": kind, "status": status, "lastTransitionTime": metav1.Now()})
	}
	return l.setStatus(ctx, objectKey{resource: clusterOperators.resource(), name: name}, tree{"conditions": conditions})
}

func (l *Lab) setStatus(ctx context.Context, key objectKey, status tree) error {
	return (&Operator{client: l.own}).patch(ctx, key, types.MergePatchType, tree{"status": status}, "status")
}
