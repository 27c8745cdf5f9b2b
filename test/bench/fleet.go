package main

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/runbook/runbook/test/lab"
)

const (
	podsPerNode      = 30
	replicas         = 20
	appsPerNamespace = 15
	// fewestNodes leaves an app with a node for each replica room to move.
	fewestNodes  = 30
	templateHash = "5d8f7c6b94"
)

// A fleet is a made-up cluster of that many nodes, full of Ready Deployments.
// Every tenth node is in the pool that the plans taint.
type fleet int

func (f fleet) nodes() int      { return int(f) }
func (f fleet) pods() int       { return f.nodes() * podsPerNode }
func (f fleet) apps() int       { return f.pods() / replicas }
func (f fleet) namespaces() int { return (f.apps() + appsPerNamespace - 1) / appsPerNamespace }

func (f fleet) String() string { return number(f.nodes()) + " nodes, " + number(f.pods()) + " pods" }

func nodeName(i int) string { return fmt.Sprintf("node-%05d", i) }

func node(i int) *corev1.Node {
	n := lab.Node{Name: nodeName(i), Labels: map[string]string{
		"pool": fmt.Sprint("pool-", i%10), corev1.LabelTopologyZone: fmt.Sprint("zone-", i%3),
	}}.Object()
	n.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Node"}
	return n
}

func namespace(i int) *corev1.Namespace {
	return &corev1.Namespace{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"},
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("team-%03d", i)},
	}
}

// An app is a Deployment by its number. Of ten, two have a disruption budget,
// one has a node for each replica, and one is spread over the zones.
type app int

func (a app) name() string { return fmt.Sprintf("app-%05d", int(a)) }

func (a app) selector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app.kubernetes.io/name": a.name()}}
}

// meta has a UID for a snapshot; a server gives its own.
func (a app) meta(kind, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: namespace(int(a) / appsPerNamespace).Name, Name: name, UID: types.UID(kind + "-" + name),
		Generation: 1, CreationTimestamp: born,
	}
}

var born = metav1.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)

func (a app) deployment() *appsv1.Deployment {
	d := &appsv1.Deployment{
		TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"}, ObjectMeta: a.meta("deployment", a.name()),
		Spec: appsv1.DeploymentSpec{Replicas: new(int32(replicas)), Selector: a.selector(), Template: a.template()},
		Status: appsv1.DeploymentStatus{
			ObservedGeneration: 1, Replicas: replicas, UpdatedReplicas: replicas, ReadyReplicas: replicas, AvailableReplicas: replicas,
		},
	}
	d.Annotations = map[string]string{"deployment.kubernetes.io/revision": "1"}
	return d
}

func (a app) replicaSet(owner *appsv1.Deployment) *appsv1.ReplicaSet {
	set := &appsv1.ReplicaSet{
		TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "ReplicaSet"}, ObjectMeta: a.meta("replicaset", a.name()+"-"+templateHash),
		Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(replicas)), Selector: a.selector(), Template: a.template()},
		Status: appsv1.ReplicaSetStatus{
			ObservedGeneration: 1, Replicas: replicas, FullyLabeledReplicas: replicas, ReadyReplicas: replicas, AvailableReplicas: replicas,
		},
	}
	set.Spec.Selector.MatchLabels[appsv1.DefaultDeploymentUniqueLabelKey] = templateHash
	set.Spec.Template.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = templateHash
	set.Labels, set.Annotations = set.Spec.Template.Labels, owner.Annotations
	set.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind("Deployment"))}
	return set
}

