package harm_test

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/runbook/runbook/test/lab"
)

const widgetDefinition = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com},
  spec: {group: example.com, scope: Namespaced, names: {plural: widgets, kind: Widget}, versions: [
    {name: v1, served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`

const editWidget = "\n- {name: Edit, patch: {resource: widgets, name: one, merge: {spec: {image: broken}}}}"

// addWidget adds a custom resource that has no operator, and returns a patch that
// makes an object its own.
func (w world) addWidget() (adopt string) {
	w.Apply(w.t, widgetDefinition)
	w.kubectl("wait", "--for=condition=Established", "crd/widgets.example.com")
	w.Apply(w.t, "{apiVersion: example.com/v1, kind: Widget, metadata: {name: one, namespace: shop}, spec: {image: app}}")
	uid := w.kubectl("get", "widget", "one", "-o", "jsonpath={.metadata.uid}")
	return fmt.Sprintf(`{"metadata": {"ownerReferences": [{"apiVersion": "example.com/v1", "kind": "Widget", "name": "one", "uid": %q, "controller": true}]}}`, uid)
}

func TestHarmThroughAnOperatorCounts(t *testing.T) {
	for name, status := range map[string]string{"that reports what it has seen": `{"observedGeneration": 1}`, "that does not": "{}"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, workload("Deployment", "web", "strategy: {type: Recreate},"))
			w.kubectl("patch", "deployment", "web", "-p", w.addWidget())
			w.kubectl("patch", "widget", "one", "--subresource=status", "--type=merge", "-p", `{"status": `+status+"}")
			w.Kubelet.Give(neverReady, lab.WithImage("broken"))
			edited := func(widget *unstructured.Unstructured) bool { return widget.GetGeneration() == 2 }
			w.life.When(schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "widgets"}, edited, func() {
				w.kubectl("set", "image", "deployment/web", "main=broken")
				w.kubectl("patch", "widget", "one", "--subresource=status", "--type=merge", "-p", `{"status": {"observedGeneration": 2}}`)
			})
			w.start(editWidget, "--step-timeout=8s", "--no-rollback").Wait().Says("unhealthy", "it had 1 pod available, and has 0")
		})
	}
}

func TestAnOperatorThatIsStoppedFailsNothing(t *testing.T) {
	w := newWorld(t, workload("Deployment", "web", ""))
	w.kubectl("patch", "deployment", "web", "-p", w.addWidget())
	w.wantWarning(w.run(0, editWidget, "--step-timeout=2s"), "its operator has not acted on step 1 within 2s")
}

func TestAControllerWithoutReplicasIsOwedItsPods(t *testing.T) {
	for name, c := range map[string]struct{ restartPolicy, want string }{
		"that last":             {"Always", "it had 1 pod available, and has 0"},
		"that are meant to end": {"Never", "succeeded"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.Apply(t, `{apiVersion: v1, kind: Pod, metadata: {name: db, namespace: shop, labels: {app: db}},
  spec: {nodeName: n1, restartPolicy: `+c.restartPolicy+`, terminationGracePeriodSeconds: 1, containers: [{name: main, image: app}]}}`)
			w.kubectl("patch", "pod", "db", "-p", w.addWidget())
			w.awaitReady("db", 1)
			w.start("\n- {name: Taint, taint: {name: n1, add: [\"k=v:NoExecute\"]}}", "--step-timeout=4s", "--no-rollback").Wait().Says(c.want)
		})
	}
}
