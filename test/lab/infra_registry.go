package lab

import (
	"maps"
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type registrySpec struct {
	nodePlacement   `json:",inline"`
	ManagementState string `json:"managementState,omitempty"`
	Replicas        int32  `json:"replicas"`
	RolloutStrategy string `json:"rolloutStrategy,omitempty"`
	Storage         struct {
		EmptyDir *struct{} `json:"emptyDir,omitempty"`
		PVC      *struct {
			Claim string `json:"claim,omitempty"`
		} `json:"pvc,omitempty"`
		S3 *struct {
			Bucket string `json:"bucket,omitempty"`
		} `json:"s3,omitempty"`
	} `json:"storage,omitempty"`
}

var registryConfigs = definition{
	group: "imageregistry.operator.openshift.io", kind: "Config", plural: "configs", clusterScoped: true,
	file:     "00_configs.crd.yaml",
	versions: []version{{name: "v1", spec: reflect.TypeFor[registrySpec]()}},
}

// Registry is the image registry's Config "cluster", with two pods on object storage.
var Registry = Component{
	Namespace: "openshift-image-registry", clusterOperator: "image-registry", operands: registries,
	realCRDs: []definition{registryConfigs}, source: &registryConfigs,
	objects: `{apiVersion: imageregistry.operator.openshift.io/v1, kind: Config, metadata: {name: cluster},
  spec: {managementState: Managed, replicas: 2, storage: {s3: {bucket: images}}}}`,
}

func registries(found snapshot) (all []operand, _ error) {
	for _, config := range found[registryConfigs.kind] {
		spec, err := specOf[registrySpec](&config)
		if err != nil {
			return nil, err
		}
		if spec.ManagementState != "Removed" {
			all = append(all, spec.registry())
		}
	}
	return all, nil
}

func (spec registrySpec) registry() operand {
	registry := newOperand(deployments, "openshift-image-registry", "image-registry", spec.Replicas)
	maps.Copy(registry.pod.NodeSelector, spec.NodeSelector)
	registry.pod.Tolerations, registry.budget = spec.Tolerations, keeping(min(spec.Replicas-1, 1))
	if len(spec.NodeSelector) == 0 {
		for _, key := range []string{corev1.LabelHostname, workerLabel} {
			registry.pod.TopologySpreadConstraints = append(registry.pod.TopologySpreadConstraints, corev1.TopologySpreadConstraint{
				MaxSkew: 1, TopologyKey: key, WhenUnsatisfiable: corev1.DoNotSchedule,
				LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": registry.name}},
			})
		}
	}
	if spec.Replicas == 2 {
		registry.strategy = rolling("1", "1")
		registry.keepApart()
	}
	if spec.RolloutStrategy == string(appsv1.RecreateDeploymentStrategyType) {
		registry.strategy = appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}
	}
	storage := corev1.Volume{Name: "registry-storage"}
	switch {
	case spec.Storage.EmptyDir != nil:
		storage.EmptyDir = &corev1.EmptyDirVolumeSource{}
	case spec.Storage.PVC != nil:
		storage.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: spec.Storage.PVC.Claim}
	default:
		return registry
	}
	registry.pod.Volumes = []corev1.Volume{storage}
	return registry
}
