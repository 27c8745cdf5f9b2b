package lab

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// argoCDAlphaSpec is all that v1alpha1 knows, so a write through it drops the rest.
type argoCDAlphaSpec struct {
	NodePlacement  *nodePlacement `json:"nodePlacement,omitempty"`
	HA             toggle         `json:"ha,omitempty"`
	ApplicationSet *struct{}      `json:"applicationSet,omitempty"`
	Notifications  toggle         `json:"notifications,omitempty"`
	Server         struct {
		Replicas *int32 `json:"replicas,omitempty"`
	} `json:"server,omitempty"`
	SSO struct {
		Provider string `json:"provider,omitempty"`
	} `json:"sso,omitempty"`
	ArgoCDAgent struct {
		Agent     toggle `json:"agent,omitempty"`
		Principal toggle `json:"principal,omitempty"`
	} `json:"argoCDAgent,omitempty"`
}

type argoCDSpec struct {
	argoCDAlphaSpec `json:",inline"`
	ClusterDomain   string `json:"clusterDomain,omitempty"`
}

type argoCDStatus struct {
	Phase string `json:"phase,omitempty"`
}

type toggle struct {
	Enabled bool `json:"enabled,omitempty"`
}

type nodePlacement struct {
	NodeSelector map[string]string   `json:"nodeSelector,omitempty"`
	Tolerations  []corev1.Toleration `json:"tolerations,omitempty"`
}

var argoCDs = definition{group: "argoproj.io", kind: "ArgoCD", plural: "argocds", versions: []version{
	{"v1beta1", reflect.TypeFor[argoCDSpec](), reflect.TypeFor[argoCDStatus]()},
	{"v1alpha1", reflect.TypeFor[argoCDAlphaSpec](), reflect.TypeFor[argoCDStatus]()},
}}

// ArgoCDOptions describe an Argo CD instance.
type ArgoCDOptions struct {
	// Namespace and Name both default to "argocd".
	Namespace, Name string
	// HA replaces Redis by two workloads that each need three nodes.
	HA bool
	// Agent and Principal each add a Deployment that ignores nodePlacement.
	Agent, Principal bool
	// Notifications adds a Deployment that gets nodePlacement only when it is created.
	Notifications bool
}

// ArgoCD is an Argo CD instance. Its [Operator] is shared by all of a lab's instances.
type ArgoCD struct {
	*Operator
	Resource        schema.GroupVersionResource
	Namespace, Name string
}

// ArgoCD is [Lab.StartArgoCD] for a test.
func (l *Lab) ArgoCD(t testing.TB, options ArgoCDOptions) *ArgoCD {
	t.Helper()
	instance, err := l.StartArgoCD(t.Context(), options)
	must(t, err)
	return instance
}

// StartArgoCD creates an instance and returns when its pods are Ready. A
// cluster without nodes first gets [OpenShiftNodes], with the pods on the workers.
func (l *Lab) StartArgoCD(ctx context.Context, options ArgoCDOptions) (*ArgoCD, error) {
	operator, err := l.argoCDOperator(ctx)
	if err != nil {
		return nil, err
	}
	instance := &ArgoCD{operator, argoCDs.resource(), cmp.Or(options.Namespace, "argocd"), cmp.Or(options.Name, "argocd")}
	if err := l.ApplyYAML(ctx, fmt.Sprintf(`
apiVersion: argoproj.io/v1beta1
kind: ArgoCD
metadata: {name: %s, namespace: %s}
spec:
  clusterDomain: cluster.local
  ha: {enabled: %t}
  notifications: {enabled: %t}
  argoCDAgent: {agent: {enabled: %t}, principal: {enabled: %t}}
`, instance.Name, instance.Namespace, options.HA, options.Notifications, options.Agent, options.Principal)); err != nil {
		return nil, err
	}
	return instance, l.settleOnWorkers(ctx, operator, instance.Namespace)
}

// argoCDOperator starts the operator unless it is running.
func (l *Lab) argoCDOperator(ctx context.Context) (*Operator, error) {
	if l.argoCD != nil {
		return l.argoCD, nil
	}
	if err := l.installCRDs(ctx, "argocd", argoCDs); err != nil {
		return nil, err
	}
	operator, err := l.newOperator("argocd-operator", argoCDs)
	if err != nil {
		return nil, err
	}
	l.argoCD = operator
	l.onReset(func() { l.argoCD = nil })
	return operator, operator.start(operator.reconcileArgoCDs)
}

