package change

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
)

// Compose returns the net effect of first and then second on one object.
func Compose(first, second []Field) []Field {
	net := slices.Clone(first)
	for _, f := range second {
		if i := slices.IndexFunc(net, func(g Field) bool { return f.Path.Under(g.Path) }); i >= 0 {
			net[i] = net[i].then(f)
			continue
		}
		inside := func(g Field) bool { return g.Path.Under(f.Path) }
		if earlier := slices.DeleteFunc(slices.Clone(net), func(g Field) bool { return !inside(g) }); len(earlier) > 0 {
			f.Before = f.edit(f.Before, earlier, func(object map[string]any, fields []Field) { Undo(object, fields) })
			net = slices.DeleteFunc(net, inside)
		}
		f.Created = created(first, f)
		net = append(net, f)
	}
	return slices.DeleteFunc(net, func(f Field) bool { return Equal(f.Before, f.After) })
}

// then returns the net effect of f and a later change within it.
func (f Field) then(next Field) Field {
	if f.Document && next.Document {
		return f.followedBy(next)
	}
	f.Document = false
	f.After = f.edit(f.After, []Field{next}, redo)
	return f
}

// created counts the containers around f that were not there before first: one
// that first made is still ours, and one that it emptied is not.
func created(first []Field, f Field) int {
	count := f.Created
	for _, g := range first {
		shared := 0
		for shared < min(len(f.Path), len(g.Path)) && f.Path[shared] == g.Path[shared] {
			shared++
		}
		if made := len(g.Path) - g.Created; g.Created > 0 && made <= shared {
			count = max(count, len(f.Path)-made)
		} else {
			count = min(count, max(len(f.Path)-shared-1, 0))
		}
	}
	return count
}

// edit applies fields, which lie within f, to a copy of one of f's values.
func (f Field) edit(value any, fields []Field, apply func(object map[string]any, fields []Field)) any {
	name := f.Path[len(f.Path)-1].Name
	holder := map[string]any{name: runtime.DeepCopyJSONValue(value)}
	rebased := slices.Clone(fields)
	for i, inner := range fields {
		rebased[i].Path = append(Keys(name), inner.Path[len(f.Path):]...)
	}
	apply(holder, rebased)
	return holder[name]
}

func redo(object map[string]any, fields []Field) {
	for _, f := range fields {
		f.Path.Set(object, runtime.DeepCopyJSONValue(f.After))
	}
}
