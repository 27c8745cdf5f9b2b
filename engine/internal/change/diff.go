package change

import (
	"slices"

	kjson "k8s.io/apimachinery/pkg/util/json"
)

// A Field is one value that changed. Nil stands for absent.
type Field struct {
	Path   Path `json:"path"`
	Before any  `json:"before,omitempty"`
	After  any  `json:"after,omitempty"`
	// Created counts the maps and lists around the field that came with it.
	Created int `json:"created,omitempty"`
	// Index is where a removed entry stood in its list.
	Index int `json:"index,omitempty"`
	// Document is set on a string that holds YAML, and was edited setting by setting.
	Document bool `json:"document,omitempty"`
}

// Diff returns the fields in which two states of an object differ, leaving out
// its status and the server's own bookkeeping.
func Diff(before, after map[string]any) []Field {
	var d differ
	d.maps(nil, before, after, 0)
	return d.fields
}

type differ struct{ fields []Field }

var metadata, annotations = Keys("metadata"), Keys("metadata", "annotations")

func serverOwned(parent Path, key string) bool {
	switch key {
	case "status":
		return len(parent) == 0
	case "resourceVersion", "generation", "managedFields", "uid", "creationTimestamp",
		"deletionTimestamp", "deletionGracePeriodSeconds", "selfLink":
		return slices.Equal(parent, metadata)
	case "deprecated.daemonset.template.generation", "deployment.kubernetes.io/revision":
		// These count a workload's templates, and an undo is one more.
		return slices.Equal(parent, annotations)
	}
	return false
}

func (d *differ) values(path Path, before, after any, created int) {
	if Equal(before, after) {
		return
	}
	inside := 0
	if before == nil {
		inside = created + 1
	}
	if b, a, ok := descend[map[string]any](before, after); ok {
		d.maps(path, b, a, inside)
		return
	}
	if b, a, ok := descend[[]any](before, after); ok && d.lists(path, b, a, inside) {
		return
	}
	d.fields = append(d.fields, Field{Path: slices.Clone(path), Before: before, After: after, Created: created})
}

// descend reports whether the two values are compared by their contents: both
// are containers of type T, or one is absent and the other holds something.
func descend[T map[string]any | []any](before, after any) (b, a T, ok bool) {
	b, wasOne := before.(T)
	a, isOne := after.(T)
	return b, a, wasOne && isOne || before == nil && len(a) > 0 || after == nil && len(b) > 0
}

func (d *differ) maps(path Path, before, after map[string]any, created int) {
	var changed []string
	for key, value := range before {
		if !serverOwned(path, key) && !Equal(value, after[key]) {
			changed = append(changed, key)
		}
	}
	for key := range after {
		if _, was := before[key]; !was && !serverOwned(path, key) {
			changed = append(changed, key)
		}
	}
	slices.Sort(changed)
	for _, key := range changed {
		d.values(append(path, Segment{Name: key}), before[key], after[key], created)
	}
}

// lists compares entry by entry, and reports false if it cannot: the entries
// have no identity, or their order changed.
func (d *differ) lists(path Path, before, after []any, created int) bool {
	name := path[len(path)-1].Name
	was, is := identities(name, before), identities(name, after)
	if was == nil || is == nil || !slices.Equal(within(was, is), within(is, was)) {
		return false
	}
	entry := func(id string) Path { return slices.Concat(path, Path{{Name: id, Entry: true}}) }
	for i, id := range was {
		switch j := slices.Index(is, id); {
		case j < 0:
			d.fields = append(d.fields, Field{Path: entry(id), Before: before[i], Index: i})
		case wholeEntries[name] == nil:
			d.values(entry(id), before[i], after[j], 0)
		case !Equal(before[i], after[j]):
			d.fields = append(d.fields, Field{Path: entry(id), Before: before[i], After: after[j]})
		}
	}
	for j, id := range is {
		if !slices.Contains(was, id) {
			d.fields = append(d.fields, Field{Path: entry(id), After: after[j], Created: created})
		}
	}
	return true
}

func within(ids, others []string) []string {
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !slices.Contains(others, id) })
}

// UnmarshalJSON keeps whole numbers exact.
func (f *Field) UnmarshalJSON(data []byte) error {
	type plain Field
	return kjson.Unmarshal(data, (*plain)(f))
}
