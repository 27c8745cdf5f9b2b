package change

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// An Ownership says who managed some fields. Without entries, it says that nobody did.
type Ownership struct {
	Entries []metav1.ManagedFieldsEntry `json:"entries,omitempty"`
}

// OwnershipOf returns the part of an object's managedFields that a write to the paths may
// take away. The empty path stands for the whole object.
func OwnershipOf(object *unstructured.Unstructured, paths []Path) *Ownership {
	ownership := &Ownership{}
	for _, entry := range object.GetManagedFields() {
		part := share(ownedBy(entry), object.Object, paths)
		if entry.Subresource != "status" && !part.Empty() {
			ownership.Entries = append(ownership.Entries, owning(entry, part))
		}
	}
	return ownership
}

// A Takeover is one write: the paths that it changed, and who had managed them until then.
type Takeover struct {
	Paths []Path
	From  Ownership
}

// HandBack returns an object's managedFields without the marks of self's writes, which are
// given in order. Each field goes to those whom self last took it from, unless somebody has
// taken it since. The standing paths, and whatever holds them, are left as they are. It returns
// nil if there is nothing to change.
func HandBack(object *unstructured.Unstructured, self string, writes []Takeover, standing []Path) []metav1.ManagedFieldsEntry {
	entries := object.GetManagedFields()
	ours, theirs := split(entries, self)
	release, decided := fieldpath.NewSet(), share(ours, object.Object, standing)
	for _, w := range writes {
		had, _ := split(w.From.Entries, self)
		taken := share(ours, object.Object, w.Paths)
		release = release.Union(taken.Difference(had).Difference(decided))
		decided = decided.Union(taken)
	}

	changed := !release.Empty()
	for i, entry := range entries {
		if entry.Manager == self {
			entries[i] = owning(entry, ownedBy(entry).Difference(release))
		}
	}
	for _, w := range slices.Backward(writes) {
		granted := fieldpath.NewSet()
		for _, earlier := range w.From.Entries {
			had := ownedBy(earlier)
			due := share(had, object.Object, w.Paths).Difference(share(had, object.Object, standing)).Difference(theirs)
			if earlier.Manager != self && !due.Empty() {
				entries, granted, changed = grant(entries, earlier, due), granted.Union(due), true
			}
		}
		theirs = theirs.Union(granted)
	}

	entries = slices.DeleteFunc(entries, func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == self && ownedBy(entry).Empty() })
	// The server does not track an object without entries, and an empty list would end that for good.
	if !changed || len(entries) == 0 || ours.Empty() && len(object.GetManagedFields()) == 0 {
		return nil
	}
	return entries
}

// split returns the fields that self manages, and those that others do.
func split(entries []metav1.ManagedFieldsEntry, self string) (ours, theirs *fieldpath.Set) {
	ours, theirs = fieldpath.NewSet(), fieldpath.NewSet()
	for _, entry := range entries {
		if entry.Manager == self {
			ours = ours.Union(ownedBy(entry))
		} else {
			theirs = theirs.Union(ownedBy(entry))
		}
	}
	return ours, theirs
}

// grant adds fields to a manager's entry, which it creates if that has gone.
func grant(entries []metav1.ManagedFieldsEntry, to metav1.ManagedFieldsEntry, fields *fieldpath.Set) []metav1.ManagedFieldsEntry {
	i := slices.IndexFunc(entries, func(entry metav1.ManagedFieldsEntry) bool {
		// The server keeps one entry for each version that a manager updates, and one for all that it applies.
		sameVersion := entry.APIVersion == to.APIVersion || to.Operation == metav1.ManagedFieldsOperationApply
		return entry.Manager == to.Manager && entry.Operation == to.Operation && entry.Subresource == to.Subresource && sameVersion
	})
	if i < 0 {
		return append(entries, owning(to, fields))
	}
	entries[i] = owning(entries[i], ownedBy(entries[i]).Union(fields))
	return entries
}

// owning returns the entry with those fields in place of its own.
func owning(entry metav1.ManagedFieldsEntry, fields *fieldpath.Set) metav1.ManagedFieldsEntry {
	raw, _ := fields.ToJSON() // to memory
	entry.FieldsV1 = &metav1.FieldsV1{}
	_ = entry.FieldsV1.UnmarshalJSON(raw) // it only keeps the bytes
	return entry
}

// share returns those of the owned fields that lie on the way to one of the paths, or inside it.
func share(owned *fieldpath.Set, object map[string]any, paths []Path) *fieldpath.Set {
	part := fieldpath.NewSet()
	for _, path := range paths {
		collect(part, owned, object, path)
	}
	return part
}

func collect(into, owned *fieldpath.Set, object map[string]any, path Path) {
	var way fieldpath.Path
	for i, segment := range path {
		element, found := fieldpath.PathElement{FieldName: &segment.Name}, true
		if segment.Entry {
			element, found = elementOf(owned, path[:i+1].Get(object))
		}
		if !found {
			return
		}
		way = append(way, element)
		if owned.Members.Has(element) {
			into.Insert(way)
		}
		if owned, found = owned.Children.Get(element); !found {
			return
		}
		// To the server, an entry whose key changes is another entry.
		if i+1 < len(path) && isKeyedBy(element, path[i+1].Name) {
			break
		}
	}
	owned.Iterate(func(inner fieldpath.Path) { into.Insert(slices.Concat(way, inner)) })
}

func isKeyedBy(element fieldpath.PathElement, field string) bool {
	return element.Key != nil && slices.ContainsFunc(*element.Key, func(key value.Field) bool { return key.Name == field })
}
