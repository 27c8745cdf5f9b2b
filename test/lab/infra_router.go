package lab

import (
	"crypto/sha256"
	"fmt"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const workerLabel = "node-role.kubernetes.io/worker"

type ingressControllerSpec struct {
	Replicas      int32 `json:"replicas,omitempty"`
	NodePlacement struct {
		NodeSelector metav1.LabelSelector `json:"nodeSelector,omitempty"`
		Tolerations  []corev1.Toleration  `json:"tolerations,omitempty"`
	} `json:"nodePlacement,omitempty"`
	EndpointPublishingStrategy struct {
		Type string `json:"type,omitempty"`
	} `json:"endpointPublishingStrategy,omitempty"`
}

var ingressControllers = definition{
	group: "operator.openshift.io", kind: "IngressController", plural: "ingresscontrollers",
	file:     "0000_50_ingress_00_ingresscontrollers-Default.crd.yaml",
	versions: []version{{name: "v1", spec: reflect.TypeFor[ingressControllerSpec]()}},
}

// Router is the IngressController "default", with two pods on the host's network.
var Router = Component{
	Namespace: "openshift-ingress", clusterOperator: "ingress", operands: routers,
	realCRDs: []definition{ingressControllers}, source: &ingressControllers,
	objects: `{apiVersion: operator.openshift.io/v1, kind: IngressController,
  metadata: {name: default, namespace: openshift-ingress-operator}, spec: {replicas: 2}}`,
}

func routers(found snapshot) (all []operand, _ error) {
	for _, controller := range found[ingressControllers.kind] {
		spec, err := specOf[ingressControllerSpec](&controller)
		if err != nil {
			return nil, err
		}
		router := newOperand(deployments, "openshift-ingress", "router-"+controller.GetName(), spec.Replicas)
		router.labels = map[string]string{"ingresscontroller.operator.openshift.io/owning-ingresscontroller": controller.GetName()}
		router.pod.NodeSelector[workerLabel] = ""
		nodePlacement{spec.NodePlacement.NodeSelector.MatchLabels, spec.NodePlacement.Tolerations}.replaceIn(&router.pod)
		if spec.Replicas > 1 {
			router.budget = &policyv1.PodDisruptionBudgetSpec{MaxUnavailable: new(intstr.Parse("50%"))}
		}
		if strategy := spec.EndpointPublishingStrategy.Type; strategy == "" || strategy == "HostNetwork" {
			router.pod.HostNetwork, router.strategy = true, rolling("25%", "0")
			for _, port := range []int32{80, 443, 1936} {
				router.pod.Containers[0].Ports = append(router.pod.Containers[0].Ports, corev1.ContainerPort{ContainerPort: port, HostPort: port})
			}
		} else {
			router.revision = fmt.Sprintf("%.4x", sha256.Sum256([]byte(router.pod.String())))
			router.strategy = rolling("50%", "25%")
			router.keepApart()
		}
		all = append(all, router)
	}
	return all, nil
}
