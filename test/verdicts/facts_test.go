package verdicts

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A fact is one thing that somebody can set on an object, such as "label pool".
type fact struct {
	object
	field string
}

// facts hold all that people and runbooks have set, and nothing of the control plane's.
type facts map[fact]string

const (
	exists = "existence"
	yes    = "yes"
	// unjudged is the value of exists for an object whose fields may be anything.
	unjudged = "unjudged"

	defaultTolerations  = "scheduler.alpha.kubernetes.io/defaultTolerations"
	defaultNodeSelector = "scheduler.alpha.kubernetes.io/node-selector"
	stateNamespace      = "runbook-system"
)

// bookkeeping holds the annotations that change without anybody asking.
var bookkeeping = []string{
	"deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation",
	"kubectl.kubernetes.io/last-applied-configuration", colleague + "/beat",
}

func (f facts) addObject(kind string, meta metav1.Object) object {
	o := objectOf(kind, meta)
	f[fact{o, exists}] = yes
	f.addAll(o, "label", meta.GetLabels())
	f.addAll(o, "annotation", meta.GetAnnotations())
	for _, key := range bookkeeping {
		delete(f, fact{o, "annotation " + key})
	}
	return o
}

func (f facts) addAll(o object, group string, values map[string]string) {
	for key, value := range values {
		f[fact{o, group + " " + key}] = value
	}
}

func (f facts) addNode(node *corev1.Node) {
	o := f.addObject("node", node)
	if node.Spec.Unschedulable {
		f[fact{o, "cordon"}] = yes
	}
	for _, taint := range node.Spec.Taints {
		if !managed(taint) {
			f[fact{o, "taint " + taint.ToString()}] = yes
		}
	}
}

func (f facts) addNamespace(namespace *corev1.Namespace) {
	if namespace.Name == stateNamespace {
		return
	}
	o := f.addObject("namespace", namespace)
	var tolerations []corev1.Toleration
	if json.Unmarshal([]byte(namespace.Annotations[defaultTolerations]), &tolerations) == nil && len(tolerations) > 0 {
		delete(f, fact{o, "annotation " + defaultTolerations})
		f.addTolerations(o, tolerations)
	}
}

func (f facts) addTemplate(o object, template corev1.PodSpec) {
	f[fact{o, "image"}] = template.Containers[0].Image
	f.addAll(o, "nodeSelector", template.NodeSelector)
	f.addTolerations(o, template.Tolerations)
	if template.Affinity != nil {
		f[fact{o, "affinity"}] = template.Affinity.String()
	}
}

func (f facts) addTolerations(o object, tolerations []corev1.Toleration) {
	for _, t := range tolerations {
		taint := corev1.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect}
		f[fact{o, "toleration " + taint.ToString()}] = yes
	}
}

// drop removes the object's facts whose fields begin with prefix.
func (f facts) drop(o object, prefix string) {
	maps.DeleteFunc(f, func(key fact, _ string) bool { return key.object == o && strings.HasPrefix(key.field, prefix) })
}

// An edit is what somebody means to do to the facts.
type edit func(facts)

func set(o object, field, value string) edit { return func(f facts) { f[fact{o, field}] = value } }

func drop(o object, prefix string) edit { return func(f facts) { f.drop(o, prefix) } }

// after returns the facts as the edits would leave them.
func (f facts) after(edits ...edit) facts {
	edited := maps.Clone(f)
	for _, e := range edits {
		e(edited)
	}
	return edited
}

// differing returns the facts that have another value in other, or none, in order.
func (f facts) differing(other facts) []fact {
	all := maps.Clone(f)
	maps.Copy(all, other)
	keys := slices.DeleteFunc(slices.Collect(maps.Keys(all)), func(key fact) bool { return f.show(key) == other.show(key) })
	slices.SortFunc(keys, func(a, b fact) int {
		return cmp.Or(cmp.Compare(a.String(), b.String()), cmp.Compare(a.field, b.field))
	})
	return keys
}

func (f facts) show(key fact) string {
	if value, found := f[key]; found {
		return fmt.Sprintf("%q", value)
	}
	return "absent"
}

// unmet says where got is not as f wants it. A node that has joined is nobody's fault.
func (f facts) unmet(got facts) (faults []string) {
	for _, key := range f.differing(got) {
		wanted := f[fact{key.object, exists}]
		if wanted == unjudged || key.kind == "node" && wanted == "" {
			continue
		}
		faults = append(faults, fmt.Sprintf("%s: %s is %s, and should be %s", key.object, key.field, got.show(key), f.show(key)))
	}
	return faults
}
