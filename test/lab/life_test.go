package lab_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/runbook/runbook/test/lab"
)

// waitFor waits until read gives want.
func waitFor(t *testing.T, want string, read func() string) {
	t.Helper()
	lab.Eventually(t, func() error {
		if got := read(); got != want {
			return fmt.Errorf("got %q, want %q", got, want)
		}
		return nil
	})
}

// waitPods waits until the pods of shop are as listed, each as "NODE STATE".
func waitPods(t *testing.T, l *lab.Lab, want ...string) {
	t.Helper()
	waitFor(t, strings.Join(want, ", "), func() string {
		pods, err := l.Client.CoreV1().Pods("shop").List(t.Context(), metav1.ListOptions{})
		must(t, err)
		var lines []string
		for _, pod := range pods.Items {
			state := string(pod.Status.Phase)
			if pod.DeletionTimestamp != nil {
				state = "Terminating"
			} else if lab.IsReady(&pod) {
				state = "Ready"
			}
			lines = append(lines, pod.Spec.NodeName+" "+state)
		}
		slices.Sort(lines)
		return strings.Join(lines, ", ")
	})
}

func waitTaints(t *testing.T, l *lab.Lab, name string, want ...string) {
	t.Helper()
	waitFor(t, strings.Join(want, " "), func() string {
		node, err := l.Client.CoreV1().Nodes().Get(t.Context(), name, metav1.GetOptions{})
		must(t, err)
		var taints []string
		for _, taint := range node.Spec.Taints {
			taints = append(taints, strings.TrimPrefix(taint.ToString(), "node.kubernetes.io/"))
		}
		return strings.Join(taints, " ")
	})
}

func TestOnlyThePickedPodsGetABehaviour(t *testing.T) {
	l := lab.Acquire(t)
	life := l.Life(t)
	l.AddNodes(t, lab.Nodes("a")...)
	l.Apply(t, web)
	l.WaitSettled(t, "shop")
	lift := l.Kubelet.Give(lab.Behaviour{Unready: true}, life.Replacements(), lab.OnNodes("a"), lab.Labelled("app", "web"))
	l.Kubelet.Give(lab.Behaviour{Unready: true}, lab.WithImage("another"))
	life.AutoscalePods("Deployment", "shop", "web").Demand(3)
	waitPods(t, l, "a Ready", "a Ready", "a Running")
	lift()
	waitPods(t, l, "a Ready", "a Ready", "a Ready")

	l.Kubelet.Give(lab.Behaviour{FinishAfter: 100 * time.Millisecond}, lab.WithImage("task"))
	l.Apply(t, `{apiVersion: v1, kind: Pod, metadata: {name: task, namespace: shop}, spec: {restartPolicy: Never, containers: [{name: c, image: task}]}}`)
	waitPods(t, l, "a Ready", "a Ready", "a Ready", "a Succeeded")
}

func TestANodeDiesComesBackAndLeaves_Full(t *testing.T) {
	l := lab.Acquire(t)
	life := l.Life(t)
	l.AddNodes(t, lab.Nodes("a")...)
	life.NodeController()
	l.Apply(t, web)
	l.WaitSettled(t, "shop")

	life.KillNode("a")
	waitTaints(t, l, "a", "unreachable:NoSchedule", "unreachable:NoExecute")
	must(t, l.Client.CoreV1().Pods("shop").DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	waitPods(t, l, " Pending", " Pending", "a Terminating", "a Terminating")
	life.ReviveNode("a")
	waitPods(t, l, "a Ready", "a Ready")

	life.Writer("ada").Patch(`{apiVersion: v1, kind: Node, metadata: {name: a}, spec: {unschedulable: true}}`)
	waitTaints(t, l, "a", "unschedulable:NoSchedule")
	life.Writer("ada").Patch(`{apiVersion: v1, kind: Node, metadata: {name: a}, spec: {unschedulable: null}}`)
	waitTaints(t, l, "a")

	life.AutoscaleNodes(lab.NodePool{Template: lab.Node{Name: "spare"}, Max: 2})
	life.RemoveNode("a")
	waitPods(t, l, "spare-1 Ready", "spare-1 Ready")
}

func TestAdmissionMutatesAndKeepsToAQuota(t *testing.T) {
	l := lab.Acquire(t)
	life := l.Life(t)
	l.AddNodes(t, lab.Nodes("a")...)
	life.Mutate("pods", lab.Sidecar("mesh", "1"))
	life.Mutate("secrets", func(*unstructured.Unstructured) error { return errors.New("no secrets here") })
	life.Quota("shop", "pods=2")
	l.Apply(t, web)
	waitPods(t, l, "a Ready", "a Ready")
	equal(t, "containers", l.RunKubectl(t, "get", "pods", "-n", "shop", "-o", "jsonpath={..spec.containers[*].name}"), "web mesh web mesh")
	for refusal, manifest := range map[string]string{
		"no secrets here": `{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: shop}}`,
		"exceeded quota":  `{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: shop}, spec: {containers: [{name: c, image: c}]}}`,
	} {
		if err := l.ApplyYAML(t.Context(), manifest); err == nil || !strings.Contains(err.Error(), refusal) {
			t.Errorf("got %v, want %q", err, refusal)
		}
	}
}

func TestASecondWriterActsWhenSomethingHappens(t *testing.T) {
	l := lab.Acquire(t)
	life := l.Life(t)
	l.AddNodes(t, lab.Nodes("a")...)
	ada := life.Writer("ada")
	done := life.When(corev1.SchemeGroupVersion.WithResource("nodes"),
		func(node *unstructured.Unstructured) bool { return node.GetAnnotations()["ada/beat"] == "2" },
		func() { ada.Patch(`{apiVersion: v1, kind: Node, metadata: {name: a, labels: {seen: "yes"}}}`) })
	ada.Churn(`{apiVersion: v1, kind: Node, metadata: {name: a}}`)
	<-done
	equal(t, "label", l.RunKubectl(t, "get", "node", "a", "-o", "jsonpath={.metadata.labels.seen}"), "yes")
}
