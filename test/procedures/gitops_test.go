package procedures

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/test/lab"
)

const (
	infraRole         = "node-role.kubernetes.io/infra"
	cephController    = "deployment openshift-storage/" + lab.RBDDriver + "-ctrlplugin"
	namespaceSelector = `{.metadata.annotations.openshift\.io/node-selector}`
)

var gitOpsTaints = []string{"infra=reserved:NoSchedule", "infra=reserved:NoExecute"}

func TestGitOpsInfra_Full(t *testing.T) {
	t.Parallel()
	const earlier = "kubernetes.io/os=linux"
	for name, release := range map[string]struct {
		lab.GitOpsOptions
		annotation string
	}{
		"runOnInfra edits the templates":     {lab.GitOpsOptions{SelectorInTemplates: true}, earlier},
		"runOnInfra annotates the namespace": {lab.GitOpsOptions{}, infraRole + "="},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, "gitopsservices", "argocds")
			gitOps := c.GitOps(t, release.GitOpsOptions)
			c.RunKubectl(t, "annotate", "namespace", lab.GitOpsNamespace, lab.NodeSelectorAnnotation+"="+earlier)
			c.deployOn("infra-1", "bystander", 2)
			runbook := example("gitops-infra")

			c.protect("bystander", 2)
			c.refuses(runbook).Says(`"budget"`, "bystander")
			c.protect("bystander", 1)

			lift := c.forbid("request.name == 'infra-3' && has(object.spec.taints)")
			c.rollsBack(runbook).Says(forbidden)
			lift()
			gitOps.WaitSettled(t, lab.GitOpsNamespace)
			c.prints(earlier, namespaceSelector, "namespace", lab.GitOpsNamespace)

			run := c.succeeds(runbook)
			if len(run.Warnings) > 0 {
				t.Errorf("want no warning, but got %q", run.Warnings)
			}
			gitOps.WaitSettled(t, lab.GitOpsNamespace)
			c.podsAreOn(lab.GitOpsNamespace, "", infraNodes...)
			c.podsAreOn("shop", "", workers...)
			c.hasTaints("infra-1", gitOpsTaints...)
			c.prints("true", "{.spec.runOnInfra}", "gitopsservice", "cluster")
			c.prints(release.annotation, namespaceSelector, "namespace", lab.GitOpsNamespace)
			c.noTaintDeletedAPod()

			c.changesNothing(runbook)

			c.JSON(0, "rollback", run.RunID, "--yes")
			gitOps.WaitSettled(t, lab.GitOpsNamespace)
			c.prints(earlier, namespaceSelector, "namespace", lab.GitOpsNamespace)
		})
	}
}

func TestGitOpsInfraWaitsForABystandersBudget_Full(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.GitOps(t, lab.GitOpsOptions{})
	c.deployOn("infra-1", "bystander", 2)
	c.protect("bystander", 1)
	// While the first replacement is not Ready, the budget protects the other pod.
	c.Kubelet.SetRule(func(pod *corev1.Pod) lab.Behaviour {
		if pod.Namespace == "shop" {
			return lab.Behaviour{ReadyAfter: lab.Never}
		}
		return lab.Behaviour{}
	})

	mark := c.Audit.Mark()
	process := c.Start(example("gitops-infra").run()...)
	process.AwaitLog("may not be evicted yet")
	if left := c.RunKubectl(t, "get", "pods", "-n", "shop", "--field-selector", "spec.nodeName=infra-1", "-o", "name"); left == "" {
		t.Error("both bystanders left while no replacement was Ready")
	}
	c.hasTaints("infra-1", "runbook.dev/fence:NoSchedule")
	c.Kubelet.SetRule(nil)
	process.Wait().Exits(0)

	c.podsAreOn("shop", "", workers...)
	c.noTaintDeletedAPod()
	removals := c.writesSince(mark).Where(func(r lab.Request) bool { return r.Resource == "pods" })
	if len(removals) != 2 || slices.ContainsFunc(removals, func(r lab.Request) bool { return r.Namespace != "shop" || r.Subresource != "eviction" }) {
		t.Errorf("want only the two bystanders removed, by eviction; got %v", removals)
	}
}

