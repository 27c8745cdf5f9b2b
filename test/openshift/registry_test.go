package openshift

import (
	"testing"

	"github.com/runbook/runbook/test/lab"
)

const localVolume = `
apiVersion: v1
kind: PersistentVolume
metadata: {name: images}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  local: {path: /images}
  claimRef: {name: images, namespace: openshift-image-registry}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [worker-1, infra-3]}]}]}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: images, namespace: openshift-image-registry}
spec: {volumeName: images, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`

func (c cluster) patchRegistry(spec string) {
	c.t.Helper()
	c.RunKubectl(c.t, "patch", "configs.imageregistry.operator.openshift.io", "cluster", "--type=merge", "-p", `{"spec": `+spec+`}`)
	c.settle()
}

func TestRegistry(t *testing.T) {
	c := newCluster(t, lab.Registry)
	c.Apply(t, localVolume)
	runbook := with("openshift-registry", "nodes=infra-1,infra-2")

	c.then("its default spread does not hold it back from nodes that are no workers", func(c cluster) {
		c.RunKubectl(c.t, "label", "node", "infra-1", "infra-2", "node-role.kubernetes.io/worker-")
		before := c.capture("configs.imageregistry.operator.openshift.io")
		c.isCertain(runbook)
		run := c.succeeds(runbook)
		c.areOnInfra(lab.Registry.Namespace)
		c.rollBack(run, 0)
		c.noneSelectsInfra()
		c.equal(before.Diff(), "")
	})

	c.then("emptyDir warns", func(c cluster) {
		c.patchRegistry(`{"replicas": 1, "storage": {"s3": null, "emptyDir": {}}}`)
		c.warns(runbook, "loses all its images")
	})

	c.then("a single claim warns, and refuses where it cannot follow", func(c cluster) {
		c.RunKubectl(c.t, "wait", "-n", lab.Registry.Namespace, "pvc/images", "--for=jsonpath={.status.phase}=Bound", "--timeout=2m")
		c.patchRegistry(`{"rolloutStrategy": "Recreate", "storage": {"emptyDir": null, "pvc": {"claim": "images"}}}`)
		c.warns(with("openshift-registry", allInfra), "on a single claim")
		c.refuses(runbook).Says("image-registry", "volume")
	})

	c.then("Unmanaged refuses", func(c cluster) {
		c.patchRegistry(`{"managementState": "Unmanaged"}`)
		c.refuses(runbook).Says("The registry is Unmanaged")
	})

	c.then("Removed is skipped, as is what is not installed", func(c cluster) {
		c.patchRegistry(`{"managementState": "Removed"}`)
		for name, skipped := range map[string]string{
			"openshift-registry":   "registry: it is Removed",
			"openshift-router":     "router: there is no IngressController",
			"openshift-monitoring": "monitoring: it is not installed",
		} {
			run := c.JSON(0, with(name, allInfra).run()...)
			c.equal(run.Outputs["skipped"], []any{skipped})
			c.equal(len(run.Changes), 0)
		}
	})
}
