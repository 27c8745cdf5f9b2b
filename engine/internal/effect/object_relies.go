package effect

import (
	"cmp"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
)

// relies reports whether one object stops working, or goes, without the other.
func relies(object, on standee) bool {
	switch {
	case on.ref.Resource == cluster.Namespaces && on.ref.Name == object.ref.Namespace:
		return true
	case on.ref.Resource == cluster.Definitions:
		return on.ref.Name == object.ref.Resource.Name()
	case object.ref.Group == "" && object.ref.Kind == "Service":
		return serves(on, object)
	case object.ref.Resource == cluster.Accounts && on.ref.Group == rbacv1.GroupName:
		return slices.ContainsFunc(mapsAt(on.Object.Object, change.Keys("subjects")), func(subject map[string]any) bool {
			namespace := cmp.Or(textAt(subject, "namespace"), on.ref.Namespace)
			return subject["kind"] == object.ref.Kind && subject["name"] == object.ref.Name && namespace == object.ref.Namespace
		})
	}
	return !on.ref.IsCustom() && mentions(object.Object.Object, "", object.ref.Namespace, on.ref)
}

// serves reports whether an object provides a Service's endpoints.
func serves(object, service standee) bool {
	switch {
	case object.ref.Namespace != service.ref.Namespace:
		return false
	case object.ref.Kind == "Endpoints":
		return object.ref.Name == service.ref.Name
	case object.ref.Kind == "EndpointSlice":
		return object.GetLabels()[discoveryv1.LabelServiceName] == service.ref.Name
	}
	labels := change.Keys("spec", "template", "metadata", "labels")
	if object.ref.Resource == cluster.Pods {
		labels = change.Keys("metadata", "labels")
	}
	selector := change.Keys("spec", "selector").Get(service.Object.Object)
	return !change.IsZero(selector) && change.Covers(labels.Get(object.Object.Object), selector)
}

// referents gives the kind that a field names, by its key or by that and the one around it.
// Kubernetes spells these alike wherever they stand, and so do most custom resources.
var referents = map[string]string{
	"claimName":            "PersistentVolumeClaim",
	"configMap.name":       "ConfigMap",
	"configMapKeyRef.name": "ConfigMap",
	"configMapRef.name":    "ConfigMap",

	"imagePullSecrets.name": "Secret",
	"secret.name":           "Secret",
	"secretKeyRef.name":     "Secret",
	"secretName":            "Secret",
	"secretRef.name":        "Secret",

	"ingressClassName":   "IngressClass",
	"policyName":         "ValidatingAdmissionPolicy",
	"priorityClassName":  "PriorityClass",
	"runtimeClassName":   "RuntimeClass",
	"service.name":       "Service",
	"serviceAccountName": "ServiceAccount",
	"serviceName":        "Service",
	"storageClassName":   "StorageClass",
	"volumeName":         "PersistentVolume",
}

// mentions reports whether a value, which stands under that key in an object of that namespace,
// refers to the target.
func mentions(value any, key, namespace string, target cluster.Ref) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, func(entry any) bool { return mentions(entry, key, namespace, target) })
	case map[string]any:
		inReach := !target.Namespaced || target.Namespace == cmp.Or(textAt(value, "namespace"), namespace)
		// A binding's role and subjects, an owner and a policy's parameters give their kind.
		if inReach && value["kind"] == target.Kind && value["name"] == target.Name {
			return true
		}
		for field, inner := range value {
			names := inReach && inner == any(target.Name) && cmp.Or(referents[field], referents[key+"."+field]) == target.Kind
			if names || field != "status" && field != "managedFields" && mentions(inner, field, namespace, target) {
				return true
			}
		}
	}
	return false
}
