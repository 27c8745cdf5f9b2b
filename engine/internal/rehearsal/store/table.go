package store

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/cluster"
)

// A table holds one resource's typed objects.
type table struct {
	byNamespace map[string]*section
	// loaded holds the outcome of reading a namespace, or with "" all of them.
	loaded map[string]error
}

// A section holds those of one namespace, with the indexes that let a query cost what it finds.
type section struct {
	// byName has a nil entry for an object that is gone.
	byName       map[string]metav1.Object
	byController map[types.UID]shelf
	// byLabel has only the keys that a selector has asked for.
	byLabel map[string]map[string]shelf
	// all is nil while it is out of date.
	all shelf
}

// A shelf is objects of one namespace, sorted by name.
type shelf []metav1.Object

func (s shelf) with(object metav1.Object) shelf {
	at, _ := slices.BinarySearchFunc(s, object, compareNames)
	return slices.Insert(s, at, object)
}

func (s shelf) without(object metav1.Object) shelf {
	return slices.DeleteFunc(s, func(other metav1.Object) bool { return other == object })
}

func compareNames(a, b metav1.Object) int { return strings.Compare(a.GetName(), b.GetName()) }

// get returns an object or nil, and whether the table has ever had one of that name.
func (t *table) get(n name) (object metav1.Object, known bool) {
	if in := t.byNamespace[n.Namespace]; in != nil {
		object, known = in.byName[n.Name]
	}
	return object, known
}

// put stores an object, or with nil removes it, and returns the one before.
func (t *table) put(n name, object metav1.Object) metav1.Object {
	in := t.byNamespace[n.Namespace]
	if in == nil {
		in = &section{byName: map[string]metav1.Object{}, byController: map[types.UID]shelf{}, byLabel: map[string]map[string]shelf{}}
		t.byNamespace[n.Namespace] = in
	}
	before := in.byName[n.Name]
	in.byName[n.Name] = object
	if before != nil {
		in.reshelve(before, shelf.without)
	}
	if object != nil {
		in.reshelve(object, shelf.with)
	}
	if at := slices.Index(in.all, before); at >= 0 && object != nil {
		in.all[at] = object
	} else {
		in.all = nil
	}
	return before
}

// reshelve edits each shelf that an object belongs on.
func (in *section) reshelve(object metav1.Object, edit func(shelf, metav1.Object) shelf) {
	if owner := cluster.ControllerOf(object); owner != "" {
		in.byController[owner] = edit(in.byController[owner], object)
	}
	for key, index := range in.byLabel {
		if value, has := object.GetLabels()[key]; has {
			index[value] = edit(index[value], object)
		}
	}
}

// find returns the objects that a query picks, sorted.
func (in *section) find(q cluster.Query) []metav1.Object {
	var candidates shelf
	switch {
	case in == nil:
	case q.Name != "":
		if object := in.byName[q.Name]; object != nil {
			candidates = shelf{object}
		}
	case q.Controller != "":
		candidates, q.Controller = in.byController[q.Controller], ""
	default:
		candidates = in.narrowest(q.Selector)
	}
	if len(candidates) == 0 {
		return nil
	}
	found := slices.Clone(candidates)
	if q.Selector == nil && q.Controller == "" {
		return found
	}
	return slices.DeleteFunc(found, func(object metav1.Object) bool { return !q.Matches(object, "") })
}

// narrowest returns the objects with the rarest label that a selector requires, or else all.
func (in *section) narrowest(selector labels.Selector) shelf {
	var shelves []shelf
	if selector != nil {
		requirements, _ := selector.Requirements()
		for _, r := range requirements {
			if op := r.Operator(); op == selection.Equals || op == selection.DoubleEquals {
				shelves = append(shelves, in.labelled(r.Key())[r.ValuesUnsorted()[0]])
			}
		}
	}
	if shelves == nil {
		return in.sorted()
	}
	return slices.MinFunc(shelves, func(a, b shelf) int { return len(a) - len(b) })
}

func (in *section) labelled(key string) map[string]shelf {
	if in.byLabel[key] == nil {
		index := map[string]shelf{}
		for _, object := range in.sorted() {
			if value, has := object.GetLabels()[key]; has {
				index[value] = append(index[value], object)
			}
		}
		in.byLabel[key] = index
	}
	return in.byLabel[key]
}

func (in *section) sorted() shelf {
	if in.all == nil {
		for _, object := range in.byName {
			if object != nil {
				in.all = append(in.all, object)
			}
		}
		cluster.Sort(in.all)
	}
	return in.all
}
