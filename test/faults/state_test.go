package faults_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/test/lab"
)

// foreignPrefix starts the taints and annotations that the tests' own writers add.
const foreignPrefix = "faults.runbook.test/"

var builtInResources = []schema.GroupVersionResource{
	{Version: "v1", Resource: "nodes"},
	{Version: "v1", Resource: "namespaces"},
	{Version: "v1", Resource: "configmaps"},
	{Group: "apps", Version: "v1", Resource: "deployments"},
	{Group: "apps", Version: "v1", Resource: "statefulsets"},
	{Group: "apps", Version: "v1", Resource: "daemonsets"},
}

// An object is named as in "nodes/infra-1" or "deployments/shop/web".
type object string

func objectOf(resource, namespace, name string) object {
	if resource == "namespaces" {
		namespace = "" // the audit log puts a namespace inside itself
	}
	return object(path.Join(resource, namespace, name))
}

// A field is one value in the cluster. Its path is spelt as in the program's output.
type field struct {
	object object
	path   string
}

func (f field) String() string { return string(f.object) + " " + f.path }

// overlaps reports whether two fields are the same, or one lies within the other.
func (f field) overlaps(g field) bool {
	within := func(inner, outer string) bool {
		return inner == outer || outer == "" || strings.HasPrefix(inner, outer+".") || strings.HasPrefix(inner, outer+"[")
	}
	return f.object == g.object && (within(f.path, g.path) || within(g.path, f.path))
}

// A state is the cluster at one time, read and compared with none of the program's code.
type state struct {
	objects map[object]stored
	// values holds each field as JSON.
	values map[field]string
	// placements holds the rules by which the pods were placed, each with one such pod.
	placements map[string]*corev1.Pod
}

type stored struct {
	*unstructured.Unstructured
	resource schema.GroupVersionResource
}

func capture(t *testing.T, l *lab.Lab, custom ...schema.GroupVersionResource) state {
	t.Helper()
	s := state{objects: map[object]stored{}, values: map[field]string{}, placements: map[string]*corev1.Pod{}}
	for _, resource := range slices.Concat(builtInResources, custom) {
		list, err := l.Dynamic.Resource(resource).List(t.Context(), metav1.ListOptions{})
		must(t, err)
		for _, item := range list.Items {
			if item.GetName() == stateNamespace || item.GetName() == "kube-root-ca.crt" || item.GetNamespace() == metav1.NamespaceSystem {
				continue
			}
			name := objectOf(resource.Resource, item.GetNamespace(), item.GetName())
			s.objects[name] = stored{&item, resource}
			s.add(field{name, "metadata.name"}, item.GetName())
			for _, part := range []string{"metadata.labels", "metadata.annotations", "spec", "data"} {
				value, _, _ := unstructured.NestedFieldNoCopy(item.Object, strings.Split(part, ".")...)
				s.add(field{name, part}, value)
			}
		}
	}
	pods, err := l.Client.CoreV1().Pods("").List(t.Context(), metav1.ListOptions{})
	must(t, err)
	for _, pod := range pods.Items {
		if pod.DeletionTimestamp == nil {
			s.placements[placementOf(&pod)] = &pod
		}
	}
	return s
}

func placementOf(pod *corev1.Pod) string {
	rules := corev1.PodSpec{NodeSelector: pod.Spec.NodeSelector, Tolerations: pod.Spec.Tolerations}
	if owner := metav1.GetControllerOf(pod); owner == nil || owner.Kind != "DaemonSet" {
		rules.Affinity = pod.Spec.Affinity // a DaemonSet's pod has its node's name there
	}
	return fmt.Sprint(pod.Namespace, pod.Labels["app"], toJSON(rules))
}

func toJSON(value any) string {
	text, _ := json.Marshal(value) // it came from JSON
	return string(text)
}

var (
	plainKey = regexp.MustCompile(`^[\w-]+$`)
	// ignored are the controllers' counters, and the edits of the tests' own writers.
	ignored = regexp.MustCompile(`kubernetes.io/revision"|daemonset.template.generation"|` + foreignPrefix)
)

// add descends into maps and a node's taints. Any other list is one value.
func (s state) add(f field, value any) {
	if value == nil || ignored.MatchString(f.path) {
		return
	}
	if fields, isMap := value.(map[string]any); isMap && (len(fields) > 0 || f.path == "spec") {
		for key, inner := range fields {
			if plainKey.MatchString(key) {
				s.add(field{f.object, f.path + "." + key}, inner)
			} else {
				s.add(field{f.object, fmt.Sprintf("%s[%q]", f.path, key)}, inner)
			}
		}
	} else if f.path == "spec.taints" {
		for _, entry := range value.([]any) {
			taint := entry.(map[string]any)
			s.add(field{f.object, fmt.Sprintf("%s[%s:%s]", f.path, taint["key"], taint["effect"])}, fmt.Sprint(taint["value"]))
		}
	} else {
		s.values[f] = toJSON(value)
	}
}

// differences returns the fields in which two states differ, in order.
func (s state) differences(other state) []field {
	all := maps.Clone(s.values)
	maps.Copy(all, other.values)
	maps.DeleteFunc(all, func(f field, _ string) bool { return s.values[f] == other.values[f] })
	return slices.SortedFunc(maps.Keys(all), func(a, b field) int { return strings.Compare(a.String(), b.String()) })
}

// mustBe fails the test unless s is the wanted state, down to its pods.
func (s state) mustBe(t *testing.T, what string, want state) {
	t.Helper()
	s.mustHaveFields(t, what, want, nil)
	for placement, pod := range s.placements {
		if want.placements[placement] == nil {
			t.Errorf("not %s: a pod is placed by %s: %s", what, placement, toJSON(pod))
		}
	}
}

// mustHaveFields fails the test unless all objects but the exempt are as wanted.
func (s state) mustHaveFields(t *testing.T, what string, want state, exempt map[object]bool) {
	t.Helper()
	for _, f := range s.differences(want) {
		if !exempt[f.object] {
			t.Errorf("not %s: %s is [%s], want [%s]", what, f, s.values[f], want.values[f])
		}
	}
}

// dependents returns what an object owns, at any depth.
func (s state) dependents(owner types.UID) (names []object) {
	for name, o := range s.objects {
		if controller := metav1.GetControllerOf(o); controller != nil && controller.UID == owner {
			names = append(append(names, name), s.dependents(o.GetUID())...)
		}
	}
	return names
}
