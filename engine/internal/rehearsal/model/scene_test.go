package model

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/rehearsal/store"
	"github.com/runbook/runbook/engine/internal/workload"
)

// A scene is a World with only the models under test, on a cluster in memory. Its
// namespaced objects are all in the namespace "shop".
type scene struct {
	*World
	t *testing.T
}

// play starts a scene on the manifests, in which each workload already has its pods.
func play(t *testing.T, manifests string, models ...Model) *scene {
	t.Helper()
	source := memory{}
	var workloads []*cluster.Object
	for _, object := range parse(t, manifests) {
		if resourceOf(object).IsWorkload() {
			workloads = append(workloads, object)
		} else {
			source.add(object)
		}
	}
	past := newScene(t, source, daemonSets(), deployments(), statefulSets())
	for _, object := range workloads {
		past.write(nil, object)
	}
	past.Settle(t.Context())
	present := maps.Clone(source)
	for _, resource := range append([]cluster.Resource{cluster.Pods, cluster.ReplicaSets, cluster.Revisions}, cluster.Workloads...) {
		present[resource] = nil
		for _, typed := range must(past.Store.Typed(t.Context(), cluster.Query{Resource: resource})) {
			real := strings.ReplaceAll(change.Show(must(cluster.FromTyped(resource, typed)).Object), store.ImaginedPrefix, "real-")
			present.add(parse(t, strings.ReplaceAll(real, "-new-", "-old-"))[0])
		}
	}
	return newScene(t, present, models...)
}