func TestGitOpsRefusals_Full(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.GitOps(t, lab.GitOpsOptions{})

	c.refuses(call{"gitops-infra"}).Says("No node has the label " + infraRole)
	c.refuses(example("argocd-placement").set("namespace="+lab.GitOpsNamespace, "name="+lab.GitOpsNamespace)).Says("Run gitops-infra instead")

	c.RunKubectl(t, "label", "node", "infra-2", infraRole+"=true")
	c.refuses(example("gitops-infra")).Says("infra-2", "is empty")
}

func TestGitOpsInfraWillNotTaintCephOffItsNodes_Full(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.AddNodes(t, lab.OpenShiftNodes()...)
	c.ODF(t, lab.ODFOptions{Drivers: []string{lab.RBDDriver}})
	c.GitOps(t, lab.GitOpsOptions{})
	c.JSON(0, call{"ceph-csi-infra"}.set("nodes="+strings.Join(infraNodes, ",")).run()...)

	finding := c.refuses(example("gitops-infra")).Finding("pending", cephController)

	mentions(t, fmt.Sprintln(finding.Cause, finding.Remedy), "infra=reserved", "tolerat")
}

func TestCephAndGitOpsShareNodes_Full(t *testing.T) {
	t.Parallel()
	nodes := "nodes=" + strings.Join(infraNodes, ",")
	ceph, gitOps := call{"ceph-csi-infra"}.set(nodes, "taint=true"), call{"gitops-infra"}.set(nodes, "taint=true")
	tolerantCeph, tolerantGitOps := ceph.set("tolerations=infra=reserved"), gitOps.set("tolerations="+infraRole+":NoSchedule")
	for name, order := range map[string]struct {
		first, intolerant, second call
		stuck, missing            string
	}{
		"Ceph first":   {tolerantCeph, gitOps, tolerantGitOps, "deployment openshift-gitops/cluster", infraRole},
		"GitOps first": {tolerantGitOps, ceph, tolerantCeph, cephController, "infra=reserved"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t)
			c.AddNodes(t, lab.OpenShiftNodes()...)
			c.ODF(t, lab.ODFOptions{Drivers: []string{lab.RBDDriver}})
			c.GitOps(t, lab.GitOpsOptions{})

			c.JSON(0, order.first.run()...)
			finding := c.refuses(order.intolerant).Finding("pending", order.stuck)
			mentions(t, fmt.Sprintln(finding.Cause, finding.Remedy), order.missing, "tolerat")
			c.JSON(0, order.second.run()...)

			c.WaitSettled(t, "")
			c.podsAreOn(lab.GitOpsNamespace, "", infraNodes...)
			for _, node := range infraNodes {
				c.hasTaints(node, append(slices.Clip(gitOpsTaints), infraRole+":NoSchedule")...)
			}
			c.prints("6", "{.status.numberReady}", "daemonset", "-n", lab.ODFNamespace, lab.RBDDriver+"-nodeplugin")
			for pod, node := range c.PodNodes(t, lab.ODFNamespace, "") {
				if strings.Contains(pod, "ctrlplugin") && !slices.Contains(infraNodes, node) {
					t.Errorf("the controller %s is on %s", pod, node)
				}
			}
			c.noTaintDeletedAPod()
		})
	}
}

func TestGitOpsInfraMovesTheNotificationsController_Full(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "gitopsservices", "argocds")
	gitOps := c.GitOps(t, lab.GitOpsOptions{})
	c.RunKubectl(t, "patch", "argocds", lab.GitOpsNamespace, "-n", lab.GitOpsNamespace, "--type=merge", "-p", `{"spec":{"notifications":{"enabled":true}}}`)
	gitOps.WaitSettled(t, lab.GitOpsNamespace)
	before := c.capture()
	run := c.succeeds(example("gitops-infra"))
	c.podsAreOn(lab.GitOpsNamespace, "app.kubernetes.io/name=openshift-gitops-notifications-controller", infraNodes...)
	c.JSON(0, "rollback", run.RunID, "--yes")
	before.Holds()
}
