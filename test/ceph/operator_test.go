package ceph

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

func TestALateOperatorIsWaitedFor_Full(t *testing.T) {
	c := newCluster(t, lab.ODFOptions{Drivers: rbdAlone})
	c.odf.SetDelay(20 * time.Second)

	c.JSON(0, "run", "ceph-csi-infra", threeNodes, "--yes")

	c.wantControllers(lab.RBDDriver, infraNodes)
}

func TestAnOperatorThatNeverActs_Full(t *testing.T) {
	c := newCluster(t, lab.ODFOptions{Drivers: rbdAlone})
	before := c.state()
	c.odf.Pause()

	run := c.JSON(1, "run", impatientAt(t, "Place the controllers"), threeNodes, "--yes")

	wantText(t, run.Reason, "the operator did not act", rbdControllers)
	before.Holds()
	c.wantControllers(lab.RBDDriver, workerNodes)
}

func TestPlacementThatIsAlreadyThereNeedsNoOperator_Full(t *testing.T) {
	c := newCluster(t, lab.ODFOptions{Drivers: rbdAlone})
	c.kubectl("label", "nodes", "infra-1", "infra-2", infraRole+"=")
	c.patchRBD(`
  controllerPlugin:
    tolerations:
      - {key: node-role.kubernetes.io/infra, operator: Exists, effect: NoSchedule}
      - {key: node.ocs.openshift.io/storage, value: "true", effect: NoSchedule}
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms: [{matchExpressions: [{key: node-role.kubernetes.io/infra, operator: Exists}]}]`)
	c.odf.Pause()
	mark := c.lab.Audit.Mark()

	c.apply("ceph-csi-infra")

	c.wroteNothingSince(mark)
}

// The old controllers sit on both infra nodes, and a rolling update of 25% lets
// neither go before a new one is Ready.
func TestTheRollingUpdateDeadlock_Full(t *testing.T) {
	c := newCluster(t, lab.ODFOptions{Release: lab.ODF419, Drivers: rbdAlone}, lab.Nodes("infra-1", "infra-2")...)
	c.lab.AddNodes(t, lab.Nodes("worker-1")...)
	c.settle()
	const twoNodes = "--set=nodes=infra-1,infra-2"
	before, old := c.state(), c.podNames(rbdControllers)

	withoutEviction := variant(t, "Wait for the controllers", func(step mapping) []any {
		delete(step["rollout"].(mapping), "evictStale")
		return []any{step}
	})
	wantText(t, c.refuses(withoutEviction, twoNodes).Finding("pending", inODF("deployment", rbdControllers)).Remedy, "evictStale")

	fewestReady := c.watchControllers()
	run := c.apply("ceph-csi-infra", twoNodes)
	c.wantTolerations(c.wantControllers(lab.RBDDriver, infraNodes), storageKey, infraRole)
	if !slices.ContainsFunc(run.Evictions, func(e drive.Eviction) bool { return slices.Contains(old, e.Pod) }) {
		t.Errorf("want an eviction of one of %v, got %+v", old, run.Evictions)
	}

	// Without the worker, the way back is the same deadlock.
	c.kubectl("cordon", "worker-1")
	c.JSON(0, "rollback", run.RunID, "--yes")
	c.kubectl("uncordon", "worker-1")
	before.Holds()
	c.wantTolerations(c.wantControllers(lab.RBDDriver, infraNodes), storageKey)

	if fewest := fewestReady(); fewest < 1 {
		t.Errorf("at one point %d controllers were Ready", fewest)
	}
}

// watchControllers returns a function that replays every change to the RBD
// controllers since this call, and gives the fewest that were Ready at once.
func (c cluster) watchControllers() func() int {
	c.t.Helper()
	pods := c.lab.Client.CoreV1().Pods(lab.ODFNamespace)
	options := metav1.ListOptions{LabelSelector: "app=" + rbdControllers}
	list, err := pods.List(c.t.Context(), options)
	if err != nil {
		c.t.Fatal(err)
	}
	options.ResourceVersion = list.ResourceVersion
	changes, err := pods.Watch(c.t.Context(), options)
	if err != nil {
		c.t.Fatal(err)
	}
	ready := map[string]bool{}
	for _, pod := range list.Items {
		ready[pod.Name] = true // the cluster has settled
	}
	return func() int {
		c.t.Helper()
		defer changes.Stop()
		const end = "example.com/end-of-watch"
		c.kubectl("annotate", "pods", "--selector", options.LabelSelector, end+"=true")
		fewest := len(ready)
		for event := range changes.ResultChan() {
			pod, isPod := event.Object.(*corev1.Pod)
			switch {
			case !isPod:
				c.t.Fatalf("the watch failed: %v", event.Object)
			case pod.Annotations[end] != "":
				return fewest
			case event.Type != watch.Deleted && pod.DeletionTimestamp == nil && lab.IsReady(pod):
				ready[pod.Name] = true
			default:
				delete(ready, pod.Name)
			}
			fewest = min(fewest, len(ready))
		}
		c.t.Fatal("the watch ended early")
		return 0
	}
}
