package step

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
)

// mergeManifest does to an object, in place, what kubectl apply does. It removes the fields
// that only the earlier manifest has, which may be nil.
func mergeManifest(object, manifest, earlier map[string]any) error {
	manifest, earlier = runtime.DeepCopyJSON(manifest), runtime.DeepCopyJSON(earlier)
	typed, err := scheme.Scheme.New((&cluster.Object{Object: manifest}).GroupVersionKind())
	if err != nil {
		return mergeCustom(object, manifest, earlier)
	}
	rules, err := strategicpatch.NewPatchMetaFromStruct(typed)
	if err != nil {
		return err
	}
	dropRenumbered(object, manifest)
	keys := distinctKeys{}
	keys.disguise([]any{object, manifest, earlier})
	defer keys.restore(object)
	const overwrite = true
	data, err := strategicpatch.CreateThreeWayMergePatch(asJSON(earlier), asJSON(manifest), asJSON(object), rules, overwrite)
	if err != nil {
		return fmt.Errorf("the manifest does not have the shape of its kind: %w", err)
	}
	var patch map[string]any
	if err := kjson.Unmarshal(data, &patch); err != nil {
		return err
	}
	return strategicPatch(object, patch)
}

func mergeCustom(object, manifest, earlier map[string]any) error {
	data, err := jsonmergepatch.CreateThreeWayJSONMergePatch(asJSON(earlier), asJSON(manifest), asJSON(object))
	if err != nil {
		return err
	}
	var patch map[string]any
	err = kjson.Unmarshal(data, &patch)
	mergePatch(object, patch)
	return err
}

func asJSON(object map[string]any) []byte {
	if object == nil {
		return []byte("{}")
	}
	return []byte(change.Show(object))
}

// dropRenumbered removes each port whose name the manifest gives another number.
func dropRenumbered(object, manifest any) {
	live, _ := object.(map[string]any)
	given, _ := manifest.(map[string]any)
	for name, value := range given {
		dropRenumbered(live[name], value)
		entries, _ := live[name].([]any)
		for _, wanted := range entriesOf(value) {
			i := slices.IndexFunc(entries, func(entry any) bool { return fieldOf(entry, "name") == fieldOf(wanted, "name") })
			switch {
			case i < 0:
			case name != "ports":
				dropRenumbered(entries[i], wanted)
			case wanted["name"] != nil || wanted["port"] != nil: // a container's ports need no names
				if fieldOf(entries[i], "port") != fieldOf(wanted, "port") || fieldOf(entries[i], "containerPort") != fieldOf(wanted, "containerPort") {
					entries = slices.Delete(entries, i, i+1)
					live[name] = entries
				}
			}
		}
	}
}

func fieldOf(entry any, name string) any {
	fields, _ := entry.(map[string]any)
	switch value := fields[name].(type) {
	case string, int64:
		return value
	}
	return nil
}

// entriesOf returns the entries of a list that are maps.
func entriesOf(list any) (all []map[string]any) {
	entries, _ := list.([]any)
	for _, entry := range entries {
		if fields, isMap := entry.(map[string]any); isMap {
			all = append(all, fields)
		}
	}
	return all
}

// A mergeKey is a field by which a strategic merge identifies a list's entries, though the
// server lets it repeat: a port for two protocols, or a variable that is set twice.
type mergeKey struct {
	list, field string
	// qualifier is what else tells entries apart, and fallback its default.
	qualifier, fallback string
}

var mergeKeys = []mergeKey{
	{"ports", "port", "protocol", "TCP"},
	{"ports", "containerPort", "protocol", "TCP"},
	{"topologySpreadConstraints", "topologyKey", "whenUnsatisfiable", ""},
	{list: "env", field: "name"},
	{list: "imagePullSecrets", field: "name"},
	{list: "hostAliases", field: "ip"},
}

// distinctKeys makes those fields distinct for the time of a merge, and remembers their values.
type distinctKeys map[any]any

// disguise counts repeats from the end, since the last one is the one that holds.
func (originals distinctKeys) disguise(value any) {
	eachKeyed(value, func(entries []map[string]any, k mergeKey) {
		repeats := map[string]int{}
		for _, entry := range slices.Backward(entries) {
			qualifier, _ := entry[k.qualifier].(string)
			identity := fmt.Sprintf("%v/%s", entry[k.field], cmp.Or(qualifier, k.fallback))
			repeats[identity]++
			distinct := fmt.Sprint(identity, "/", repeats[identity])
			originals[distinct], entry[k.field] = entry[k.field], distinct
		}
	})
}

func (originals distinctKeys) restore(value any) {
	eachKeyed(value, func(entries []map[string]any, k mergeKey) {
		for _, entry := range entries {
			entry[k.field] = originals[entry[k.field]]
		}
	})
}

// eachKeyed visits, at any depth, the entries of each list that have one of the mergeKeys.
func eachKeyed(value any, visit func(entries []map[string]any, k mergeKey)) {
	for _, entry := range entriesOf(value) {
		eachKeyed(entry, visit)
	}
	fields, _ := value.(map[string]any)
	for name, inner := range fields {
		eachKeyed(inner, visit)
		for _, k := range mergeKeys {
			if k.list == name {
				visit(slices.DeleteFunc(entriesOf(inner), func(entry map[string]any) bool { return entry[k.field] == nil }), k)
			}
		}
	}
}
