package release

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// drift is how a rendering with the stored values differs from what is stored.
// Its entries name objects and fields, never what they hold.
type drift struct {
	// inherent is what the chart changes at every upgrade, by its own design.
	inherent []string
	// foreign is the rest: signs that this is not the chart that was installed.
	foreign []string
}

// compare sorts the differences between stored and fresh. The probes are
// renderings of the same chart and values on other occasions: what differs
// between them and fresh is inherent.
func compare(stored, fresh []object, probes ...[]object) drift {
	var d drift
	note := func(inherent bool, format string, args ...any) {
		if inherent {
			d.inherent = append(d.inherent, fmt.Sprintf(format, args...))
		} else {
			d.foreign = append(d.foreign, fmt.Sprintf(format, args...))
		}
	}
	storedByID, freshByID := index(stored), index(fresh)
	varying := map[identity][]string{} // the fields that depend on the occasion
	fleeting := map[origin]bool{}      // whose objects come, go or are renamed with it
	for _, probe := range probes {
		probeByID := index(probe)
		for _, o := range fresh {
			if other, ok := probeByID[o.id()]; ok {
				varying[o.id()] = append(varying[o.id()], differences("", o.Object, other.Object)...)
			} else {
				fleeting[o.origin()] = true
			}
		}
		for _, o := range probe {
			if _, ok := freshByID[o.id()]; !ok {
				fleeting[o.origin()] = true
			}
		}
	}
	for _, old := range stored {
		o, ok := freshByID[old.id()]
		if !ok {
			note(fleeting[old.origin()], "%s would be lost", old)
			continue
		}
		for _, path := range differences("", old.Object, o.Object) {
			note(slices.ContainsFunc(varying[o.id()], func(parent string) bool { return within(path, parent) }),
				"%s would change at %s", o, strings.TrimPrefix(path, "."))
		}
	}
	for _, o := range fresh {
		if _, ok := storedByID[o.id()]; !ok {
			note(fleeting[o.origin()], "%s would be added", o)
		}
	}
	return d
}

// origin stands in for the identity of an object whose name is generated.
type origin struct{ source, kind string }

func (o object) origin() origin { return origin{o.source, o.GetKind()} }

func within(path, parent string) bool {
	return path == parent || strings.HasPrefix(path, parent+".") || strings.HasPrefix(path, parent+"[")
}

// differences lists the paths at which a and b differ. Null is the same as
// absent: Helm 3 and 4 differ in which they render.
func differences(path string, a, b any) []string {
	var paths []string
	mapA, isMapA := a.(map[string]any)
	mapB, isMapB := b.(map[string]any)
	listA, isListA := a.([]any)
	listB, isListB := b.([]any)
	switch {
	case isMapA && isMapB:
		keys := slices.AppendSeq(slices.Collect(maps.Keys(mapA)), maps.Keys(mapB))
		slices.Sort(keys)
		for _, key := range slices.Compact(keys) {
			paths = append(paths, differences(path+"."+key, mapA[key], mapB[key])...)
		}
	case isListA && isListB && len(listA) == len(listB):
		for i := range listA {
			paths = append(paths, differences(fmt.Sprintf("%s[%d]", path, i), listA[i], listB[i])...)
		}
	case !reflect.DeepEqual(a, b):
		paths = append(paths, path)
	}
	return paths
}

// summarize joins the first few entries.
func summarize(entries []string) string {
	const most = 5
	if len(entries) > most {
		return fmt.Sprintf("%s, and %d more", strings.Join(entries[:most], ", "), len(entries)-most)
	}
	return strings.Join(entries, ", ")
}

// rotated returns the stored Secrets whose data is not the same in a fresh rendering.
func rotated(stored, fresh []object) []object {
	freshByID := index(fresh)
	return slices.DeleteFunc(slices.Clone(stored), func(old object) bool {
		o, kept := freshByID[old.id()]
		return !kept || o.GetKind() != "Secret" ||
			reflect.DeepEqual(old.Object["data"], o.Object["data"]) && reflect.DeepEqual(old.Object["stringData"], o.Object["stringData"])
	})
}
