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

// withDefaults returns a copy of own in which each inherited field that it lacks
// has its default.
func (in Inherit) withDefaults(own map[string]any, fields []string) map[string]any {
	filled := map[string]any{}
	for _, key := range fields {
		if in.From[key] != nil {
			filled[key] = in.From[key]
		}
	}
	maps.Copy(filled, own)
	return runtime.DeepCopyJSON(filled)
}

// effective returns the placement that applies at path, defaults included.
func (p *Place) effective(object map[string]any) placement.Placement {
	own, _ := p.Path.Get(object).(map[string]any)
	effective, _ := placement.From(p.Inherit.withDefaults(own, p.Inherit.Fields)) // the server has checked it
	return effective
}

// apply edits the placement among fields.
func (p *Place) apply(fields map[string]any) error {
	switch {
	case p.Remove:
		p.RemoveFrom(fields)
	case p.Replace:
		p.ReplaceIn(fields)
	default:
		return p.AddTo(fields)
	}
	return nil
}

// at returns the edit of the placement at path.
func (p *Place) at(path change.Path) func(map[string]any) error {
	return func(object map[string]any) error {
		own, existed := path.Get(object).(map[string]any)
		inherited := p.Inherit.Fields
		if p.Remove {
			inherited = nil // what is only inherited is not ours to remove
		}
		edited := p.Inherit.withDefaults(own, inherited)
		if err := p.apply(edited); err != nil {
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
