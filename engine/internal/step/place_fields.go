package step

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/placement"
)

// Inherit names the defaults that an operator applies only while a field is unset.
type Inherit struct {
	From     map[string]any `json:"from" doc:"The defaults."`
	Fields   []string       `json:"fields" enum:"nodeSelector,affinity,tolerations,topologySpreadConstraints" doc:"Placement fields to start from their default, where the edit sets them for the first time."`
	OnCreate []string       `json:"onCreate" doc:"Other fields to copy from the defaults, where the edit creates path itself."`
}

func (in Inherit) withDefaults(own map[string]any, fields []string) map[string]any {
	return placement.Defaults(in).Fill(own, fields)
}

// Inherits implements spec.Heir. A step's own inherit stands in for every rule.
func (p *Place) Inherits(rules placement.Inheritance) bool {
	if p.Inherit.From != nil || p.Inherit.Fields != nil || p.Inherit.OnCreate != nil {
		return false
	}
	for _, rule := range rules {
		if slices.Equal(rule.Path, p.Path) {
			p.rules = append(p.rules, rule)
		}
	}
	return p.rules != nil
}

// inheriting returns the step with the object's defaults for the fields that it gives.
func (p *Place) inheriting(object map[string]any) *Place {
	i := slices.IndexFunc(p.rules, func(rule placement.Rule) bool { return rule.Governs(object) })
	if i < 0 {
		return p
	}
	heir, given := *p, p.Fields()
	heir.Inherit = Inherit(p.rules[i].Defaults)
	heir.Inherit.Fields = slices.DeleteFunc(slices.Clone(heir.Inherit.Fields), func(key string) bool { return given[key] == nil })
	return &heir
}

// effective returns the placement that applies at path, defaults included.
func (p *Place) effective(object map[string]any) placement.Placement {
	own, _ := p.Path.Get(p.settings(object)).(map[string]any)
	fields := p.Inherit.withDefaults(own, p.Inherit.Fields)
	p.shape.flatten(fields)
	maps.DeleteFunc(fields, func(name string, value any) bool { return placement.CheckField(name, value) != nil })
	effective, _ := placement.From(fields) // each field that is left can be read
	return effective
}

// checkDocument fails if a field that the step would add to is not what a pod takes. No server
// checks a document, and its operator would stop at such a field.
func (p *Place) checkDocument(own map[string]any) error {
	if p.Document == nil || p.Replace || p.Remove {
		return nil
	}
	fields := runtime.DeepCopyJSON(own)
	p.shape.flatten(fields)
	for _, name := range slices.Sorted(maps.Keys(p.Fields())) {
		if err := placement.CheckField(name, fields[name]); err != nil {
			return fmt.Errorf("%s %w", slices.Concat(p.Path, change.Keys(name)), err)
		}
	}
	return nil
}

// applyInShape is apply for a nodeSelector of either shape. One that the step does not change stays as it is written.
func (p *Place) applyInShape(fields map[string]any) error {
	written := runtime.DeepCopyJSONValue(nodeSelector.Get(fields))
	rest := p.shape.flatten(fields)
	labels := runtime.DeepCopyJSONValue(nodeSelector.Get(fields))
	err := p.apply(fields)
	switch {
	case p.Replace && len(p.NodeSelector) > 0:
		p.shape.restore(fields, nil)
	case !change.Equal(labels, nodeSelector.Get(fields)):
		p.shape.restore(fields, rest)
	case written != nil:
		nodeSelector.Set(fields, written)
	}
	return err
}

// apply edits the placement among fields.
func (p *Place) apply(fields map[string]any) error {
	switch {
	case p.Remove:
		p.RemoveFrom(fields)
	case p.Replace:
		p.ReplaceIn(fields)
	case p.Overwrite:
		return p.OverwriteIn(fields)
	default:
		return p.AddTo(fields)
	}
	return nil
}

// at returns the edit of the placement at path.
func (p *Place) at(path change.Path) func(map[string]any) error {
	return func(object map[string]any) error {
		own, existed := path.Get(object).(map[string]any)
		if !existed && path.Get(object) != nil {
			return fmt.Errorf("%s is not a map, and cannot hold a placement; check the path", path)
		}
		if err := p.checkDocument(own); err != nil {
			return err
		}
		inherited := p.Inherit.Fields
		if p.Remove {
			inherited = nil // what is only inherited is not ours to remove
		}
		edited := p.Inherit.withDefaults(own, inherited)
		if err := p.applyInShape(edited); err != nil {
			return err
		}
		for _, key := range p.Inherit.Fields {
			cameBack := p.Remove && !change.Equal(edited[key], own[key])
			if (own[key] == nil || cameBack) && change.Equal(edited[key], p.Inherit.From[key]) {
				delete(edited, key)
			}
		}
		switch {
		case change.Equal(edited, own):
			return nil
		case len(path) == 0:
			clear(object)
			maps.Copy(object, edited)
			return nil
		case !existed:
			edited = p.Inherit.withDefaults(edited, p.Inherit.OnCreate)
		case p.Remove && p.Inherit.onlyCarriedOver(edited):
			path.Set(object, nil)
			return nil
		}
		if !path.Set(object, edited) {
			return fmt.Errorf("%s cannot hold a placement; check the path", path)
		}
		return nil
	}
}

// onlyCarriedOver reports whether fields are just what creating them had copied.
func (in Inherit) onlyCarriedOver(fields map[string]any) bool {
	return !slices.ContainsFunc(slices.Collect(maps.Keys(fields)), func(key string) bool {
		return !slices.Contains(in.OnCreate, key) || !change.Equal(fields[key], in.From[key])
	})
}
