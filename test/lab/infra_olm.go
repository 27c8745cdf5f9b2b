package lab

import (
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// The operator that [OLM] installs.
const (
	OperatorNamespace = "openshift-logging"
	Subscription      = "loki"

	installedCSV = "loki.v1"
)

type subscriptionSpec struct {
	Name            string        `json:"name"`
	Source          string        `json:"source"`
	SourceNamespace string        `json:"sourceNamespace"`
	Config          nodePlacement `json:"config,omitempty"`
}

type subscriptionStatus struct {
	InstalledCSV string `json:"installedCSV,omitempty"`
	LastUpdated  string `json:"lastUpdated"`
}

type csvStatus struct {
	Phase string `json:"phase,omitempty"`
}

var (
	subscriptions = definition{
		group: "operators.coreos.com", kind: "Subscription", plural: "subscriptions",
		versions: []version{{name: "v1alpha1", spec: reflect.TypeFor[subscriptionSpec](), status: reflect.TypeFor[subscriptionStatus]()}},
	}
	serviceVersions = definition{
		group: "operators.coreos.com", kind: "ClusterServiceVersion", plural: "clusterserviceversions",
		versions: []version{{name: "v1alpha1", spec: reflect.TypeFor[struct{}](), status: reflect.TypeFor[csvStatus]()}},
	}
)

// OLM is one operator, with a [Subscription] and the Deployment loki-operator, which its
// ClusterServiceVersion owns. That gives it a toleration of [StorageTaint].
var OLM = Component{
	Namespace: OperatorNamespace, operands: subscribed,
	realCRDs: []definition{subscriptions}, ownCRDs: []definition{serviceVersions}, source: &subscriptions,
	objects: `---
{apiVersion: operators.coreos.com/v1alpha1, kind: ClusterServiceVersion, metadata: {name: loki.v1, namespace: openshift-logging}}
---
apiVersion: operators.coreos.com/v1alpha1
kind: Subscription
metadata: {name: loki, namespace: openshift-logging}
spec: {name: loki, source: catalog, sourceNamespace: openshift-marketplace}
`,
	statuses: map[objectKey]tree{
		{subscriptions.resource(), OperatorNamespace, Subscription}:   {"installedCSV": installedCSV, "lastUpdated": "2026-01-01T00:00:00Z"},
		{serviceVersions.resource(), OperatorNamespace, installedCSV}: {"phase": "Succeeded"},
	},
}

func subscribed(found snapshot) (all []operand, _ error) {
	for _, subscription := range found[subscriptions.kind] {
		spec, err := specOf[subscriptionSpec](&subscription)
		if err != nil {
			return nil, err
		}
		installed, _, _ := unstructured.NestedString(subscription.Object, "status", "installedCSV")
		versions := found[serviceVersions.kind]
		i := slices.IndexFunc(versions, func(csv unstructured.Unstructured) bool { return csv.GetName() == installed })
		if i < 0 {
			continue
		}
		operator := newOperand(deployments, subscription.GetNamespace(), spec.Name+"-operator", 1)
		operator.owner, operator.labels = &versions[i], map[string]string{"olm.owner": installed}
		operator.pod.NodeSelector[workerLabel] = ""
		own := corev1.Toleration{Key: "node.ocs.openshift.io/storage", Operator: corev1.TolerationOpExists}
		spec.Config.Tolerations = append([]corev1.Toleration{own}, spec.Config.Tolerations...)
		spec.Config.replaceIn(&operator.pod)
		all = append(all, operator)
	}
	return all, nil
}
