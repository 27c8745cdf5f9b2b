package effect

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
)

// A oneWayField is one that Kubernetes lets change in one direction only. No dry run can show
// that before the change is made.
type oneWayField struct {
	resource cluster.Resource
	path     change.Path
	// bars says why an object cannot go from one state to the other, or "".
	bars func(path change.Path, from, to map[string]any) string
}

var oneWayFields = []oneWayField{
	{cluster.Claims, change.Keys("spec", "resources", "requests", "storage"), shrinks},
	{cluster.Claims, change.Keys("spec", "storageClassName"), unsets},
	{cluster.Claims, change.Keys("spec", "volumeName"), unsets},
	{cluster.ConfigMaps, change.Keys("immutable"), thaws},
	{cluster.Definitions, change.Keys("spec", "versions"), dropsStoredVersion},
	{cluster.Nodes, change.Keys("spec", "podCIDR"), unsets},
	{cluster.Nodes, change.Keys("spec", "podCIDRs"), unsets},
	{cluster.Nodes, change.Keys("spec", "providerID"), unsets},
	{cluster.Pods, change.Keys("spec", "activeDeadlineSeconds"), fixedForLife},
	{cluster.Pods, change.Keys("spec", "schedulingGates"), fixedForLife},
	{cluster.Pods, change.Keys("spec", "tolerations"), losesEntries},
	{cluster.Secrets, change.Keys("immutable"), thaws},
}

// noWayBack says why an object that is as now cannot be as before again, or "".
func noWayBack(of cluster.Resource, now, before map[string]any) string {
	for _, field := range oneWayFields {
		if field.resource != of {
			continue
		}
		if why := field.bars(field.path, now, before); why != "" {
			return why
		}
	}
	return ""
}

// barredField says why the server would not let one of the fields be undone in an object, or "".
func barredField(of cluster.Resource, object map[string]any, fields []change.Field, f change.Field) string {
	for _, field := range oneWayFields {
		if field.resource != of || !f.Path.Under(field.path) {
			continue
		}
		if why := field.bars(field.path, object, undone(object, fields)); why != "" {
			return why
		}
	}
	return ""
}

// undone returns a copy of the object in which the fields are undone, as far as they can be.
func undone(object map[string]any, fields []change.Field) map[string]any {
	copied := runtime.DeepCopyJSON(object)
	change.Undo(copied, fields)
	return copied
}

func shrinks(path change.Path, from, to map[string]any) string {
	is, isErr := resource.ParseQuantity(fmt.Sprint(path.Get(from)))
	was, wasErr := resource.ParseQuantity(fmt.Sprint(path.Get(to)))
	if isErr != nil || wasErr != nil || was.Cmp(is) >= 0 {
		return ""
	}
	return "a volume that has grown cannot be made smaller"
}

func unsets(path change.Path, from, to map[string]any) string {
	if path.Get(from) == nil || path.Get(to) != nil {
		return ""
	}
	return fmt.Sprintf("%s cannot be removed once it is set", path)
}

func thaws(path change.Path, from, to map[string]any) string {
	if path.Get(from) != true || path.Get(to) == true {
		return ""
	}
	return "an object that is made immutable stays so"
}

func fixedForLife(path change.Path, from, to map[string]any) string {
	if change.Equal(path.Get(from), path.Get(to)) {
		return ""
	}
	return fmt.Sprintf("a pod's %s cannot be changed back", path)
}

func losesEntries(path change.Path, from, to map[string]any) string {
	if len(listAt(to, path)) >= len(listAt(from, path)) {
		return ""
	}
	return fmt.Sprintf("nothing can be removed from a pod's %s", path)
}

func dropsStoredVersion(path change.Path, from, to map[string]any) string {
	stored := slices.Clone(listAt(from, change.Keys("status", "storedVersions")))
	for _, version := range mapsAt(from, path) {
		if version["storage"] == true {
			stored = append(stored, version["name"])
		}
	}
	for _, name := range stored {
		if !slices.ContainsFunc(mapsAt(to, path), func(version map[string]any) bool { return version["name"] == name }) {
			return fmt.Sprintf("a CRD cannot drop %v once that has been its storage version", name)
		}
	}
	return ""
}

func listAt(object map[string]any, path change.Path) []any {
	list, _ := path.Get(object).([]any)
	return list
}

// mapsAt returns the entries of a list of maps.
func mapsAt(object map[string]any, path change.Path) (entries []map[string]any) {
	for _, entry := range listAt(object, path) {
		if fields, is := entry.(map[string]any); is {
			entries = append(entries, fields)
		}
	}
	return entries
}

func textAt(object map[string]any, keys ...string) string {
	text, _ := change.Keys(keys...).Get(object).(string)
	return text
}
