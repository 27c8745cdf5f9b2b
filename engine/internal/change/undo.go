package change

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
)

// Undo gives each field of object that still holds its After its Before back,
// and returns the fields that somebody else has changed since, which it leaves.
func Undo(object map[string]any, fields []Field) (conflicts []Field) {
	var added, others []Field
	for _, f := range fields {
		switch live := f.Path.Get(object); {
		case f.IsUndone(live):
		case f.Document && !f.same(live, f.After):
			text, left := f.undoParts(live)
			f.Path.Set(object, text)
			conflicts = append(conflicts, left...)
		case !f.same(live, f.After):
			conflicts = append(conflicts, f)
		case f.Before == nil:
			added = append(added, f)
		default:
			others = append(others, f)
		}
	}
	// Last first, since repeated entries are numbered from the front.
	for _, f := range slices.Backward(added) {
		f.Path.Set(object, nil)
	}
	for _, f := range others {
		if _, ok := put(object, "", f.Path, runtime.DeepCopyJSONValue(f.Before), f.Index); !ok {
			conflicts = append(conflicts, f)
		}
	}
	for _, f := range fields {
		Prune(object, f.Path, f.Created)
	}
	return conflicts
}

// IsUndone reports whether nothing of f is left in the live value: it is the old
// one, or f only made or removed an empty container that has been filled since.
func (f Field) IsUndone(live any) bool {
	if f.Document && f.partsUndone(live) {
		return true
	}
	return f.same(live, f.Before) || isEmpty(f.Before) && isEmpty(f.After) && !isEmpty(live)
}

// same compares two of the field's values. A toleration that is added or removed
// is all identity, so it is the same however it is spelt.
func (f Field) same(a, b any) bool {
	n := len(f.Path)
	if n > 1 && f.Path[n-1].Entry && f.Path[n-2].Name == "tolerations" && (f.Before == nil || f.After == nil) {
		return (a == nil) == (b == nil)
	}
	return Equal(a, b)
}

// Prune removes up to levels of the containers around path, while they are empty.
func Prune(object map[string]any, path Path, levels int) {
	for ; levels > 0 && len(path) > 1; levels-- {
		path = path[:len(path)-1]
		if !isEmpty(path.Get(object)) {
			return
		}
		path.Set(object, nil)
	}
}

func isEmpty(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return len(value) == 0
	case []any:
		return len(value) == 0
	}
	return value == nil
}
