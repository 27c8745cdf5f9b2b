package procedures

import (
	"testing"

	"github.com/runbook/runbook/test/lab"
)

var (
	infraNodes = []string{"infra-1", "infra-2", "infra-3"}
	workers    = []string{"worker-1", "worker-2", "worker-3"}
)

func TestArgoCDPlacement_Full(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "argocds")
	c.ArgoCD(t, lab.ArgoCDOptions{HA: true})
	runbook := example("argocd-placement")

	c.refuses(runbook.set("nodes=infra-1,infra-2")).Finding("pending", "deployment argocd/argocd-redis-ha-haproxy")

	lift := c.forbidTaint("infra-3", "dedicated")
	c.rollsBack(runbook).Says(forbidden)
	lift()

	if run := c.succeeds(runbook); warnings(run) != "" {
		t.Errorf("want no warning from %s", run.Output)
	}
	c.podsAreOn("argocd", "", infraNodes...)
	c.hasTaints("infra-1", "dedicated=argocd:NoSchedule")
	c.hasTaints("worker-1")
	// A write through v1alpha1 would have dropped this field.
	c.prints("cluster.local", "{.spec.clusterDomain}", "argocds.v1beta1.argoproj.io", "-n", "argocd", "argocd")

	c.changesNothing(runbook)
}

func TestArgoCDPlacementNamesTheWorkloadsThatIgnoreIt_Full(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.ArgoCD(t, lab.ArgoCDOptions{Agent: true, Principal: true})

	run := c.succeeds(example("argocd-placement"))

	mentions(t, warnings(run), "argocd-agent-agent", "argocd-agent-principal")
	agents := " (argocd-agent-agent,argocd-agent-principal)"
	c.podsAreOn("argocd", "app.kubernetes.io/name in"+agents, workers...)
	c.podsAreOn("argocd", "app.kubernetes.io/name notin"+agents, infraNodes...)
	mentions(t, c.Run("report", run.RunID, "-o", "text").Exits(0).Stdout, "argocd-agent-agent", "argocd-agent-principal")
}

func TestArgoCDPlacementFindsWorkloadsWithHashedNames(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	instance := c.ArgoCD(t, lab.ArgoCDOptions{Name: "an-instance-with-a-name-too-long-for-its-parts"})
	c.RunKubectl(t, "label", "node", "infra-2", "role=cd")

	c.succeeds(call{"argocd-placement"}.set("namespace=argocd", "name="+instance.Name, "nodeSelector=role=cd"))

	c.podsAreOn("argocd", "", "infra-2")
}

func TestArgoCDPlacementMovesTheNotificationsControllerAndBack_Full(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "argocds")
	instance := c.ArgoCD(t, lab.ArgoCDOptions{Notifications: true})
	const notifications = "argocd-notifications-controller"
	const tolerated = "{.spec.template.spec.tolerations[*].key}"

	// The operator hands a new placement on only to a Deployment that it creates again.
	c.RunKubectl(t, "patch", "argocds", "argocd", "-n", "argocd", "--type=merge", "-p", `{"spec":{"nodePlacement":{"tolerations":[{"key":"old","operator":"Exists"}]}}}`)
	instance.WaitSettled(t, "argocd")
	c.prints("", tolerated, "deploy", "-n", "argocd", notifications)
	c.RunKubectl(t, "delete", "deploy", "-n", "argocd", notifications, "--cascade=foreground")
	instance.WaitSettled(t, "argocd")
	c.prints("old", tolerated, "deploy", "-n", "argocd", notifications)

	before, runbook := c.capture(), example("argocd-placement")
	lift := c.forbidTaint("infra-3", "dedicated")
	c.rollsBack(runbook).Says(forbidden)
	lift()

	run := c.succeeds(runbook)
	c.podsAreOn("argocd", "", infraNodes...)
	c.prints("old dedicated", tolerated, "deploy", "-n", "argocd", notifications)
	c.changesNothing(runbook)
	c.JSON(0, "rollback", run.RunID, "--yes")
	before.Holds()
}
