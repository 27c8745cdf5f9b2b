package schedule

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/runbook/runbook/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// decode reads the inside of a YAML flow mapping.
func decode[T any](fields string) *T {
	value := new(T)
	if err := yaml.UnmarshalStrict([]byte("{"+fields+"}"), value); err != nil {
		panic(fields + ": " + err.Error())
	}
	return value
}

func labelSet(text string) map[string]string {
	set, err := labels.ConvertSelectorToLabelsMap(text)
	if err != nil {
		panic(err)
	}
	return set
}

func quantities(text string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for name, value := range labelSet(text) {
		list[corev1.ResourceName(name)] = resource.MustParse(value)
	}
	return list
}

// newNode has 4 CPUs, 8Gi and room for 110 pods.
func newNode(name, labels string, taints ...string) *corev1.Node {
	return lab.Node{Name: name, Labels: labelSet(labels), Taints: taints, Allocatable: quantities("cpu=4,memory=8Gi,pods=110")}.Object()
}

// newPod takes a name with or without a namespace, which is shop by default.
func newPod(name, labels, spec string) *corev1.Pod {
	namespace, name, ok := strings.Cut(name, "/")
	if !ok {
		namespace, name = "shop", namespace
	}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: labelSet(labels)},
		Spec:       *decode[corev1.PodSpec](spec),
	}
}

func with[T any](value *T, edit func(*T)) *T {
	edit(value)
	return value
}

const required = "requiredDuringSchedulingIgnoredDuringExecution"

func nodeTerms(terms string) string {
	return "affinity: {nodeAffinity: {" + required + ": {nodeSelectorTerms: [" + terms + "]}}}"
}

func near(terms string) string { return "affinity: {podAffinity: {" + required + ": [" + terms + "]}}" }
func avoids(terms string) string {
	return "affinity: {podAntiAffinity: {" + required + ": [" + terms + "]}}"
}

func appTerm(app, topologyKey, more string) string {
	return "{labelSelector: {matchLabels: {app: " + app + "}}, topologyKey: " + topologyKey + ", " + more + "}"
}

func spreads(app, topologyKey, more string) string {
	return "topologySpreadConstraints: [" + appTerm(app, topologyKey, "maxSkew: 1, whenUnsatisfiable: DoNotSchedule, "+more) + "]"
}

func requests(list string) string { return "containers: [{resources: {requests: {" + list + "}}}]" }
func mounts(claim string) string {
	return "volumes: [{name: data, persistentVolumeClaim: {claimName: " + claim + "}}]"
}

func stateOf(nodes []*corev1.Node, pods ...*corev1.Pod) *State {
	s := NewState()
	for _, pod := range pods {
		s.AddPod(pod)
	}
	for _, node := range nodes {
		s.SetNode(node)
	}
	return s
}
