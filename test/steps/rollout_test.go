package steps

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/runbook/runbook/test/lab"
)

func move(resource, name, selector, rollout string) string {
	return fmt.Sprintf(`
- {name: Place, place: {resource: %s, name: %s, nodeSelector: {%s}}}
- {name: Wait, %s rollout: {resource: %[1]s, name: %[2]s}}`, resource, name, selector, rollout)
}

func TestPodsThatWillNotMoveAreNamedAtOnce_Full(t *testing.T) {
	w := newWorld(t, workload("Deployment", "paused", "", ""),
		workload("StatefulSet", "manual", "replicas: 2, updateStrategy: {type: OnDelete},", ""),
		workload("StatefulSet", "parted", "replicas: 2, updateStrategy: {rollingUpdate: {partition: 1}},", ""))
	w.kubectl("rollout", "pause", "deploy/paused")
	before := w.state("deployments", "statefulsets")
	for _, c := range []struct{ resource, name, says string }{
		{"deploy", "paused", "is paused"}, {"sts", "manual", "manual-0, manual-1 by itself: its update strategy is OnDelete"}, {"sts", "parted", "parted-0 by itself"},
	} {
		runbook := w.steps(move(c.resource, c.name, "kubernetes.io/hostname: n1", ""))
		w.plan(3, runbook).Says(c.says)
		w.run(1, runbook, "--skip-rehearsal").Says(c.says)
		before.Holds()
	}

	w.succeed(w.steps(`
- {name: Place, place: {resource: sts, name: manual, nodeSelector: {kubernetes.io/hostname: n3}}}
- {name: Wait, rollout: {resource: sts, name: manual, evictStale: true}}
- {name: Verify, verify: {resource: sts, name: manual, onNodes: kubernetes.io/hostname=n3}}`))
}

func TestAStuckStatefulSetIsFreedByTheRollback_Full(t *testing.T) {
	w := newWorld(t, workload("StatefulSet", "db", "replicas: 2,", ""))
	runbook := w.steps(move("sts", "db", "no: where", "timeout: 6s,"))
	w.plan(3, runbook).Finding("pending", "statefulset shop/db")
	w.run(1, runbook, "--skip-rehearsal").Says("timed out", "pod shop/db-1 is Pending", "didn't match Pod's node affinity/selector")
	w.has("pods", ".items[*].status.conditions[?(@.type=='Ready')].status", "True True")
}

func TestAPodThatIsNeverReadyFailsTheRollout(t *testing.T) {
	w := newWorld(t, workload("DaemonSet", "agent", "", ""))
	w.Kubelet.SetRule(func(pod *corev1.Pod) lab.Behaviour { return lab.Behaviour{Unready: len(pod.Spec.NodeSelector) > 0} })
	w.run(1, w.steps(move("ds", "agent", "kubernetes.io/os: linux", "timeout: 5s,"))).Says("is not Ready")
	w.has("pods", ".items[*].status.conditions[?(@.type=='Ready')].status", "True True True")
}

func TestADeadlockIsForeseenAndFreed(t *testing.T) {
	w := newWorld(t)
	w.kubectl("label", "nodes", "n1", "n2", "pool=web")
	w.kubectl("cordon", "n3")
	w.add(workload("Deployment", "web", "replicas: 2, strategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 1}},",
		"affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}]}},"))
	w.plan(3, w.steps(move("deploy", "web", "pool: web", ""))).Says("deadlock", "evictStale")

	fewest := w.followReadyPods(t)
	run := w.succeed(w.steps(`
- {name: Place, place: {resource: deploy, name: web, nodeSelector: {pool: web}}}
- {name: Wait, rollout: {resource: deploy, name: web, evictStale: true}}`))
	w.rollback(0, run)
	if ready := fewest(); len(run.Evictions) == 0 || ready != 1 {
		t.Errorf("want evictions that leave one replica Ready, and not %d: %s", ready, run.Output)
	}
	w.has("pods", ".items[*].spec.nodeSelector", "")
}

// followReadyPods returns a function that says how few have been Ready at once since. It goes by
// the pods, since a Deployment's status adds up counts of different moments.
func (w world) followReadyPods(t *testing.T) (fewest func() int) {
	pods := w.Client.CoreV1().Pods("shop")
	first, err := pods.List(t.Context(), metav1.ListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	events, err := pods.Watch(t.Context(), metav1.ListOptions{ResourceVersion: first.ResourceVersion})
	if err != nil {
		t.Fatal(err)
	}
	ready := sets.New[string]()
	note := func(pod *corev1.Pod) {
		ready.Delete(pod.Name)
		if lab.IsReady(pod) && pod.DeletionTimestamp == nil {
			ready.Insert(pod.Name)
		}
	}
	for _, pod := range first.Items {
		note(&pod)
	}
	result := make(chan int, 1)
	go func() {
		least := ready.Len()
		for event := range events.ResultChan() {
			if pod, is := event.Object.(*corev1.Pod); is {
				note(pod)
				least = min(least, ready.Len())
			}
		}
		result <- least
	}()
	return func() int {
		events.Stop()
		return <-result
	}
}

func TestVerifyJudgesRealNodesAndThePlanPossibleOnes(t *testing.T) {
	w := newWorld(t, workload("Deployment", "web", "", ""), workload("Deployment", "none", "replicas: 0,", ""))
	w.kubectl("label", "nodes", "n1", "n2", "pool=web")
	verify := func(check string) string {
		return w.steps(move("deploy", "web", "pool: web", "") + "\n- {name: Verify, verify: {resource: deploy, name: web, " + check + "}}")
	}
	for check, want := range map[string]string{"onNodes: pool=web": "passed", "onNodes: kubernetes.io/hostname=n1": "unverified", `each: 'node.metadata.name != "n3"'`: "passed"} {
		if plan := w.plan(0, verify(check)); plan.Steps[2].Status != want {
			t.Errorf("%s: want %s from %s", check, want, plan.Output)
		}
	}
	w.plan(3, verify("notOnNodes: pool=web"))
	w.run(1, verify("notOnNodes: pool=web"), "--skip-rehearsal").Says("which matches pool=web")
	w.run(3, w.steps("\n- {name: Verify, verify: {resource: deploy, name: none, onNodes: pool}}")).Says("no pod")
}
