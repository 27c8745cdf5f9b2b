// Package ceph tests ceph-csi-infra, ceph-csi-revert and their examples from the
// command line, on the lab's ODF-like cluster.
package ceph

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

const (
	infraRole  = "node-role.kubernetes.io/infra"
	storageKey = "node.ocs.openshift.io/storage"

	rbdControllers = lab.RBDDriver + "-ctrlplugin"
	rbdNodePlugin  = lab.RBDDriver + "-nodeplugin"

	threeNodes = "--set=nodes=infra-1,infra-2,infra-3"
	withTaint  = "--set=taint=true"
	infraOnly  = "--set=nodePlugin=infra-only"
)

var (
	infraNodes  = []string{"infra-1", "infra-2", "infra-3"}
	workerNodes = []string{"worker-1", "worker-2", "worker-3"}
	everyNode   = slices.Concat(infraNodes, workerNodes)

	rbdAlone = []string{lab.RBDDriver}
)

// A cluster is a lab with Ceph CSI, and its administrator.
type cluster struct {
	drive.User
	t   *testing.T
	lab *lab.Lab
	odf *lab.ODF
}

// newCluster makes the test parallel. Without nodes, the cluster gets the lab's usual ones.
func newCluster(t *testing.T, options lab.ODFOptions, nodes ...lab.Node) cluster {
	t.Helper()
	t.Parallel()
	l := lab.Acquire(t)
	l.AddNodes(t, nodes...)
	return cluster{drive.Admin(t, l), t, l, l.ODF(t, options)}
}

// apply plans a runbook and runs it. Both must succeed, and agree.
func (c cluster) apply(args ...string) *drive.Result {
	c.t.Helper()
	plan := c.JSON(0, append([]string{"plan"}, args...)...)
	run := c.JSON(0, append([]string{"run", "--yes"}, args...)...)
	plan.Foretold(run)
	return run
}

// refuses runs a runbook, which must end with exit 3 and no write to any object but its own records.
func (c cluster) refuses(args ...string) *drive.Result {
	c.t.Helper()
	mark := c.lab.Audit.Mark()
	result := c.JSON(3, append([]string{"run", "--yes"}, args...)...)
	c.wroteNothingSince(mark)
	return result
}

func (c cluster) wroteNothingSince(mark lab.Mark) {
	c.t.Helper()
	for _, write := range c.lab.Audit.Since(c.t, mark).By("runbook").Stored() {
		if write.Namespace != "runbook-system" && write.Resource != "namespaces" {
			c.t.Errorf("want no write, got %s", write)
		}
	}
}

func (c cluster) kubectl(args ...string) string {
	c.t.Helper()
	return c.lab.RunKubectl(c.t, append([]string{"--namespace", lab.ODFNamespace}, args...)...)
}

// patchRBD edits the Driver's spec by hand, and waits for the effect.
func (c cluster) patchRBD(spec string) {
	c.t.Helper()
	c.kubectl("patch", "drivers.csi.ceph.io", lab.RBDDriver, "--type=merge", "--patch", "spec: "+spec)
	c.settle()
}

func (c cluster) settle() {
	c.t.Helper()
	c.odf.WaitSettled(c.t, lab.ODFNamespace)
}

// state captures all that the runbooks write, and all that the operator makes of it.
func (c cluster) state() drive.State {
	c.t.Helper()
	return drive.Capture(c.t, c.lab, "nodes", "drivers.csi.ceph.io", "operatorconfigs.csi.ceph.io", "deployments", "daemonsets")
}

// readyPods returns a workload's pods, which must all be Ready now, without a wait.
func (c cluster) readyPods(workload string) []corev1.Pod {
	c.t.Helper()
	list, err := c.lab.Client.CoreV1().Pods(lab.ODFNamespace).List(c.t.Context(), metav1.ListOptions{LabelSelector: "app=" + workload})
	if err != nil {
		c.t.Fatal(err)
	}
	pods := slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	for _, pod := range pods {
		if !lab.IsReady(&pod) {
			c.t.Errorf("pod %s is not Ready", pod.Name)
		}
	}
	return pods
}

// wantControllers demands two Ready controllers among the nodes, and returns them.
func (c cluster) wantControllers(driver string, nodes []string) []corev1.Pod {
	c.t.Helper()
	pods := c.readyPods(driver + "-ctrlplugin")
	if len(pods) != 2 {
		c.t.Errorf("%s has %d controllers, want 2", driver, len(pods))
	}
	for _, pod := range pods {
		if !slices.Contains(nodes, pod.Spec.NodeName) {
			c.t.Errorf("pod %s is on %q, want one of %v", pod.Name, pod.Spec.NodeName, nodes)
		}
	}
	return pods
}

// wantNodePlugin demands a Ready node plugin on exactly those nodes, and returns its pods.
func (c cluster) wantNodePlugin(driver string, nodes []string) []corev1.Pod {
	c.t.Helper()
	pods := c.readyPods(driver + "-nodeplugin")
	var got []string
	for _, pod := range pods {
		got = append(got, pod.Spec.NodeName)
	}
	slices.Sort(got)
	if !slices.Equal(got, nodes) {
		c.t.Errorf("the node plugin of %s is on %v, want %v", driver, got, nodes)
	}
	return pods
}

// wantTolerations demands exactly these keys, apart from those that Kubernetes adds.
func (c cluster) wantTolerations(pods []corev1.Pod, keys ...string) {
	c.t.Helper()
	for _, pod := range pods {
		var got []string
		for _, toleration := range pod.Spec.Tolerations {
			if !strings.HasPrefix(toleration.Key, "node.kubernetes.io/") {
				got = append(got, toleration.Key)
			}
		}
		if !slices.Equal(got, keys) {
			c.t.Errorf("pod %s tolerates %v, want %v", pod.Name, got, keys)
		}
	}
}

// podNames tells, when compared, whether any of a workload's pods was replaced.
func (c cluster) podNames(workload string) []string {
	c.t.Helper()
	return slices.Sorted(maps.Keys(c.lab.PodNodes(c.t, lab.ODFNamespace, "app="+workload)))
}

// useVolume starts shop/db on the node, with an RBD volume and every toleration.
func (c cluster) useVolume(node string) {
	c.t.Helper()
	c.lab.Apply(c.t, fmt.Sprintf(`
apiVersion: v1
kind: PersistentVolume
metadata: {name: data}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  claimRef: {namespace: shop, name: data}
  csi: {driver: %s, volumeHandle: data}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data, namespace: shop}
spec: {volumeName: data, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: db, namespace: shop}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      nodeSelector: {kubernetes.io/hostname: %s}
      tolerations: [{operator: Exists}]
      containers: [{name: db, image: db}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
`, lab.RBDDriver, node))
	c.lab.WaitSettled(c.t, "shop")
}

func inODF(kind, name string) string { return kind + " " + lab.ODFNamespace + "/" + name }

// stepNamed returns the first forward step of that name.
func stepNamed(t *testing.T, result *drive.Result, name string) drive.Step {
	t.Helper()
	i := slices.IndexFunc(result.Steps, func(s drive.Step) bool { return strings.HasPrefix(s.Name, name) && !s.Undo })
	if i < 0 {
		t.Fatalf("want a step %q from %s", name, result.Output)
	}
	return result.Steps[i]
}

func wantText(t *testing.T, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(got, text) {
			t.Errorf("want %q in %q", text, got)
		}
	}
}
