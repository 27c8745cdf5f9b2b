package unattended_test

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

// A builtin is a cluster on which a built-in runbook has work to do.
type builtin struct {
	// prepare returns the parameters.
	prepare func(t *testing.T, l *lab.Lab) string
	// custom is the custom resource that it edits, and secretsIn the namespace, beside
	// that of the state, in which it needs Secrets.
	custom, secretsIn string
	// acts is set if its work is an action, which changes no object and cannot be undone.
	acts bool
}

const infraNodes = "nodes: [infra-1, infra-2, infra-3]"

// shop has the Deployment web on node a, and a node b with a label and a taint.
func shop(params string) func(*testing.T, *lab.Lab) string {
	return func(t *testing.T, l *lab.Lab) string {
		l.AddNodes(t, lab.Node{Name: "a"}, lab.Node{Name: "b", Labels: map[string]string{"pool": "b"}, Taints: []string{"pool=b:NoSchedule"}})
		l.Apply(t, deployment("web", ""))
		l.WaitSettled(t, "shop")
		l.AddNodes(t, lab.Node{Name: "c"})
		return params
	}
}

// pinnedShop has the Deployment web, which selects the pool of node a.
func pinnedShop(t *testing.T, l *lab.Lab) string {
	l.AddNodes(t, lab.Node{Name: "a", Labels: map[string]string{"pool": "a"}}, lab.Node{Name: "b", Labels: map[string]string{"pool": "b"}})
	l.Apply(t, deployment("web", "nodeSelector: {pool: a}"))
	l.WaitSettled(t, "shop")
	return "{from: pool=a, to: pool=b}"
}

// infrastructure has those of OpenShift's components on the workers.
func infrastructure(params string, components ...lab.Component) func(*testing.T, *lab.Lab) string {
	return func(t *testing.T, l *lab.Lab) string {
		l.Infrastructure(t, components...)
		return "{" + infraNodes + ", " + params + "}"
	}
}

// monitoring has one workload of each kind, since the others need the same rights.
var monitoring = lab.MonitoringWith("thanos-querier", "prometheus-k8s")

var builtins = map[string]builtin{
	"argocd-placement": {custom: "argocds", prepare: func(t *testing.T, l *lab.Lab) string {
		l.ArgoCD(t, lab.ArgoCDOptions{})
		return `{namespace: argocd, name: argocd, nodeSelector: {role: gitops}, taints: ["role=gitops:NoExecute"], ` + infraNodes + "}"
	}},
	"ceph-csi-infra": {custom: "drivers.csi.ceph.io", prepare: func(t *testing.T, l *lab.Lab) string {
		l.ODF(t, lab.ODFOptions{})
		return "{drivers: [rbd, cephfs], taint: true, " + infraNodes + "}"
	}},
	"ceph-csi-revert": {custom: "drivers.csi.ceph.io", prepare: func(t *testing.T, l *lab.Lab) string {
		l.ODF(t, lab.ODFOptions{Drivers: []string{lab.RBDDriver}})
		drive.Admin(t, l).Run("run", "ceph-csi-infra", "--yes", "-f", drive.File(t, "values.yaml", infraNodes)).Exits(0)
		return "{}"
	}},
	"gitops-infra": {custom: "gitopsservices", prepare: func(t *testing.T, l *lab.Lab) string {
		l.GitOps(t, lab.GitOpsOptions{})
		return "{taint: true, " + infraNodes + "}"
	}},
	"lumi-placement": {secretsIn: "lumi", prepare: func(t *testing.T, l *lab.Lab) string {
		l.AddNodes(t, lab.Nodes("a", "b")...)
		return fmt.Sprintf(`{release: lumi, namespace: lumi, chart: %q, nodeTypes: {data: {nodes: [b], taint: "imply.io/agent=true:NoExecute"}}}`, installLumi(t, l))
	}},
	"openshift-infra":      {custom: "ingresscontrollers configmaps", prepare: infrastructure("taint: true", lab.Router, lab.Registry, monitoring)},
	"openshift-monitoring": {custom: "configmaps", prepare: infrastructure("", monitoring)},
	"openshift-registry":   {custom: "configs.imageregistry.operator.openshift.io", prepare: infrastructure("", lab.Registry)},
	"openshift-router":     {custom: "ingresscontrollers", prepare: infrastructure("", lab.Router)},
	"operator-placement":   {custom: "subscriptions", prepare: infrastructure("namespace: openshift-logging, subscription: loki", lab.OLM)},
	"node-maintenance": {acts: true, prepare: func(t *testing.T, l *lab.Lab) string {
		l.Kubelet.Give(lab.Behaviour{FinishAfter: time.Millisecond}, lab.WithImage("tool"))
		return shop("{nodes: [a], namespace: shop, image: tool}")(t, l)
	}},
	"dedicate-nodes":      {prepare: shop(`{nodes: [a], labels: {pool: a}, taints: ["pool=a:NoExecute"]}`)},
	"migrate-pool":        {prepare: pinnedShop},
	"release-nodes":       {prepare: shop(`{nodes: [b], labels: {pool: b}, taints: [pool]}`)},
	"workload-placement":  {prepare: shop(`{namespace: shop, name: web, nodeSelector: {pool: b}, tolerations: ["pool=b:NoSchedule"]}`)},
	"namespace-placement": {prepare: shop(`{namespace: shop, nodeSelector: {pool: b}, tolerations: ["pool=b:NoSchedule"], restart: true}`)},
}

