package lab

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"
)

// A PodAutoscaler stands in for the controller of one HorizontalPodAutoscaler.
// The test plays the metrics.
type PodAutoscaler struct {
	life   Life
	target objectKey

	mu     sync.Mutex // held while it scales
	demand int64      // zero until there is one
}

// AutoscalePods gives a Deployment or StatefulSet a HorizontalPodAutoscaler of
// the same name, for 1 to 100 pods. The workload need not exist yet.
func (f Life) AutoscalePods(kind, namespace, name string) *PodAutoscaler {
	f.t.Helper()
	must(f.t, f.lab.own.ensureNamespace(f.t.Context(), namespace))
	_, err := f.lab.own.typed.AutoscalingV2().HorizontalPodAutoscalers(namespace).Create(f.t.Context(), &autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: kind, Name: name},
			MaxReplicas:    100,
		},
	}, metav1.CreateOptions{})
	must(f.t, err)
	resource := appsv1.SchemeGroupVersion.WithResource(strings.ToLower(kind) + "s")
	a := &PodAutoscaler{life: f, target: objectKey{resource, namespace, name}}
	f.repeat(a.scale)
	return a
}

// Demand scales the workload now, and again whenever somebody sets another
// number. Like the real controller, it leaves a workload of no replicas alone.
func (a *PodAutoscaler) Demand(replicas int) {
	a.life.t.Helper()
	a.mu.Lock()
	a.demand = int64(replicas)
	a.mu.Unlock()
	must(a.life.t, ignoreNotFound(a.scale(a.life.t.Context())))
}

func (a *PodAutoscaler) scale(ctx context.Context) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.demand == 0 {
		return nil
	}
	workloads := a.life.lab.own.dynamic.Resource(a.target.resource).Namespace(a.target.namespace)
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		scale, err := workloads.Get(ctx, a.target.name, metav1.GetOptions{}, "scale")
		if err != nil {
			return err
		}
		if replicas, _, _ := unstructured.NestedInt64(scale.Object, "spec", "replicas"); replicas == 0 || replicas == a.demand {
			return nil
		}
		scale.Object["spec"] = tree{"replicas": a.demand}
		_, err = workloads.Update(ctx, scale, metav1.UpdateOptions{FieldManager: controllerManager}, "scale")
		return err
	})
}

// A NodePool is a group of nodes that an autoscaler may grow.
type NodePool struct {
	// Template describes each node. They are named after it, with -1, -2 and so on.
	Template Node
	// Max is how many nodes may be added.
	Max int
	// Delay is how long pods wait for each of them.
	Delay time.Duration
}

const autoscalerStatus = `
apiVersion: v1
kind: ConfigMap
metadata: {name: cluster-autoscaler-status, namespace: kube-system}
data: {status: "autoscalerStatus: Running"}
`

// AutoscaleNodes stands in for the cluster autoscaler, with its status
// ConfigMap. It adds a node to the pool, which begins empty, while a pod that
// the scheduler cannot place would accept that node's labels and taints.
func (f Life) AutoscaleNodes(pool NodePool) (stop func()) {
	f.t.Helper()
	f.lab.Apply(f.t, autoscalerStatus)
	added, quietAt := 0, time.Now()
	return f.repeat(func(ctx context.Context) error {
		if added == pool.Max {
			return nil
		}
		next := pool.Template
		next.Name = fmt.Sprintf("%s-%d", next.Name, added+1)
		pods, err := f.podsOn(ctx, "")
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return waitsFor(&pod, next) }) {
			quietAt = time.Now()
			return nil
		}
		if time.Since(quietAt) < pool.Delay {
			return nil
		}
		if err := f.lab.CreateNodes(ctx, next); err != nil {
			return err
		}
		// The scheduler gets its turn before the same pods count again.
		added, quietAt = added+1, time.Now().Add(schedulerBackoff)
		return nil
	})
}

// schedulerBackoff is the longest that the lab's scheduler leaves a pod alone after a new node.
const schedulerBackoff = 2 * time.Second

func waitsFor(pod *corev1.Pod, node Node) bool {
	unschedulable := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable
	})
	return unschedulable && eligibleNodes(&pod.Spec, []corev1.Node{*node.Object()}) > 0
}