func (o *Operator) reconcileArgoCDs(ctx context.Context, found snapshot) error {
	var wanted []workload
	var failures []error
	for _, instance := range found[argoCDs.kind] {
		spec, err := specOf[argoCDSpec](&instance)
		if err != nil {
			return err
		}
		wanted = append(wanted, argoCDWorkloads(&instance, spec)...)
		// The real phase is content with old pods, so it says no more than this one.
		if instance.Object["status"] == nil {
			key := objectKey{argoCDs.resource(), instance.GetNamespace(), instance.GetName()}
			failures = append(failures, o.patch(ctx, key, types.MergePatchType, tree{"status": argoCDStatus{"Available"}}, "status"))
		}
	}
	return errors.Join(append(failures, o.converge(ctx, argoCDs.kind, wanted))...)
}

func argoCDWorkloads(instance *unstructured.Unstructured, spec argoCDSpec) []workload {
	placed := *cmp.Or(spec.NodePlacement, &nodePlacement{})
	part := func(suffix string, placement nodePlacement) component {
		return component{owner: instance, namespace: instance.GetNamespace(), name: shorten(instance.GetName() + suffix), placement: placement}
	}
	server := part("-server", placed)
	server.replicas = spec.Server.Replicas
	workloads := []workload{
		server.deployment(), part("-repo-server", placed).deployment(), part("-application-controller", placed).statefulSet(),
	}
	if spec.HA.Enabled {
		workloads = append(workloads, part("-redis-ha-haproxy", placed).tripled().deployment(), part("-redis-ha-server", placed).tripled().statefulSet())
	}
	for _, optional := range []struct {
		enabled bool
		component
	}{
		{!spec.HA.Enabled, part("-redis", placed)},
		{spec.ApplicationSet != nil, part("-applicationset-controller", placed)},
		{spec.SSO.Provider == "dex", part("-dex-server", placed)},
		{spec.ArgoCDAgent.Agent.Enabled, part("-agent-agent", nodePlacement{})},
		{spec.ArgoCDAgent.Principal.Enabled, part("-agent-principal", nodePlacement{})},
	} {
		if optional.enabled {
			workloads = append(workloads, optional.deployment())
		}
	}
	if spec.Notifications.Enabled {
		notifier := part("", placed)
		notifier.name = fmt.Sprintf("%.37s-notifications-controller", instance.GetName()) // the suffix is never cut
		workloads = append(workloads, notifier.notifications())
	}
	return workloads
}

// shorten hashes the end of a name that is too long for a StatefulSet.
func shorten(name string) string {
	if len(name) <= 52 {
		return name
	}
	return fmt.Sprintf("%.43s-%.4x", name, sha256.Sum256([]byte(name)))
}

// component is one part of Argo CD or of OpenShift GitOps.
type component struct {
	owner           *unstructured.Unstructured
	namespace, name string
	placement       nodePlacement
	replicas        *int32
	onePerNode      bool
}

func (c component) tripled() component {
	c.replicas, c.onePerNode = new(int32(3)), true
	return c
}

func (c component) spec() appsv1.DeploymentSpec {
	nodeSelector := map[string]string{corev1.LabelOSStable: "linux"}
	maps.Copy(nodeSelector, c.placement.NodeSelector)
	selector, template := podsOf("app.kubernetes.io/name", c.name, corev1.PodSpec{
		Containers:   []corev1.Container{{Name: "main", Image: "argocd"}},
		NodeSelector: nodeSelector,
		Tolerations:  c.placement.Tolerations,
	})
	spec := appsv1.DeploymentSpec{Replicas: c.replicas, Selector: selector, Template: template}
	if c.onePerNode {
		spec.Template.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: spreadByHost(selector)}
		spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(0))}
	}
	return spec
}

func (c component) deployment() workload {
	return workload{objectKey{deployments, c.namespace, c.name}, c.owner, new(c.spec())}
}

// notifications gives a Deployment whose placement stays as it is, whoever set it.
func (c component) notifications() workload {
	spec := c.spec()
	spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	return workload{objectKey{deployments, c.namespace, c.name}, c.owner, &initialSpec{spec}}
}

func (c component) statefulSet() workload {
	spec := c.spec()
	return workload{objectKey{statefulSets, c.namespace, c.name}, c.owner,
		&appsv1.StatefulSetSpec{ServiceName: c.name, Replicas: spec.Replicas, Selector: spec.Selector, Template: spec.Template}}
}