func TestEveryBuiltInRollsBackAndSucceedsAsAJob_Full(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("needs the lab")
	}
	listed := decode[[]struct{ Name string }](t, drive.User{T: t}.Run("list", "-o", "json").Exits(0).Stdout)
	equal(t, "the built-ins", slices.Sorted(maps.Keys(builtins)), each(listed, func(r struct{ Name string }) string { return r.Name }))
	for name, b := range builtins {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := lab.Acquire(t)
			values := drive.File(t, "values.yaml", b.prepare(t, l))
			before := drive.Capture(t, l, strings.Fields("nodes namespaces deployments statefulsets daemonsets "+b.custom)...)

			if !b.acts {
				runAndUndoAsJob(t, l, name, "-f", values)
				before.Holds()
			}

			startJob(t, l, name, "-f", values).endsItsJob(0)
			if b.acts {
				before.Holds()
			} else if before.Diff() == "" {
				t.Error("it has changed nothing")
			}
			checkRoles(t, l, b.secretsIn)
		})
	}
}

func TestAJobMayUndoEveryKindOfWrite_Full(t *testing.T) {
	s := newScene(t)
	s.prepareEveryKindOfWrite()
	before := drive.Capture(t, s.Lab, "nodes", "namespaces", "deployments")
	runAndUndoAsJob(t, s.Lab, s.runbook, "--allow", "unmanaged")
	before.Holds()
	s.RunKubectl(t, "get", "configmap", "gate")
	checkRoles(t, s.Lab, "")
}

func TestAJobMayDeleteThePodThatHoldsUpItsRollback_Full(t *testing.T) {
	s := newScene(t)
	s.Apply(t, strings.NewReplacer("Deployment", "StatefulSet", "strategy: {type: Recreate}", "serviceName: db").Replace(deployment("db", "")))
	s.WaitSettled(t, "shop")
	s.Kubelet.SetRule(func(pod *corev1.Pod) lab.Behaviour { return lab.Behaviour{Unready: len(pod.Spec.NodeSelector) > 0} })
	pod := startJob(t, s.Lab, "workload-placement", "-f", drive.File(t, "values.yaml", "{resource: sts, namespace: shop, name: db, nodeSelector: {tier: old}}"))
	lab.Eventually(t, func() error {
		db, err := s.Client.CoreV1().Pods("shop").Get(t.Context(), "db-0", metav1.GetOptions{})
		if err == nil && len(db.Spec.NodeSelector) == 0 {
			err = errors.New("db-0 has not been replaced")
		}
		return err
	})
	pod.Signal(syscall.SIGINT)
	pod.endsItsJob(1)
	s.WaitSettled(t, "shop")
	equal(t, "writes", targetWrites(s.Audit.All(t)), []string{"patch statefulsets shop/db", "patch statefulsets shop/db", "delete pods shop/db-0"})
	checkRoles(t, s.Lab, "")
}

// runAndUndoAsJob interrupts a Job after its last step, so that all are undone.
func runAndUndoAsJob(t *testing.T, l *lab.Lab, args ...string) {
	t.Helper()
	pod := startJob(t, l, append(args, "--settle", "1h")...)
	pod.awaitLog("letting the cluster settle")
	pod.Signal(syscall.SIGINT)
	pod.endsItsJob(1)
}

// checkRoles fails if the generated roles were too narrow for any request, or have
// a wildcard, or Secrets where none are needed.
func checkRoles(t *testing.T, l *lab.Lab, secretsIn string) {
	t.Helper()
	forbidden := l.Audit.All(t).By("runbook/").Where(func(r lab.Request) bool { return r.Code == http.StatusForbidden })
	equal(t, "forbidden requests", each(forbidden, lab.Request.String), nil)
	ours := metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=runbook"}
	roles, err := l.Client.RbacV1().Roles("").List(t.Context(), ours)
	must(t, err)
	wide, err := l.Client.RbacV1().ClusterRoles().List(t.Context(), ours)
	must(t, err)
	for _, role := range wide.Items {
		roles.Items = append(roles.Items, rbacv1.Role{Rules: role.Rules})
	}
	for _, role := range roles.Items {
		mayHaveSecrets := role.Namespace == stateNamespace || role.Namespace != "" && role.Namespace == secretsIn
		for _, rule := range role.Rules {
			if strings.Contains(fmt.Sprint(rule), "*") || slices.Contains(rule.Resources, "secrets") && !mayHaveSecrets {
				t.Errorf("the role in namespace %q grants %v", role.Namespace, rule)
			}
		}
	}
}
