package openshift

import (
	"testing"
	"time"

	"github.com/runbook/runbook/test/lab"
)

const portHolder = `
apiVersion: v1
kind: Pod
metadata: {name: proxy, namespace: shop}
spec: {nodeName: infra-1, containers: [{name: main, image: proxy, ports: [{containerPort: 443, hostPort: 443}]}]}`

const machines = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: machines.machine.openshift.io}
spec:
  group: machine.openshift.io
  scope: Namespaced
  names: {kind: Machine, plural: machines}
  versions: [{name: v1beta1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: machinesets.machine.openshift.io}
spec:
  group: machine.openshift.io
  scope: Namespaced
  names: {kind: MachineSet, plural: machinesets}
  versions: [{name: v1beta1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
---
{apiVersion: machine.openshift.io/v1beta1, kind: MachineSet, metadata: {name: zone-a, namespace: openshift-machine-api}, spec: {}}`

func (c cluster) patchRouter(spec string) {
	c.t.Helper()
	c.RunKubectl(c.t, "patch", "ingresscontroller", "default", "-n", "openshift-ingress-operator", "--type=merge", "-p", `{"spec": `+spec+`}`)
	c.settle()
}

func (c cluster) routerSelector() string {
	c.t.Helper()
	return c.get("{.spec.nodePlacement.nodeSelector}", "ingresscontroller", "default", "-n", "openshift-ingress-operator")
}

func TestRouter(t *testing.T) {
	c := newCluster(t, lab.Router)
	runbook := with("openshift-router", "nodes=infra-1,infra-2")

	c.then("a host port that is taken refuses", func(c cluster) {
		c.Apply(c.t, portHolder)
		c.refuses(runbook).Says("router-default", "port")
		c.RunKubectl(c.t, "delete", "pod", "proxy", "-n", "shop")
	})

	c.then("a misspelt name refuses", func(c cluster) {
		c.refuses(with("openshift-router", allInfra, "name=defualt")).Says("There is no IngressController defualt") //nolint:misspell // on purpose
	})

	c.then("its selector replaces the worker role, and the rollback waits for a late operator", func(c cluster) {
		c.RunKubectl(c.t, "label", "node", "infra-1", "infra-2", "node-role.kubernetes.io/worker-")
		c.operators.SetDelay(time.Second)
		defer c.operators.SetDelay(0)
		run := c.succeeds(runbook)
		c.areOnInfra(lab.Router.Namespace)
		c.equal(c.routerSelector(), `{"matchLabels":{"`+infraRole+`":""}}`)

		c.rollBack(run, 0)
		c.noneSelectsInfra()
		c.equal(c.routerSelector(), "")
	})

	c.then("a rollback lets old pods linger", func(c cluster) {
		run := c.succeeds(runbook)
		c.settle()
		defer c.settle()
		defer c.Kubelet.Give(lab.Behaviour{EndAfter: lab.Never})()
		c.rollBack(run, 0)
		c.equal(c.routerSelector(), "")
	})

	c.then("an operator that does nothing fails the run, though its ClusterOperator is content", func(c cluster) {
		c.operators.Pause()
		defer c.operators.Resume()
		c.JSON(1, runbook.run("--step-timeout", "3s")...).Says("the operator did not act", "router-default")
	})

	c.then("another value is overwritten, other keys stay, and old pods may linger", func(c cluster) {
		c.RunKubectl(c.t, "label", "node", "worker-1", "worker-2", "tier=old")
		c.RunKubectl(c.t, "label", "node", "infra-1", "infra-2", "tier=new")
		c.patchRouter(`{"nodePlacement": {"nodeSelector": {"matchLabels": {"tier": "old", "kubernetes.io/os": "linux"}}}}`)
		defer c.Kubelet.Give(lab.Behaviour{EndAfter: lab.Never})()
		c.succeeds(with("openshift-router", "nodeSelector=tier=new"))
		c.areOnInfra(lab.Router.Namespace)
		c.equal(c.routerSelector(), `{"matchLabels":{"kubernetes.io/os":"linux","tier":"new"}}`)
	})

	c.then("the role's value is the nodes' own", func(c cluster) {
		c.settle()
		c.RunKubectl(c.t, "label", "node", "infra-1", infraRole+"=true")
		c.refuses(runbook).Says("different values")
		c.RunKubectl(c.t, "label", "node", "infra-2", infraRole+"=true")
		c.JSON(0, with("openshift-router").plan()...).Says(`"after": "true"`)
	})

	c.then("a MachineSet lacks the label", func(c cluster) {
		c.Apply(c.t, machines)
		uid := c.get("{.metadata.uid}", "machineset", "zone-a", "-n", "openshift-machine-api")
		c.Apply(c.t, `{apiVersion: machine.openshift.io/v1beta1, kind: Machine, status: {nodeRef: {name: infra-2}}, metadata: {
  name: zone-a-1, namespace: openshift-machine-api, ownerReferences: [{apiVersion: machine.openshift.io/v1beta1, kind: MachineSet, name: zone-a, uid: `+uid+`}]}}`)
		c.warns(runbook, "machineset openshift-machine-api/zone-a: This MachineSet lacks the label")
		c.RunKubectl(c.t, "patch", "machineset", "zone-a", "-n", "openshift-machine-api", "--type=merge",
			"-p", `{"spec": {"template": {"spec": {"metadata": {"labels": {"`+infraRole+`": "true"}}}}}}`)
		c.isCertain(runbook)
	})
}
