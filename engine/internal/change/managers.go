package change

import (
	"bytes"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// Managers returns the field managers that own the field at path, or a value
// that holds it and is owned whole.
func Managers(object *unstructured.Unstructured, path Path) []string {
	var managers []string
	for _, entry := range object.GetManagedFields() {
		if owns(ownedBy(entry), object.Object, path) {
			managers = append(managers, entry.Manager)
		}
	}
	return managers
}

// ownedBy returns an entry's fields. One that cannot be read owns nothing.
func ownedBy(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	owned := fieldpath.NewSet()
	if entry.FieldsV1 == nil {
		return owned
	}
	if raw, err := entry.FieldsV1.MarshalJSON(); err != nil || owned.FromJSON(bytes.NewReader(raw)) != nil {
		return fieldpath.NewSet()
	}
	return owned
}

func owns(owned *fieldpath.Set, object map[string]any, path Path) bool {
	for i, segment := range path {
		element, found := fieldpath.PathElement{FieldName: &segment.Name}, true
		if segment.Entry {
			element, found = elementOf(owned, path[:i+1].Get(object))
		}
		if !found {
			return false
		}
		inner, hasParts := owned.Children.Get(element)
		if !hasParts {
			return owned.Members.Has(element)
		}
		owned = inner
	}
	return true
}

// elementOf finds a list's entry by the keys that the server gives the list, which
// need not be the name that a path goes by: a port is known by number and protocol.
func elementOf(list *fieldpath.Set, entry any) (element fieldpath.PathElement, found bool) {
	consider := func(candidate fieldpath.PathElement) {
		if identifies(candidate, entry) {
			element, found = candidate, true
		}
	}
	list.Members.Iterate(consider)
	list.Children.Iterate(consider)
	return element, found
}

func identifies(element fieldpath.PathElement, entry any) bool {
	if element.Value != nil {
		return value.Equals(*element.Value, value.NewValueInterface(entry))
	}
	fields, isMap := entry.(map[string]any)
	if !isMap || element.Key == nil {
		return false
	}
	return !slices.ContainsFunc(*element.Key, func(key value.Field) bool {
		return !value.Equals(key.Value, value.NewValueInterface(fields[key.Name]))
	})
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
