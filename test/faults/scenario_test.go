package faults_test

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

// A scenario is a runbook on a cluster where it succeeds.
type scenario struct {
	runbook string
	// prepare fills an empty lab, and returns the run's flags and the custom resources.
	prepare func(*testing.T, *lab.Lab) ([]string, []schema.GroupVersionResource)
	// stage takes the place of prepare for a runbook that is no built-in.
	stage func(*testing.T, *lab.Lab) *procedure
	// changes are fields that any success must have changed.
	changes []field
	// waits is set if it waits for new pods to become Ready.
	waits bool
}

const (
	infraNodes = "nodes=infra-1,infra-2,infra-3"
	infraLabel = `metadata.labels["node-role.kubernetes.io/infra"]`
	podSpec    = "spec.template.spec."

	rbdController object = "deployments/" + lab.ODFNamespace + "/" + lab.RBDDriver + "-ctrlplugin"
)

func set(params ...string) (flags []string) {
	for _, param := range params {
		flags = append(flags, "--set", param)
	}
	return flags
}

// shop adds nodes, and a Deployment whose pods are on worker-1.
func shop(t *testing.T, l *lab.Lab) {
	t.Helper()
	l.AddNodes(t, lab.OpenShiftNodes()[:2]...)
	l.Apply(t, `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: web}]}`)
	l.WaitSettled(t, "shop")
	l.AddNodes(t, lab.OpenShiftNodes()[2:]...)
}

var scenarios = []scenario{{
	runbook: "dedicate-nodes",
	prepare: func(t *testing.T, l *lab.Lab) ([]string, []schema.GroupVersionResource) {
		shop(t, l)
		return set("nodes=worker-1,worker-2,infra-1", "labels=team=blue", "taints=team=blue:NoExecute", "batch=2"), nil
	},
	changes: []field{{"nodes/worker-1", "metadata.labels.team"}, {"nodes/infra-1", "spec.taints[team:NoExecute]"}},
}, {
	runbook: "release-nodes",
	prepare: func(t *testing.T, l *lab.Lab) ([]string, []schema.GroupVersionResource) {
		shop(t, l)
		for i := range 4 {
			l.AddNodes(t, lab.Node{Name: fmt.Sprint("blue-", i), Labels: map[string]string{"team": "blue"}, Taints: []string{"team=blue:NoSchedule"}})
		}
		return set("selector=team=blue", "labels=team=blue", "taints=team:NoSchedule"), nil
	},
	changes: []field{{"nodes/blue-0", "metadata.labels.team"}, {"nodes/blue-3", "spec.taints[team:NoSchedule]"}},
}, {
	runbook: "workload-placement",
	prepare: func(t *testing.T, l *lab.Lab) ([]string, []schema.GroupVersionResource) {
		shop(t, l)
		return set("namespace=shop", "name=web", "nodeSelector=kubernetes.io/hostname=infra-1", "tolerations=team=blue:NoSchedule"), nil
	},
	changes: []field{{"deployments/shop/web", podSpec + "tolerations"}},
	waits:   true,
}, {
	runbook: "namespace-placement",
	prepare: func(t *testing.T, l *lab.Lab) ([]string, []schema.GroupVersionResource) {
		shop(t, l)
		return set("namespace=shop", "tolerations=team=blue:NoSchedule", "restart=true"), nil
	},
	changes: []field{{"namespaces/shop", `metadata.annotations["scheduler.alpha.kubernetes.io/defaultTolerations"]`}},
	waits:   true,
}, {
	runbook: "ceph-csi-infra",
	prepare: func(t *testing.T, l *lab.Lab) ([]string, []schema.GroupVersionResource) {
		odf := l.ODF(t, lab.ODFOptions{Drivers: []string{lab.RBDDriver}})
		return set(infraNodes, "taint=true"), []schema.GroupVersionResource{odf.Drivers}
	},
	changes: []field{{"nodes/infra-2", infraLabel}, {rbdController, podSpec + "tolerations"}, {"nodes/infra-3", "spec.taints[node-role.kubernetes.io/infra:NoSchedule]"}},
	waits:   true,
}, {
	runbook: "ceph-csi-revert",
	prepare: func(t *testing.T, l *lab.Lab) ([]string, []schema.GroupVersionResource) {
		odf := l.ODF(t, lab.ODFOptions{Drivers: []string{lab.RBDDriver}})
		drive.Admin(t, l).Run("run", "ceph-csi-infra", "--set", infraNodes, "--yes", "--skip-rehearsal").Exits(succeeded)
		return nil, []schema.GroupVersionResource{odf.Drivers}
	},
	changes: []field{{rbdController, podSpec + "tolerations"}},
	waits:   true,
}, {
	runbook: "argocd-placement",
	prepare: func(t *testing.T, l *lab.Lab) ([]string, []schema.GroupVersionResource) {
		argo := l.ArgoCD(t, lab.ArgoCDOptions{})
		return set("namespace=argocd", "name=argocd", infraNodes, "nodeSelector=team=blue", "taints=team=blue:NoSchedule"), []schema.GroupVersionResource{argo.Resource}
	},
	changes: []field{{"statefulsets/argocd/argocd-application-controller", podSpec + "nodeSelector.team"}, {"nodes/infra-1", "spec.taints[team:NoSchedule]"}},
	waits:   true,
}, {
	runbook: "gitops-infra",
	prepare: func(t *testing.T, l *lab.Lab) ([]string, []schema.GroupVersionResource) {
		gitops := l.GitOps(t, lab.GitOpsOptions{})
		return set(infraNodes, "taint=true"), []schema.GroupVersionResource{gitops.Resource, gitops.ArgoCD.Resource}
	},
	changes: []field{{"gitopsservices/cluster", "spec.runOnInfra"}, {"nodes/infra-1", infraLabel}, {"nodes/infra-1", "spec.taints[infra:NoExecute]"}},
	waits:   true,
}, {
	runbook: "lumi-placement",
	prepare: func(t *testing.T, l *lab.Lab) ([]string, []schema.GroupVersionResource) {
		return []string{"-f", drive.File(t, "params.yaml", fmt.Sprintf(`
release: lumi
namespace: lumi
chart: %s
nodeTypes:
  coordinator: {nodes: [infra-1], taint: "imply.io/agent=true:NoExecute"}
  data: {nodes: [infra-2, infra-3]}`, installLumi(t, l)))}, nil
	},
	changes: []field{{"deployments/lumi/lumi-coordinator", podSpec + "tolerations"}, {"nodes/infra-1", "spec.taints[imply.io/agent:NoExecute]"}},
	waits:   true,
}, {
	runbook: "procedure",
	stage:   newProcedure,
	changes: []field{{"configmaps/shop/new", "data.k"}, {"configmaps/shop/owner", "data.k"}},
	waits:   true,
}}

// usesHelm reports whether some of the writes are Helm's, which repeats none that fails.
func (s scenario) usesHelm() bool { return s.runbook == "lumi-placement" }
