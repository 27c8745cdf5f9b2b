package eval

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/placement"
)

// A Helper is a function that expressions have beyond expr's own.
type Helper struct {
	Name, Usage, Doc string

	signature any
	// call panics with an error, which expr reports with its place.
	call func(args ...any) any
}

// Helpers is sorted by name.
var Helpers = []Helper{
	{"active", `active(pod)`, "Whether the pod has neither finished nor been deleted.",
		new(func(any) bool), active},
	{"compact", `compact({a: nil, b: [], c: 1})`, "The map or the list without its entries that are nil, an empty list or an empty map. An empty string, 0 and false stay.",
		new(func(any) any), compact},
	{"condition", `condition(object, "Ready")`, "Whether the object has that condition with status True.",
		new(func(any, string) bool), condition},
	{effectiveName, `effective(object)`, "The object with the defaults that it [inherits](#inheritance) filled in.",
		new(func(any) map[string]any), effective},
	{"fromYAML", `fromYAML(object.data["config.yaml"])`, "The map of settings that a text holds. No text gives an empty map, and broken YAML is an error.",
		new(func(any) map[string]any), fromYAML},
	{"hasLabel", `hasLabel(object, "key")`, "Whether the object has a label with that key, whatever its value.",
		new(func(any, string) bool), hasLabel},
	{"hasPlacement", `hasPlacement(pod, {nodeSelector: {role: "web"}})`, "Whether a pod or a workload's template has all of the nodeSelector, affinity, tolerations and topologySpreadConstraints. A wider toleration counts.",
		new(func(any, any) bool), hasPlacement},
	{"hasTaint", `hasTaint(node, "k=v:Effect")`, "Whether the node has such a taint. The value and the effect may be left out.",
		new(func(any, any) bool), hasTaint},
	{mapValuesName, `mapValues({a: 1}, #key + string(#))`, "The map with each value replaced by the expression, in which # is the value and #key its key.",
		new(func(any) []any), pairsOf},
	{"names", `names(objects)`, "The objects' names.",
		new(func(any) []any), objectNames},
	{"nodesFor", `nodesFor(pod, objects)`, "Those of the nodes that the nodeSelector and required node affinity of a pod or a workload's template admit.",
		new(func(any, any) []any), nodesFor},
	{"quantity", `quantity("500m")`, "A Kubernetes quantity as a number.",
		new(func(any) float64), quantity},
	{"selector", `selector({role: "web"})`, "The label selector that picks these labels.",
		new(func(any) string), selector},
	{"selects", `selects(pod, "pool=old")`, "Whether a pod or a workload's template asks for each label of the selector, in its nodeSelector or required node affinity.",
		new(func(any, string) bool), selects},
	{"taint", `taint("k=v:Effect")`, "The taint as a map of key, value and effect.",
		new(func(any) map[string]any), taint},
	{"tolerates", `tolerates(pod, "k=v:Effect")`, "Whether a pod, a workload's template or a list of tolerations tolerates the taint.",
		new(func(any, any) bool), tolerates},
	{"toleration", `toleration("k=v:Effect")`, "The narrowest toleration of the taint; Exists where the taint has no value.",
		new(func(any) map[string]any), toleration},
}

func helper(name string) *Helper {
	if i := slices.IndexFunc(Helpers, func(h Helper) bool { return h.Name == name }); i >= 0 {
		return &Helpers[i]
	}
	return nil
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func field(object any, keys ...string) any {
	fields, isMap := object.(map[string]any)
	if !isMap && object != nil {
		panic(fmt.Errorf("expected an object, not %s", Describe(object)))
	}
	return change.Keys(keys...).Get(fields)
}

func entries(value any) []any {
	list, isList := value.([]any)
	if !isList {
		list, isList = Plain(value).([]any)
	}
	if !isList && value != nil {
		panic(fmt.Errorf("expected a list, not %s", Describe(value)))
	}
	return list
}

// spelt reads a value that is given in kubectl's spelling or by its fields.
func spelt[T any, P interface {
	*T
	Parse(string) error
}](value any) (parsed T) {
	if fields, isMap := Plain(value).(map[string]any); isMap {
		err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &parsed)
		return must(parsed, err)
	}
	err := P(&parsed).Parse(Text(value))
	return must(parsed, err)
}

func condition(a ...any) any {
	return slices.ContainsFunc(entries(field(a[0], "status", "conditions")), func(c any) bool {
		return field(c, "type") == a[1] && field(c, "status") == "True"
	})
}

func fromYAML(a ...any) any {
	return must(change.ReadDocument(map[string]any{"text": a[0]}, change.Keys("text")))
}

func hasLabel(a ...any) any { return field(a[0], "metadata", "labels", Text(a[1])) != nil }

func hasTaint(a ...any) any {
	pattern := spelt[placement.TaintPattern](a[1])
	return slices.ContainsFunc(entries(field(a[0], "spec", "taints")), func(t any) bool {
		return pattern.Matches(spelt[placement.Taint](t).Core())
	})
}

func compact(a ...any) any {
	isEmpty := func(value any) bool {
		v := reflect.ValueOf(value)
		return value == nil || (v.Kind() == reflect.Map || v.Kind() == reflect.Slice) && v.Len() == 0
	}
	switch given := a[0].(type) {
	case nil:
		return nil
	case map[string]any:
		kept := maps.Clone(given)
		maps.DeleteFunc(kept, func(_ string, value any) bool { return isEmpty(value) })
		return kept
	}
	if reflect.ValueOf(a[0]).Kind() != reflect.Slice {
		panic(fmt.Errorf("compact needs a map or a list, not %s", Describe(a[0])))
	}
	return slices.DeleteFunc(append([]any{}, entries(a[0])...), isEmpty)
}

const effectiveName = "effective"

// effective is handed the scope's inheritance after its argument.
func effective(a ...any) any {
	object, _ := Plain(field(a[0])).(map[string]any)
	if len(object) == 0 {
		return a[0]
	}
	return a[1].(placement.Inheritance).Effective(object)
}

func objectNames(a ...any) any {
	names := []any{}
	for _, object := range entries(a[0]) {
		names = append(names, field(object, "metadata", "name"))
	}
	return names
}

func quantity(a ...any) any {
	if a[0] == nil {
		return nil
	}
	q, err := resource.ParseQuantity(Text(a[0]))
	if err != nil {
		panic(fmt.Errorf("%s is not a quantity; write it like 500m or 2Gi", Describe(a[0])))
	}
	return q.AsApproximateFloat64()
}

func selector(a ...any) any { return labelsIn(a[0]).String() }

func labelsIn(value any) labels.Set {
	set := labels.Set{}
	for _, pair := range walkMap("toPairs", field(value)) {
		set[Text(member(pair, 0))] = Text(member(pair, 1))
	}
	return set
}

func taint(a ...any) any {
	t := spelt[placement.Taint](a[0])
	return map[string]any{"key": t.Key, "value": t.Value, "effect": string(t.Effect)}
}

func toleration(a ...any) any {
	t := spelt[placement.Taint](a[0]).Toleration()
	return must(runtime.DefaultUnstructuredConverter.ToUnstructured(&t))
}
