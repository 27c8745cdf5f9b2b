package workload

import (
	"slices"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/placement"
)

// IsSetting reports whether a field holds what pods take in when they start.
func IsSetting(resource cluster.Resource, path change.Path) bool {
	switch resource {
	case cluster.ConfigMaps, cluster.Secrets:
		return path[0].Name == "data" || path[0].Name == "binaryData"
	case cluster.Namespaces:
		defaults := []string{placement.DefaultTolerations, placement.KubernetesSelector, placement.OpenShiftSelector}
		return path.Under(change.Keys("metadata", "annotations")) && slices.Contains(defaults, path[len(path)-1].Name)
	}
	return false
}

// references holds, by resource, the keys under which a pod's spec names one.
var references = map[cluster.Resource][]string{
	cluster.ConfigMaps: {"configMap", "configMapRef", "configMapKeyRef"},
	cluster.Secrets:    {"secret", "secretRef", "secretKeyRef"},
}

// TakesIn reports whether a workload's pods get variables, files or defaults from an object.
func TakesIn(workload *cluster.Object, source cluster.Ref) bool {
	if source.Resource == cluster.Namespaces {
		return source.Name == workload.GetNamespace()
	}
	spec := change.Keys("spec", "template", "spec").Get(workload.Object)
	return source.Namespace == workload.GetNamespace() && names(spec, references[source.Resource], source.Name)
}

// names reports whether a value has, under one of the keys, a reference to that name.
func names(value any, keys []string, name string) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, func(inner any) bool { return names(inner, keys, name) })
	case map[string]any:
		for key, inner := range value {
			reference, _ := inner.(map[string]any)
			named := reference["name"] == name || reference["secretName"] == name
			if named && slices.Contains(keys, key) || names(inner, keys, name) {
				return true
			}
		}
	}
	return false
}

// Staged reports whether the workload has a template that waits for its pods to be deleted.
func (w *Workload) Staged() bool { return w.onDelete && w.Held() != nil }
