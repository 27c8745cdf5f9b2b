package change

import (
	"bytes"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// Undo gives each field of object that still holds its After its Before back,
// and returns the fields that somebody else has changed since, which it leaves.
func Undo(object map[string]any, fields []Field) (conflicts []Field) {
	var added, others []Field
	for _, f := range fields {
		switch live := f.Path.Get(object); {
		case Equal(live, f.Before), filledSince(f, live):
		case !Equal(live, f.After):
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

// filledSince reports whether f only made or removed an empty container, in
// which somebody has put something since.
func filledSince(f Field, live any) bool {
	return isEmpty(f.Before) && isEmpty(f.After) && !isEmpty(live)
}

// Prune removes up to levels of the containers around path, while they are empty.
func Prune(object map[string]any, path Path, levels int) {
	for ; levels > 0 && len(path) > 1; levels-- {
		if path = path[:len(path)-1]; !isEmpty(path.Get(object)) {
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

// Compose returns the net effect of first and then second on one object.
func Compose(first, second []Field) []Field {
	net := slices.Clone(first)
	for _, f := range second {
		if i := slices.IndexFunc(net, func(g Field) bool { return slices.Equal(f.Path, g.Path) }); i >= 0 {
			net[i].After = f.After
			continue
		}
		// A container that first made is still ours when second adds to it.
		for _, g := range first {
			if made := g.Path[:max(0, len(g.Path)-g.Created)]; g.Created > 0 && f.Before == nil && f.Path.Under(made) {
				f.Created = max(f.Created, len(f.Path)-len(made))
			}
		}
		net = append(net, f)
	}
	return slices.DeleteFunc(net, func(f Field) bool { return Equal(f.Before, f.After) })
}

// Show writes a value for a message: as JSON, or "absent".
func Show(value any) string {
	if value == nil {
		return "absent"
	}
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err.Error()
	}
	return string(bytes.TrimSpace(b.Bytes()))
}

// UnmarshalJSON keeps whole numbers exact.
func (f *Field) UnmarshalJSON(data []byte) error {
	type plain Field
	return kjson.Unmarshal(data, (*plain)(f))
}