func newScene(t *testing.T, source memory, models ...Model) *scene {
	s := &scene{NewWorld(store.New(source), nil, models...), t}
	s.Report.Step = "step"
	return s
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// parse reads one object from each line.
func parse(t *testing.T, manifests string) (objects []*cluster.Object) {
	t.Helper()
	for line := range strings.Lines(strings.TrimSpace(manifests)) {
		if strings.TrimSpace(line) == "" {
			continue
		}
		object := &cluster.Object{}
		if err := object.UnmarshalJSON(must(yaml.YAMLToJSON([]byte(strings.TrimSpace(line))))); err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		resource := resourceOf(object)
		object.SetAPIVersion(resource.APIVersion())
		object.SetUID(cmp.Or(object.GetUID(), types.UID(object.GetKind()+"/"+object.GetName())))
		if resource.Namespaced {
			object.SetNamespace("shop")
		}
		objects = append(objects, object)
	}
	return objects
}

var served = append(slices.DeleteFunc(Reads(All()...), func(r cluster.Resource) bool { return r.Kind == "" }), cluster.ConfigMaps,
	cluster.Accounts, cluster.CronJobs, cluster.Priorities,
	cluster.Resource{Group: pools.Group, Version: "v1", Plural: pools.Plural, Kind: "MachineConfigPool"},
	cluster.Resource{Group: schedulers.Group, Version: "v1", Plural: schedulers.Plural, Kind: "Scheduler"},
)

func resourceOf(object *cluster.Object) cluster.Resource {
	return served[slices.IndexFunc(served, func(r cluster.Resource) bool { return r.Kind == object.GetKind() })]
}

// memory is a cluster.Source. It serves a custom resource only if it has an object of it.
type memory map[cluster.Resource][]*cluster.Object

func (m memory) add(object *cluster.Object) {
	m[resourceOf(object)] = append(m[resourceOf(object)], object)
}

func (m memory) Resolve(_ context.Context, name string) (cluster.Resource, error) {
	var catalog cluster.Catalog
	for _, resource := range served {
		if !resource.IsCustom() || m[resource] != nil {
			catalog = append(catalog, cluster.Served{Resource: resource})
		}
	}
	return catalog.Resolve(name)
}

func (memory) Schema(context.Context, cluster.Resource) (*cluster.Schema, error) { return nil, nil }

func (m memory) Objects(_ context.Context, q cluster.Query) ([]*cluster.Object, error) {
	return slices.DeleteFunc(slices.Clone(m[q.Resource]), func(o *cluster.Object) bool { return !q.Matches(o, cluster.NodeOf(o)) }), nil
}

func (m memory) Typed(ctx context.Context, q cluster.Query) (typed []metav1.Object, _ error) {
	for _, object := range must(m.Objects(ctx, q)) {
		typed = append(typed, must(cluster.ToTyped(object)))
		cluster.Trim(typed[len(typed)-1])
	}
	return typed, nil
}

// nodes gives Ready nodes of 4 CPUs, each with its name in the label "host".
func nodes(names ...string) (manifests string) {
	for _, name := range names {
		manifests += node(name, "", "True")
	}
	return manifests
}

func node(name, spec, ready string) string {
	return fmt.Sprintf("{kind: Node, metadata: {name: %s, labels: {host: %[1]s}}, spec: {%s}, status: {allocatable: {cpu: 4, memory: 8Gi, pods: 110}, conditions: [{type: Ready, status: '%s'}]}}\n", name, spec, ready)
}

// app gives a workload named "web". Its spec and its pods' spec get those fields too.
func app(kind, spec, podSpec string) string {
	if !strings.Contains(podSpec, "containers:") {
		podSpec = "containers: [{name: main}], " + podSpec
	}
	return fmt.Sprintf("{kind: %s, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {%s}}, %s}}\n", kind, podSpec, spec)
}

// pod gives a Ready pod. Its metadata and its spec get those fields too.
func pod(name, node, metadata, spec string) string {
	if !strings.Contains(spec, "containers:") {
		spec = "containers: [{name: main}], " + spec
	}
	return fmt.Sprintf("{kind: Pod, metadata: {name: %s, %s}, spec: {nodeName: '%s', %s}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}\n", name, metadata, node, spec)
}

// ownedBy gives the metadata of a pod whose controller is named "web".
func ownedBy(apiVersion, kind string) string {
	return fmt.Sprintf("labels: {app: web}, ownerReferences: [{apiVersion: %s, kind: %s, name: web, uid: %[2]s/web, controller: true}]", apiVersion, kind)
}

func (s *scene) write(before, after *cluster.Object) {
	object := cmp.Or(before, after)
	must(s.Commit(s.t.Context(), Commit{Write: cluster.Write{Ref: resourceOf(object).Ref(object), Before: before, After: after}}))
}

// get returns the object that "Kind/name" names, or nil.
func (s *scene) get(name string) *cluster.Object {
	kind, name, _ := strings.Cut(name, "/")
	named := parse(s.t, fmt.Sprintf("{kind: %s, metadata: {name: %s}}", kind, name))[0]
	return must(cluster.Get(s.t.Context(), s.Store, resourceOf(named).Ref(named)))
}

// set gives the field at a dotted path a value in YAML, as a step would, and settles.
func (s *scene) set(name, path, value string) {
	var parsed any
	if err := yaml.Unmarshal([]byte(value), &parsed); err != nil {
		s.t.Fatal(err)
	}
	before := s.get(name)
	after := before.DeepCopy()
	change.Keys(strings.Split(path, ".")...).Set(after.Object, parsed)
	s.write(before, after)
	s.Settle(s.t.Context())
}

func (s *scene) create(manifest string) {
	s.write(nil, parse(s.t, manifest)[0])
	s.Settle(s.t.Context())
}

func (s *scene) delete(name string) {
	s.write(s.get(name), nil)
	s.Settle(s.t.Context())
}

func (s *scene) pods() []*corev1.Pod {
	return must(cluster.List[*corev1.Pod](s.t.Context(), s.Store, cluster.Query{Resource: cluster.Pods}))
}

func (s *scene) evict(pod *corev1.Pod) error {
	defer s.Settle(s.t.Context())
	return s.Budgets.Evict(s.t.Context(), cluster.Removal{Pod: pod, Cause: cluster.ByDrain})
}

// stuck gives up a wait for everything in the namespace, and reports whether it is sure to fail.
func (s *scene) stuck() bool {
	var on []types.UID
	for _, resource := range append([]cluster.Resource{cluster.Pods}, cluster.Workloads...) {
		for _, object := range must(s.Store.Typed(s.t.Context(), cluster.Query{Resource: resource})) {
			on = append(on, object.GetUID())
		}
	}
	return s.Stuck(s.t.Context(), on)
}

// admit returns a pod with that spec as admission leaves it.
func (s *scene) admit(spec string) (*corev1.Pod, error) {
	admitted := must(cluster.ToTyped(parse(s.t, pod("new", "", "", spec))[0])).(*corev1.Pod)
	return admitted, s.Admit(s.t.Context(), admitted)
}

// wantPods compares the pods with a sorted list like "new@n1 new@ old@n2". One that
// is on a node but not Ready ends in "!".
func (s *scene) wantPods(want string) {
	s.t.Helper()
	var got []string
	for _, pod := range s.pods() {
		word := "old@" + pod.Spec.NodeName
		if store.Imagined(pod.UID) {
			word = "new@" + pod.Spec.NodeName
		}
		if pod.Spec.NodeName != "" && !workload.Ready(pod) {
			word += "!"
		}
		got = append(got, word)
	}
	slices.Sort(got)
	if strings.Join(got, " ") != want {
		s.t.Errorf("the pods are %q, not %q", strings.Join(got, " "), want)
	}
}

// wantFindings ends the step, and matches each "kind object: cause" with its pattern.
func (s *scene) wantFindings(patterns ...string) {
	s.t.Helper()
	s.Review(s.t.Context())
	var got []string
	for _, f := range s.Report.findings {
		got = append(got, fmt.Sprintf("%s %s: %s", f.Kind, f.Object, f.Cause))
	}
	if !slices.EqualFunc(got, patterns, func(line, pattern string) bool { return regexp.MustCompile(pattern).MatchString(line) }) {
		s.t.Errorf("the findings are %q, not %q", got, patterns)
	}
}

// wantUnchecked fails unless something with those words could not be checked.
func (s *scene) wantUnchecked(words string) {
	s.t.Helper()
	if !strings.Contains(strings.Join(s.Report.Gaps(), "\n"), words) {
		s.t.Errorf("%q is not among what was unchecked: %q", words, s.Report.Gaps())
	}
}

// wantError fails unless err has those words, or with "" is nil.
func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if (err == nil) != (words == "") || err != nil && !strings.Contains(err.Error(), words) {
		t.Errorf("the error is %v, not %q", err, words)
	}
}

const (
	templateSelector = "spec.template.spec.nodeSelector"
	noExecute        = "[{key: k, effect: NoExecute}]"
)
