package step

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
)

// A pairKey identifies the entries of a list by two fields, of which a strategic merge
// goes by the first alone, and so would take 53/UDP for 53/TCP.
type pairKey struct{ list, first, second, fallback string }

var pairKeys = []pairKey{
	{"ports", "port", "protocol", "TCP"},
	{"ports", "containerPort", "protocol", "TCP"},
	{"topologySpreadConstraints", "topologyKey", "whenUnsatisfiable", ""},
}

// mergeManifest is a strategic merge that tells such entries apart. For its
// duration, their first field holds both.
func mergeManifest(object, manifest map[string]any) error {
	manifest, originals := runtime.DeepCopyJSON(manifest), map[any]any{}
	eachPaired([]any{object, manifest}, func(entry map[string]any, k pairKey) {
		second, _ := entry[k.second].(string)
		both := fmt.Sprintf("%v/%s", entry[k.first], cmp.Or(second, k.fallback))
		originals[both], entry[k.first] = entry[k.first], both
	})
	err := strategicPatch(object, manifest)
	eachPaired(object, func(entry map[string]any, k pairKey) { entry[k.first] = originals[entry[k.first]] })
	return err
}

func eachPaired(value any, visit func(entry map[string]any, k pairKey)) {
	entries, _ := value.([]any)
	for _, entry := range entries {
		eachPaired(entry, visit)
	}
	fields, _ := value.(map[string]any)
	for name, inner := range fields {
		eachPaired(inner, visit)
		list, _ := inner.([]any)
		for _, k := range pairKeys {
			for _, entry := range list {
				if entry, _ := entry.(map[string]any); k.list == name && entry[k.first] != nil {
					visit(entry, k)
				}
			}
		}
	}
}
