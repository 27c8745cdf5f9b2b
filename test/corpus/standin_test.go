package corpus

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

// shortPatience is for a step that is meant to time out. The steps like it that are
// meant to succeed have as long, also on a busy machine.
const shortPatience = "10s"

var (
	nodeResource  = corev1.SchemeGroupVersion.WithResource("nodes")
	podResource   = corev1.SchemeGroupVersion.WithResource("pods")
	claimResource = corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims")
)

// define installs a CRD that takes any fields, and whose status is written with the rest.
func (w world) define(apiVersion, kind, plural, scope string) schema.GroupVersionResource {
	w.t.Helper()
	group, version, _ := strings.Cut(apiVersion, "/")
	w.Apply(w.t, fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[4]s.%[1]s}
spec:
  group: %[1]s
  scope: %[5]s
  names: {kind: %[3]s, plural: %[4]s}
  versions:
    - {name: %[2]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`,
		group, version, kind, plural, scope))
	return schema.GroupVersionResource{Group: group, Version: version, Resource: plural}
}

// A resident is an object as a stand-in sees it.
type resident struct {
	*unstructured.Unstructured
	w        world
	resource schema.GroupVersionResource
}

// field returns the value at a dotted path as text, or "".
func (r resident) field(path string) string {
	value, _, _ := unstructured.NestedFieldNoCopy(r.Object, strings.Split(path, ".")...)
	if value == nil {
		return ""
	}
	return fmt.Sprint(value)
}

// merge applies a merge patch in YAML.
func (r resident) merge(patch string, subresource ...string) {
	body, err := yaml.YAMLToJSON([]byte(patch))
	if err == nil {
		client := r.w.Dynamic.Resource(r.resource).Namespace(r.GetNamespace())
		_, err = client.Patch(r.w.t.Context(), r.GetName(), types.MergePatchType, body, metav1.PatchOptions{}, subresource...)
	}
	r.w.check(err)
}

// check is for stand-ins, whose requests fail as the test ends.
func (w world) check(err error) {
	if err != nil && w.t.Context().Err() == nil {
		w.t.Error(err)
	}
}

func (w world) residents(resource schema.GroupVersionResource, selector string) (all []resident) {
	list, err := w.Dynamic.Resource(resource).List(w.t.Context(), metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		w.check(err)
		return nil
	}
	for i := range list.Items {
		all = append(all, resident{&list.Items[i], w, resource})
	}
	return all
}

// operate stands in for an operator: it reconciles every object again and again, until the test ends.
func (w world) operate(resource schema.GroupVersionResource, reconcile func(resident)) {
	var loop sync.WaitGroup
	w.t.Cleanup(loop.Wait)
	loop.Go(func() {
		for rest(w.t.Context()) {
			for _, object := range w.residents(resource, "") {
				reconcile(object)
			}
		}
	})
}

func rest(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(200 * time.Millisecond):
		return true
	}
}

// A diary is what stand-ins saw and did, in order.
type diary struct {
	mu      sync.Mutex
	entries []string
}

func (d *diary) note(format string, args ...any) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.entries = append(d.entries, fmt.Sprintf(format, args...))
}

// take returns the entries since the last call.
func (d *diary) take() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	entries := d.entries
	d.entries = nil
	return entries
}

// deployment returns a manifest whose pods have the label app.
func deployment(namespace, name, app string, replicas int) string {
	return fmt.Sprintf(`
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[2]s, namespace: %[1]s, labels: {app: %[3]s}}
spec:
  replicas: %[4]d
  selector: {matchLabels: {app: %[3]s, instance: %[2]s}}
  template:
    metadata: {labels: {app: %[3]s, instance: %[2]s}}
    spec: {containers: [{name: main, image: old}]}`, namespace, name, app, replicas)
}

// serveShop starts three pods in the namespace shop, of which a budget keeps two up.
func (w world) serveShop() {
	w.t.Helper()
	w.Apply(w.t, deployment("shop", "web", "web", 3)+`
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web, namespace: shop}, spec: {minAvailable: 2, selector: {matchLabels: {app: web}}}}`)
	w.WaitSettled(w.t, "shop")
}

// cordoned returns the names of such nodes.
func (w world) cordoned() string {
	var names []string
	for _, node := range w.residents(nodeResource, "") {
		if node.field("spec.unschedulable") == "true" {
			names = append(names, node.GetName())
		}
	}
	return strings.Join(names, " ")
}

// outOfService says which nodes are cordoned, and whether this one still has pods of the shop.
func (w world) outOfService(node string) string {
	if slices.ContainsFunc(w.residents(podResource, "app=web"), func(pod resident) bool { return pod.field("spec.nodeName") == node }) {
		return "not drained, cordoned: " + w.cordoned()
	}
	return "drained, cordoned: " + w.cordoned()
}

// written returns the objects of those resources that the program has written since the mark, in order.
func (w world) written(mark lab.Mark, resources ...string) (names []string) {
	w.t.Helper()
	for _, request := range w.Audit.Since(w.t, mark).By("runbook").Stored() {
		if slices.Contains(resources, request.Resource) {
			names = append(names, request.Name)
		}
	}
	return names
}

// reviewed saves a plan, which must warn of just those kinds of finding, and binds the call to it.
func (w world) reviewed(runbook call, kinds ...string) call {
	w.t.Helper()
	saved := filepath.Join(w.t.TempDir(), "plan.jsonl")
	plan := w.JSON(0, append(runbook.plan(), "--out", saved)...)
	var warned []string
	for _, finding := range plan.Findings {
		if !finding.Allowed {
			warned = append(warned, finding.Kind)
		}
	}
	w.equal(fmt.Sprintf("the warnings among %+v", plan.Findings), warned, kinds)
	return slices.Concat(runbook, call{"--plan", saved})
}

// finishWork waits until the run asks for word that the work is done, calls meanwhile, and
// then gives the very command that the run shows.
func (w world) finishWork(p *drive.Process, meanwhile func()) {
	w.t.Helper()
	command := p.AwaitApproval()
	meanwhile()
	w.Run(append(command, "--yes")...).Exits(0)
}
