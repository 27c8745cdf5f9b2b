package change

import (
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Managers returns the field managers that own the field at path, or the list
// that it is an entry of.
func Managers(object *unstructured.Unstructured, path Path) []string {
	var managers []string
	for _, entry := range object.GetManagedFields() {
		var owned map[string]any
		if entry.FieldsV1 == nil {
			continue
		}
		if raw, err := entry.FieldsV1.MarshalJSON(); err == nil && json.Unmarshal(raw, &owned) == nil && owns(owned, path) {
			managers = append(managers, entry.Manager)
		}
	}
	return managers
}

func owns(owned map[string]any, path Path) bool {
	for i, segment := range path {
		if i > 0 && len(owned) == 0 {
			return true // an atomic value, owned whole
		}
		key := "f:" + segment.Name
		if segment.Entry {
			name, named := strings.CutPrefix(segment.Name, "name=")
			if !named {
				return true
			}
			key = "k:" + Show(map[string]any{"name": name})
		}
		var found bool
		if owned, found = owned[key].(map[string]any); !found {
			return false
		}
	}
	return true
}

// Culprit names who most likely changed the field at path, other than self.
// Nobody owns a removed field, so then it is the object's latest other writer.
func Culprit(object *unstructured.Unstructured, path Path, self string) string {
	owners := slices.DeleteFunc(Managers(object, path), func(m string) bool { return m == self })
	if len(owners) > 0 {
		return "field manager " + strings.Join(owners, ", ")
	}
	latest, at := "", int64(-1)
	for _, entry := range object.GetManagedFields() {
		if entry.Manager != self && entry.Subresource == "" && entry.Time != nil && entry.Time.Unix() >= at {
			latest, at = entry.Manager, entry.Time.Unix()
		}
	}
	if latest == "" {
		return "another writer"
	}
	return "another writer (the object's latest other field manager is " + latest + ")"
}
