package lab

import (
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

// The namespaces of the two monitoring stacks.
const (
	MonitoringNamespace   = "openshift-monitoring"
	UserWorkloadNamespace = "openshift-user-workload-monitoring"

	masterLabel = "node-role.kubernetes.io/master"
)

var configMaps = definition{kind: "ConfigMap", plural: "configmaps", versions: []version{{name: "v1"}}}

func monitoringKind(kind, plural string) definition {
	return definition{group: "monitoring.coreos.com", kind: kind, plural: plural, versions: []version{{name: "v1", spec: reflect.TypeFor[struct{}]()}}}
}

// Monitoring is the platform's stack without a ConfigMap, and without the telemeter client, as on
// a disconnected cluster. Its operator follows both ConfigMaps, and stops at an unknown or repeated key.
var Monitoring = Component{
	Namespace: MonitoringNamespace, clusterOperator: "monitoring", operands: monitors, source: &configMaps,
	ownCRDs: []definition{monitoringKind("Prometheus", "prometheuses"), monitoringKind("Alertmanager", "alertmanagers"), monitoringKind("ThanosRuler", "thanosrulers")},
	objects: `---
{apiVersion: monitoring.coreos.com/v1, kind: Prometheus, metadata: {name: k8s, namespace: openshift-monitoring}}
---
{apiVersion: monitoring.coreos.com/v1, kind: Alertmanager, metadata: {name: main, namespace: openshift-monitoring}}
---
{apiVersion: monitoring.coreos.com/v1, kind: Prometheus, metadata: {name: user-workload, namespace: openshift-user-workload-monitoring}}
---
{apiVersion: monitoring.coreos.com/v1, kind: ThanosRuler, metadata: {name: user-workload, namespace: openshift-user-workload-monitoring}}
---
{apiVersion: monitoring.coreos.com/v1, kind: Alertmanager, metadata: {name: user-workload, namespace: openshift-user-workload-monitoring}}
`,
}

// MonitoringWith is [Monitoring] with only those workloads, for a test that need not wait for the others' pods.
func MonitoringWith(workloads ...string) Component {
	smaller := Monitoring
	smaller.operands = func(found snapshot) ([]operand, error) {
		all, err := monitors(found)
		return slices.DeleteFunc(all, func(o operand) bool { return !slices.Contains(workloads, o.name) }), err
	}
	return smaller
}

type monitorConfig struct {
	nodePlacement `json:",inline"`
	Enabled       bool   `json:"enabled"`
	Retention     string `json:"retention"`
}

type platformConfig struct {
	EnableUserWorkload    bool          `json:"enableUserWorkload"`
	PrometheusOperator    monitorConfig `json:"prometheusOperator"`
	PrometheusK8s         monitorConfig `json:"prometheusK8s"`
	AlertmanagerMain      monitorConfig `json:"alertmanagerMain"`
	ThanosQuerier         monitorConfig `json:"thanosQuerier"`
	MetricsServer         monitorConfig `json:"metricsServer"`
	MonitoringPlugin      monitorConfig `json:"monitoringPlugin"`
	KubeStateMetrics      monitorConfig `json:"kubeStateMetrics"`
	OpenShiftStateMetrics monitorConfig `json:"openshiftStateMetrics"`
	TelemeterClient       monitorConfig `json:"telemeterClient"`
}

type userWorkloadConfig struct {
	PrometheusOperator monitorConfig `json:"prometheusOperator"`
	Prometheus         monitorConfig `json:"prometheus"`
	ThanosRuler        monitorConfig `json:"thanosRuler"`
	Alertmanager       monitorConfig `json:"alertmanager"`
}

func monitors(found snapshot) ([]operand, error) {
	s := stack{found, MonitoringNamespace}
	var platform platformConfig
	if err := s.read("cluster-monitoring-config", &platform); err != nil {
		return nil, err
	}
	all := []operand{
		s.operator(platform.PrometheusOperator),
		s.deployment("prometheus-operator-admission-webhook", 2, platform.PrometheusOperator),
		s.statefulSet("prometheus-k8s", "Prometheus", platform.PrometheusK8s),
		s.statefulSet("alertmanager-main", "Alertmanager", platform.AlertmanagerMain),
		s.deployment("thanos-querier", 2, platform.ThanosQuerier),
		s.deployment("metrics-server", 2, platform.MetricsServer),
		s.deployment("monitoring-plugin", 2, platform.MonitoringPlugin),
		s.deployment("kube-state-metrics", 1, platform.KubeStateMetrics),
		s.deployment("openshift-state-metrics", 1, platform.OpenShiftStateMetrics),
	}
	if platform.TelemeterClient.Enabled {
		all = append(all, s.deployment("telemeter-client", 1, platform.TelemeterClient))
	}
	if !platform.EnableUserWorkload {
		return all, nil
	}
	s.namespace = UserWorkloadNamespace
	var user userWorkloadConfig
	if err := s.read("user-workload-monitoring-config", &user); err != nil {
		return nil, err
	}
	all = append(all, s.operator(user.PrometheusOperator),
		s.statefulSet("prometheus-user-workload", "Prometheus", user.Prometheus),
		s.statefulSet("thanos-ruler-user-workload", "ThanosRuler", user.ThanosRuler))
	if user.Alertmanager.Enabled {
		all = append(all, s.statefulSet("alertmanager-user-workload", "Alertmanager", user.Alertmanager))
	}
	return all, nil
}

// A stack is the monitoring in one namespace.
type stack struct {
	found     snapshot
	namespace string
}

// find returns the first object of a kind that is in the namespace and matches, or nil.
func (s stack) find(kind string, matches func(name string) bool) *unstructured.Unstructured {
	i := slices.IndexFunc(s.found[kind], func(o unstructured.Unstructured) bool { return o.GetNamespace() == s.namespace && matches(o.GetName()) })
	if i < 0 {
		return nil
	}
	return &s.found[kind][i]
}

func (s stack) read(configMap string, config any) error {
	object := s.find(configMaps.kind, func(name string) bool { return name == configMap })
	if object == nil {
		return nil
	}
	text, has, _ := unstructured.NestedString(object.Object, "data", "config.yaml")
	if !has {
		return fmt.Errorf("ConfigMap %s has no config.yaml", configMap)
	}
	return yaml.UnmarshalStrict([]byte(text), config)
}

func (s stack) deployment(name string, replicas int32, config monitorConfig) operand {
	monitor := newOperand(deployments, s.namespace, name, replicas)
	config.replaceIn(&monitor.pod)
	if replicas > 1 {
		monitor.strategy, monitor.budget = rolling("1", "25%"), keeping(1)
		monitor.keepApart()
	}
	return monitor
}

func (s stack) statefulSet(name, ownerKind string, config monitorConfig) operand {
	monitor := s.deployment(name, 2, config)
	monitor.resource, monitor.owner = statefulSets, s.find(ownerKind, func(string) bool { return true })
	return monitor
}

// operator runs on the control plane unless it is told otherwise.
func (s stack) operator(config monitorConfig) operand {
	monitor := newOperand(deployments, s.namespace, "prometheus-operator", 1)
	monitor.pod.NodeSelector[masterLabel] = ""
	monitor.pod.Tolerations = []corev1.Toleration{{Key: masterLabel, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}}
	config.replaceIn(&monitor.pod)
	return monitor
}
