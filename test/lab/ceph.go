package lab

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// ODFRelease chooses the Ceph CSI operator's API and behaviour.
type ODFRelease string

const (
	// ODF419 serves v1alpha1, rolls controllers at 25%/25%, and ignores nodePlugin.affinity.
	ODF419 ODFRelease = "4.19"
	// ODF420 adds v1 and the csi-addons DaemonSet.
	ODF420 ODFRelease = "4.20"
	// ODF421 recreates controllers and obeys nodePlugin.affinity. It serves v1 alone, as upstream does.
	ODF421 ODFRelease = "4.21"
)

var cephVersions = map[ODFRelease][]string{ODF419: {"v1alpha1"}, ODF420: {"v1", "v1alpha1"}, ODF421: {"v1"}}

type operatorConfigSpec struct {
	DriverSpecDefaults driverSpec `json:"driverSpecDefaults,omitempty"`
}

type driverSpec struct {
	ClusterName      string            `json:"clusterName,omitempty"`
	DeployCSIAddons  *bool             `json:"deployCsiAddons,omitempty"`
	ControllerPlugin *controllerPlugin `json:"controllerPlugin,omitempty"`
	NodePlugin       *nodePlugin       `json:"nodePlugin,omitempty"`
}

// pluginPods holds what the two plugins of a Ceph CSI Driver have in common.
type pluginPods struct {
	Labels            map[string]string   `json:"labels,omitempty"`
	Annotations       map[string]string   `json:"annotations,omitempty"`
	PriorityClassName string              `json:"priorityClassName,omitempty"`
	Affinity          *corev1.Affinity    `json:"affinity,omitempty"`
	Tolerations       []corev1.Toleration `json:"tolerations,omitempty"`
}

type controllerPlugin struct {
	pluginPods         `json:",inline"`
	Replicas           *int32                     `json:"replicas,omitempty"`
	HostNetwork        bool                       `json:"hostNetwork,omitempty"`
	DeploymentStrategy *appsv1.DeploymentStrategy `json:"deploymentStrategy,omitempty"`
}

type nodePlugin struct {
	pluginPods     `json:",inline"`
	KubeletDirPath string                          `json:"kubeletDirPath,omitempty"`
	UpdateStrategy *appsv1.DaemonSetUpdateStrategy `json:"updateStrategy,omitempty"`
	Topology       *struct {
		DomainLabels []string `json:"domainLabels"`
	} `json:"topology,omitempty"`
}

func cephDefinitions(release ODFRelease) (drivers, configs definition) {
	drivers = definition{group: "csi.ceph.io", kind: "Driver", plural: "drivers"}
	configs = definition{group: "csi.ceph.io", kind: "OperatorConfig", plural: "operatorconfigs"}
	for _, name := range cephVersions[release] {
		drivers.versions = append(drivers.versions, version{name: name, spec: reflect.TypeFor[driverSpec]()})
		configs.versions = append(configs.versions, version{name: name, spec: reflect.TypeFor[operatorConfigSpec]()})
	}
	return drivers, configs
}

// withDefaults fills a Driver in from the OperatorConfig. A plugin that is
// absent takes its defaults whole. One that is present takes them field by
// field, and never hostNetwork, deploymentStrategy or topology.
func (s driverSpec) withDefaults(defaults driverSpec) driverSpec {
	s.DeployCSIAddons = cmp.Or(s.DeployCSIAddons, defaults.DeployCSIAddons, new(false))

	controller := cmp.Or(defaults.ControllerPlugin, &controllerPlugin{})
	s.ControllerPlugin = new(*cmp.Or(s.ControllerPlugin, controller))
	s.ControllerPlugin.inherit(controller.pluginPods)
	s.ControllerPlugin.Replicas = cmp.Or(s.ControllerPlugin.Replicas, controller.Replicas, new(int32(2)))

	node := cmp.Or(defaults.NodePlugin, &nodePlugin{})
	s.NodePlugin = new(*cmp.Or(s.NodePlugin, node))
	s.NodePlugin.inherit(node.pluginPods)
	s.NodePlugin.KubeletDirPath = cmp.Or(s.NodePlugin.KubeletDirPath, node.KubeletDirPath, "/var/lib/kubelet")
	s.NodePlugin.UpdateStrategy = cmp.Or(s.NodePlugin.UpdateStrategy, node.UpdateStrategy, &appsv1.DaemonSetUpdateStrategy{})
	return s
}

// inherit takes the defaults of absent fields. An empty list is not absent.
func (p *pluginPods) inherit(defaults pluginPods) {
	p.PriorityClassName = cmp.Or(p.PriorityClassName, defaults.PriorityClassName)
	p.Affinity = cmp.Or(p.Affinity, defaults.Affinity)
	if p.Tolerations == nil {
		p.Tolerations = defaults.Tolerations
	}
	if p.Labels == nil {
		p.Labels = defaults.Labels
	}
	if p.Annotations == nil {
		p.Annotations = defaults.Annotations
	}
}

