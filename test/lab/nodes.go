package lab

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Node describes a Ready Linux node.
type Node struct {
	Name string
	// Labels are added to those for host name, operating system and architecture.
	Labels map[string]string
	// Taints are spelt as for kubectl: "key=value:Effect" or "key:Effect".
	Taints []string
	// Allocatable overrides the default of 64 CPUs, 256Gi and 250 pods.
	Allocatable corev1.ResourceList
}

// Nodes describes plain nodes with the given names.
func Nodes(names ...string) []Node {
	nodes := make([]Node, len(names))
	for i, name := range names {
		nodes[i].Name = name
	}
	return nodes
}

// Object returns the Node as it is sent to the API server.
func (n Node) Object() *corev1.Node {
	labels := map[string]string{corev1.LabelHostname: n.Name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64"}
	maps.Copy(labels, n.Labels)
	room := corev1.ResourceList{
		corev1.ResourceCPU:              resource.MustParse("64"),
		corev1.ResourceMemory:           resource.MustParse("256Gi"),
		corev1.ResourceEphemeralStorage: resource.MustParse("1Ti"),
		corev1.ResourcePods:             resource.MustParse("250"),
	}
	maps.Copy(room, n.Allocatable)
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: labels},
		Status: corev1.NodeStatus{Capacity: room, Allocatable: room, Conditions: []corev1.NodeCondition{{
			Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady",
			LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now(),
		}}},
	}
	for _, taint := range n.Taints {
		pair, effect, _ := strings.Cut(taint, ":")
		key, value, _ := strings.Cut(pair, "=")
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)})
	}
	return node
}

// CreateNodes adds nodes to the cluster.
func (l *Lab) CreateNodes(ctx context.Context, nodes ...Node) error {
	for _, node := range nodes {
		object := node.Object()
		if l.Kubelet != nil {
			l.Kubelet.streams.announce(object)
		}
		if _, err := l.own.typed.CoreV1().Nodes().Create(ctx, object, metav1.CreateOptions{}); err != nil {
			return fmt.Errorf("node %s: %w", node.Name, err)
		}
	}
	return nil
}

// AddNodes is [Lab.CreateNodes] for a test.
func (l *Lab) AddNodes(t testing.TB, nodes ...Node) {
	t.Helper()
	must(t, l.CreateNodes(t.Context(), nodes...))
}

// PodNodes maps the names of the pods that match a label selector to their
// nodes, or to "" while they have none. Pods that are being deleted are left
// out. An empty namespace or selector means all.
func (l *Lab) PodNodes(t testing.TB, namespace, selector string) map[string]string {
	t.Helper()
	pods, err := l.own.typed.CoreV1().Pods(namespace).List(t.Context(), metav1.ListOptions{LabelSelector: selector})
	must(t, err)
	nodes := map[string]string{}
	for _, pod := range pods.Items {
		if pod.DeletionTimestamp == nil {
			nodes[pod.Name] = pod.Spec.NodeName
		}
	}
	return nodes
}
