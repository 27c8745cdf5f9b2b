package placement

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/runbook/runbook/engine/internal/change"
)

// A Placement is the four fields of a pod spec that say where it may run.
type Placement struct {
	NodeSelector Labels                            `json:"nodeSelector,omitempty" doc:"Labels that the node must have."`
	Affinity     *corev1.Affinity                  `json:"affinity,omitempty" doc:"Node and pod affinity. A required node rule is ANDed into each existing term."`
	Tolerations  []Toleration                      `json:"tolerations,omitempty" doc:"Tolerations, by their fields or spelt like the taint."`
	Spread       []corev1.TopologySpreadConstraint `json:"topologySpreadConstraints,omitempty" doc:"Spread constraints, one for each topologyKey and whenUnsatisfiable."`
}

// FieldNames are a placement's keys in a pod spec.
var FieldNames = []string{"nodeSelector", "affinity", "tolerations", "topologySpreadConstraints"}

var nodeTerms = change.Keys("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms")

// AsInPod returns a path to a placement's field without the matchLabels that some objects
// have in their nodeSelector.
func AsInPod(path change.Path) change.Path {
	if n := len(path); n > 0 && path[:n-1].EndsWith(change.Keys("nodeSelector", "matchLabels")) {
		return slices.Concat(path[:n-2], path[n-1:])
	}
	return path
}

// Of returns a pod spec's placement.
func Of(spec *corev1.PodSpec) Placement {
	p := Placement{NodeSelector: spec.NodeSelector, Affinity: spec.Affinity, Spread: spec.TopologySpreadConstraints}
	for _, t := range spec.Tolerations {
		p.Tolerations = append(p.Tolerations, Toleration(t))
	}
	return p
}

// From reads the placement among fields.
func From(fields map[string]any) (p Placement, err error) {
	err = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &p)
	return p, err
}

// CheckField fails if one of a placement's fields has a value that a pod's could not have.
func CheckField(name string, value any) error {
	if _, err := From(map[string]any{name: value}); err != nil {
		return fmt.Errorf("is %s, which a pod does not take; write it as in a pod's spec, with quotes around text such as \"true\" or \"1\"", change.Show(value))
	}
	return nil
}

// Fields returns the placement as JSON has it.
func (p Placement) Fields() map[string]any {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&p)
	if err != nil {
		panic(err) // every field is plain data
	}
	return fields
}

// IsZero reports whether the placement says nothing.
func (p Placement) IsZero() bool { return len(p.Fields()) == 0 }

// SetIn makes p the whole placement among fields.
func (p Placement) SetIn(fields map[string]any) {
	for _, name := range FieldNames {
		delete(fields, name)
	}
	maps.Copy(fields, p.Fields())
}

// ReplaceIn overwrites, among fields, those that p gives.
func (p Placement) ReplaceIn(fields map[string]any) { maps.Copy(fields, p.Fields()) }

// AddTo adds the placement to the one among fields, and keeps what is there.
// It works on plain JSON so as to keep fields that it does not know.
func (p Placement) AddTo(fields map[string]any) error {
	var errs []error
	p.walk(func(path change.Path, value any) {
		live := path.Get(fields)
		existing, _ := live.([]any)
		switch added, isList := value.([]any); {
		case value == "" && isNull(fields, path):
			return // YAML's `key:` is the empty value already, and an undo must not take it away
		case slices.Equal(path, nodeTerms):
			value = conjoin(existing, added)
		case isList:
			value = addEntries(path[len(path)-1].Name, existing, added)
		case live != nil && !change.Equal(live, value):
			errs = append(errs, fmt.Errorf("%s is %s, not %s; set overwrite: true to replace it", path, change.Show(live), change.Show(value)))
		}
		if !path.Set(fields, value) {
			errs = append(errs, fmt.Errorf("%s cannot be set: what is there is not a placement", path))
		}
	})
	return errors.Join(errs...)
}

// isNull reports whether the key at path is there, without a value.
func isNull(fields map[string]any, path change.Path) bool {
	holder, _ := path[:len(path)-1].Get(fields).(map[string]any)
	value, has := holder[path[len(path)-1].Name]
	return has && value == nil
}

// OverwriteIn is AddTo, except that p's value wins under a nodeSelector key that is taken.
func (p Placement) OverwriteIn(fields map[string]any) error {
	for key := range p.NodeSelector {
		if path := change.Keys("nodeSelector", key); path.Get(fields) != nil {
			path.Set(fields, nil)
		}
	}
	return p.AddTo(fields)
}

// RemoveFrom takes exactly this placement off the one among fields, and with it
// each field that it leaves empty.
func (p Placement) RemoveFrom(fields map[string]any) {
	p.walk(func(path change.Path, value any) {
		live := path.Get(fields)
		existing, _ := live.([]any)
		var rest []any
		switch removed, isList := value.([]any); {
		case slices.Equal(path, nodeTerms):
			rest = withoutRules(existing, removed)
		case isList:
			rest = without(path[len(path)-1].Name, existing, removed)
		case !change.Equal(live, value):
			return
		}
		switch {
		case live == nil, change.Equal(live, rest):
		case len(rest) > 0:
			path.Set(fields, rest)
		default:
			path.Set(fields, nil)
			change.Prune(fields, path, len(path))
		}
	})
}

// walk visits each list and each single value of the placement, in key order.
func (p Placement) walk(visit func(path change.Path, value any)) {
	var descend func(path change.Path, value any)
	descend = func(path change.Path, value any) {
		fields, isMap := value.(map[string]any)
		if !isMap && value != nil {
			visit(path, value)
		}
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			descend(slices.Concat(path, change.Keys(key)), fields[key])
		}
	}
	descend(nil, p.Fields())
}

// Carries reports whether p already holds all of other.
func (p Placement) Carries(other Placement) bool {
	fields := p.Fields()
	return other.AddTo(fields) == nil && change.Equal(fields, p.Fields())
}

// Shares reports whether p holds any of other.
func (p Placement) Shares(other Placement) bool {
	return !change.Equal(p.Without(other).Fields(), p.Fields())
}

// Without returns p less other.
func (p Placement) Without(other Placement) Placement {
	fields := p.Fields()
	other.RemoveFrom(fields)
	rest, _ := From(fields) // made from a Placement
	return rest
}