// cephOperator stands in for the Ceph CSI operator.
type cephOperator struct {
	*Operator
	release ODFRelease
}

func (c cephOperator) reconcileDrivers(ctx context.Context, found snapshot) error {
	var config operatorConfigSpec
	for _, object := range found["OperatorConfig"] {
		if object.GetNamespace() == ODFNamespace && object.GetName() == operatorConfigName {
			var err error
			if config, err = specOf[operatorConfigSpec](&object); err != nil {
				return err
			}
		}
	}
	var wanted []workload
	for _, driver := range found["Driver"] {
		spec, err := specOf[driverSpec](&driver)
		if err != nil {
			return err
		}
		spec = spec.withDefaults(config.DriverSpecDefaults)
		wanted = append(wanted, c.controllers(&driver, *spec.ControllerPlugin))
		wanted = append(wanted, c.nodePlugins(&driver, *spec.NodePlugin, *spec.DeployCSIAddons)...)
	}
	return c.converge(ctx, "Driver", wanted)
}

func (p pluginPods) template(app, container string) appsv1.DaemonSetSpec {
	selector, template := podsOf("app", app, corev1.PodSpec{
		Containers:        []corev1.Container{{Name: container, Image: container}},
		PriorityClassName: p.PriorityClassName,
		Affinity:          p.Affinity.DeepCopy(),
		Tolerations:       p.Tolerations,
	})
	maps.Copy(template.Labels, p.Labels)
	template.Labels["app"] = app
	template.Annotations = p.Annotations
	return appsv1.DaemonSetSpec{Selector: selector, Template: template}
}

func (c cephOperator) controllers(driver *unstructured.Unstructured, plugin controllerPlugin) workload {
	name := driver.GetName() + "-ctrlplugin"
	pods := plugin.template(name, "csi-provisioner")
	spec := &appsv1.DeploymentSpec{Replicas: plugin.Replicas, Selector: pods.Selector, Template: pods.Template}
	pod := &spec.Template.Spec
	pod.HostNetwork = plugin.HostNetwork
	pod.Affinity = cmp.Or(pod.Affinity, &corev1.Affinity{})
	pod.Affinity.PodAntiAffinity = cmp.Or(pod.Affinity.PodAntiAffinity, spreadByHost(spec.Selector))
	if plugin.DeploymentStrategy != nil {
		spec.Strategy = *plugin.DeploymentStrategy
	} else if c.release >= ODF421 {
		spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	}
	return workload{objectKey{deployments, driver.GetNamespace(), name}, driver, spec}
}

func (c cephOperator) nodePlugins(driver *unstructured.Unstructured, plugin nodePlugin, addons bool) []workload {
	if c.release < ODF421 {
		plugin.Affinity = nil
	}
	daemonSet := func(suffix, container string) (workload, *corev1.PodSpec) {
		name := driver.GetName() + suffix
		spec := plugin.template(name, container)
		spec.UpdateStrategy = *plugin.UpdateStrategy
		mountHostPath(&spec.Template.Spec, "plugin-dir", plugin.KubeletDirPath+"/plugins/"+driver.GetName(), "/csi")
		return workload{objectKey{daemonSets, driver.GetNamespace(), name}, driver, &spec}, &spec.Template.Spec
	}

	plugins, pod := daemonSet("-nodeplugin", "csi-plugin")
	pod.HostNetwork = true
	mountHostPath(pod, "registration-dir", plugin.KubeletDirPath+"/plugins_registry", "/registration")
	pod.Containers[0].Args = []string{"--nodeserver=true", "--drivername=" + driver.GetName()}
	if plugin.Topology != nil && strings.HasSuffix(driver.GetName(), "rbd.csi.ceph.com") {
		pod.Containers[0].Args = append(pod.Containers[0].Args, "--domainlabels="+strings.Join(plugin.Topology.DomainLabels, ","))
	}
	if !addons || c.release < ODF420 {
		return []workload{plugins}
	}
	sidecars, _ := daemonSet("-nodeplugin-csi-addons", "csi-addons")
	return []workload{plugins, sidecars}
}

func mountHostPath(pod *corev1.PodSpec, name, hostPath, mountPath string) {
	pod.Volumes = append(pod.Volumes, corev1.Volume{
		Name: name, VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: hostPath}},
	})
	pod.Containers[0].VolumeMounts = append(pod.Containers[0].VolumeMounts, corev1.VolumeMount{Name: name, MountPath: mountPath})
}