// budget is nil for most. It has room for the two pods that the pool holds.
func (a app) budget() *policyv1.PodDisruptionBudget {
	if a%5 != 0 {
		return nil
	}
	const spare = 5
	return &policyv1.PodDisruptionBudget{
		TypeMeta: metav1.TypeMeta{APIVersion: "policy/v1", Kind: "PodDisruptionBudget"}, ObjectMeta: a.meta("budget", a.name()),
		Spec: policyv1.PodDisruptionBudgetSpec{Selector: a.selector(), MaxUnavailable: new(intstr.FromInt32(spare))},
		Status: policyv1.PodDisruptionBudgetStatus{
			ObservedGeneration: 1, ExpectedPods: replicas, CurrentHealthy: replicas, DesiredHealthy: replicas - spare, DisruptionsAllowed: spare,
		},
	}
}

func (a app) template() corev1.PodTemplateSpec {
	container := corev1.Container{
		Name: "server", Image: "registry.example.com/shop/" + a.name() + ":1.42.0",
		Ports: []corev1.ContainerPort{{Name: "http", ContainerPort: 8080}, {Name: "metrics", ContainerPort: 9090}},
		Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("250m"), corev1.ResourceMemory: resource.MustParse("512Mi")},
			Limits:   corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("1Gi")},
		},
		Env:            []corev1.EnvVar{{Name: "LOG_LEVEL", Value: "info"}, {Name: "SERVICE", Value: a.name()}},
		VolumeMounts:   []corev1.VolumeMount{{Name: "config", MountPath: "/etc/server", ReadOnly: true}},
		ReadinessProbe: &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/ready", Port: intstr.FromString("http")}}},
	}
	// Arguments make up the size, since the server takes far longer to store as many variables.
	for i := range 22 {
		container.Args = append(container.Args,
			fmt.Sprintf("--upstream=https://%s.shop.svc.cluster.example.com:8443/api/v2/query?timeout=30s&retries=3&compression=gzip&client=%s", (a+app(i)).name(), a.name()))
	}
	t := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{
			Labels:      labels.Merge(a.selector().MatchLabels, labels.Set{"app.kubernetes.io/part-of": "shop", "app.kubernetes.io/version": "1.42.0"}),
			Annotations: map[string]string{"prometheus.io/scrape": "true", "prometheus.io/port": "9090"},
		},
		Spec: corev1.PodSpec{Containers: []corev1.Container{container}, Volumes: []corev1.Volume{{
			Name:         "config",
			VolumeSource: corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: a.name()}}},
		}}},
	}
	switch a % 10 {
	case 1:
		t.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: a.selector(), TopologyKey: corev1.LabelHostname}},
		}}
	case 2:
		t.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			LabelSelector: a.selector(), TopologyKey: corev1.LabelTopologyZone, MaxSkew: 1, WhenUnsatisfiable: corev1.DoNotSchedule,
		}}
	}
	return t
}

// pod returns an app's ith replica. Pods are dealt to the nodes in turn.
func (f fleet) pod(a app, set *appsv1.ReplicaSet, i int) *corev1.Pod {
	serial := int(a)*replicas + i
	pod := &corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: a.meta("pod", fmt.Sprintf("%s-%05d", set.Name, i)),
		Spec: set.Spec.Template.Spec,
	}
	pod.GenerateName, pod.Labels, pod.Annotations = set.Name+"-", set.Spec.Template.Labels, set.Spec.Template.Annotations
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))}
	pod.Spec.NodeName = nodeName(serial % f.nodes())
	pod.Status = corev1.PodStatus{
		Phase: corev1.PodRunning, QOSClass: corev1.PodQOSBurstable, StartTime: &born,
		PodIP: fmt.Sprintf("10.%d.%d.%d", serial>>16, serial>>8&255, serial&255),
		ContainerStatuses: []corev1.ContainerStatus{{
			Name: "server", Image: pod.Spec.Containers[0].Image, Ready: true, Started: new(true),
			ContainerID: fmt.Sprintf("cri-o://%064x", serial),
			State:       corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: born}},
		}},
	}
	for _, condition := range []corev1.PodConditionType{corev1.PodScheduled, corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady} {
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: condition, Status: corev1.ConditionTrue, LastTransitionTime: born})
	}
	return pod
}
