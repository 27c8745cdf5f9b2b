package corpus

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/runbook/runbook/test/lab"
)

const smallPrometheus = `
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: ssd}, provisioner: example.com/ssd, allowVolumeExpansion: true}
---
apiVersion: monitoring.coreos.com/v1
kind: Prometheus
metadata: {name: main, namespace: monitoring}
spec: {storage: {volumeClaimTemplate: {spec: {resources: {requests: {storage: 1Gi}}}}}}`

const prometheusVolume = `
apiVersion: v1
kind: PersistentVolume
metadata: {name: volume-%[1]d}
spec:
  storageClassName: ssd
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  csi: {driver: example.com, volumeHandle: volume-%[1]d}
  claimRef: {namespace: monitoring, name: data-prometheus-main-%[1]d}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data-prometheus-main-%[1]d, namespace: monitoring, labels: {operator.prometheus.io/name: main, app.kubernetes.io/name: prometheus}}
spec: {storageClassName: ssd, volumeName: volume-%[1]d, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`

func prometheusSet(owner resident) string {
	return fmt.Sprintf(`
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: prometheus-main
  namespace: monitoring
  labels: {operator.prometheus.io/name: main}
  ownerReferences: [{apiVersion: monitoring.coreos.com/v1, kind: Prometheus, name: main, uid: %s, controller: true}]
spec:
  replicas: 2
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: prometheus}}
  template:
    metadata: {labels: {app: prometheus}}
    spec: {containers: [{name: prometheus, image: prometheus}]}
  volumeClaimTemplates:
    - {metadata: {name: data}, spec: {storageClassName: ssd, accessModes: [ReadWriteOnce], resources: {requests: {storage: %s}}}}`,
		owner.GetUID(), owner.field(prometheusSize))
}

const prometheusSize = "spec.storage.volumeClaimTemplate.spec.resources.requests.storage"

// operatePrometheus replaces a StatefulSet of another size along with its pods, as the real operator does.
func operatePrometheus(w world, prometheus resident) {
	if prometheus.field("spec.paused") == "true" {
		return
	}
	sets := w.Client.AppsV1().StatefulSets("monitoring")
	switch set, err := sets.Get(w.t.Context(), "prometheus-main", metav1.GetOptions{}); {
	case apierrors.IsNotFound(err):
		w.check(w.ApplyYAML(w.t.Context(), prometheusSet(prometheus)))
	case err == nil && set.Spec.VolumeClaimTemplates[0].Spec.Resources.Requests.Storage().String() != prometheus.field(prometheusSize):
		w.t.Error("the operator would replace the StatefulSet, and restart its pods")
	}
}

func TestPrometheusGrowVolumes(t *testing.T) {
	w := newWorld(t)
	prometheuses := w.define("monitoring.coreos.com/v1", "Prometheus", "prometheuses", "Namespaced")
	w.Apply(t, smallPrometheus+"\n---"+fmt.Sprintf(prometheusVolume, 0)+"\n---"+fmt.Sprintf(prometheusVolume, 1))
	w.operate(prometheuses, func(prometheus resident) { operatePrometheus(w, prometheus) })
	w.WaitSettled(t, "monitoring", "prometheus-main")
	w.operate(claimResource, func(claim resident) {
		if size := claim.field("spec.resources.requests.storage"); size != claim.field("status.capacity.storage") {
			claim.merge("status: {capacity: {storage: "+size+"}}", "status")
		}
	})
	var full atomic.Bool
	w.Life(t).Mutate("persistentvolumeclaims", lab.Mutation(func(claim *unstructured.Unstructured) error {
		// Only the run meets this, since a plan pauses nothing.
		if full.Load() && claim.GetName() == "data-prometheus-main-1" && w.residents(prometheuses, "")[0].field("spec.paused") == "true" {
			return errors.New("the storage is full")
		}
		return nil
	}))
	get := func(resource, path string) string {
		return w.kubectl("get", resource, "-n", "monitoring", "-o", "jsonpath={.items[*]"+path+"}")
	}
	pods := get("pods", ".metadata.uid")
	runbook := example("prometheus-grow-volumes", "namespace=monitoring", "name=main")

	w.sub("the volumes grow under the running pods", func(w world) {
		// The plan warns that the StatefulSet is the operator's.
		w.JSON(0, w.reviewed(runbook.set("size=2Gi")).run()...)
		w.equal("the claims", get("pvc", ".status.capacity.storage"), "2Gi 2Gi")
		w.equal("the template", get("statefulsets", ".spec.volumeClaimTemplates[0].spec.resources.requests.storage"), "2Gi")
		w.equal("paused", get("prometheuses", ".spec.paused"), "")
		w.equal("the pods", get("pods", ".metadata.uid"), pods)
	})

	w.sub("the operator stays paused while a claim cannot grow", func(w world) {
		full.Store(true)
		run := w.JSON(4, runbook.set("size=3Gi").run()...)
		run.Says("the storage is full")
		w.equal("the claims", get("pvc", ".spec.resources.requests.storage"), "3Gi 2Gi")
		w.equal("paused", get("prometheuses", ".spec.paused"), "true")

		full.Store(false)
		w.JSON(0, "resume", run.RunID, "--yes")
		w.equal("the claims at the end", get("pvc", ".status.capacity.storage"), "3Gi 3Gi")
		w.equal("paused at the end", get("prometheuses", ".spec.paused"), "")
		w.equal("the pods", get("pods", ".metadata.uid"), pods)
	})
}
