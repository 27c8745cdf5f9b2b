package step

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/eval"
	"github.com/runbook/runbook/engine/internal/placement"
	"github.com/runbook/runbook/engine/internal/release"
	"github.com/runbook/runbook/engine/internal/spec"
)

// Helm changes a release's values.
type Helm struct {
	Release   string                         `json:"release" required:"true" doc:"The release's name."`
	Namespace string                         `json:"namespace" doc:"Its namespace; by default the context's."`
	Chart     string                         `json:"chart" doc:"The release's chart: a path, or a repository or OCI reference. Without it the stored chart is used, if that renders the stored manifest."`
	Values    map[string]any                 `json:"values" doc:"Values to merge in; a list is replaced whole, and null removes, a default of the chart too."`
	Place     map[string]placement.Placement `json:"place" doc:"Placement to add, by its path in the values; a dot stands for their top."`
}

var helmOutputs = eval.Names{
	"workloads": eval.ListOf(eval.Type{}),
	"values":    {Kind: eval.Map},
	"placed":    {Kind: eval.Map, Elem: new(eval.ListOf(eval.Type{}))},
}

// Check demands something to set.
func (h *Helm) Check(given spec.Given) error {
	if given("values", "place") == 0 {
		return errors.New("there is nothing to set; give values, place or both")
	}
	return nil
}

// Validate checks the paths.
func (h *Helm) Validate() error {
	for path := range h.Place {
		if _, err := valuesPath(path); err != nil {
			return spec.Faultf("place", "%w", err)
		}
	}
	return nil
}

// A helmRun is the step at work on one revision of the release.
type helmRun struct {
	*Helm
	r     Runner
	from  *release.Release
	chart *release.Chart
	// dropped holds the chart's defaults that the step removes.
	dropped []change.Field
}

// Run implements Action.
func (h *Helm) Run(ctx context.Context, r Runner) (_ Outputs, err error) {
	run := helmRun{Helm: h, r: r}
	if run.from, err = r.Helm().Base(ctx, release.Ref{Namespace: cmp.Or(h.Namespace, r.Namespace()), Name: h.Release}); err != nil {
		return nil, err
	}
	if h.Chart != "" {
		if run.chart, err = r.Helm().LoadChart(ctx, h.Chart, run.from.ChartVersion); err != nil {
			return nil, err
		}
	}
	values, set, err := run.merge()
	if err != nil {
		return nil, err
	}
	upgrade, err := r.Helm().Prepare(ctx, run.from, run.chart, values)
	if err != nil {
		return nil, err
	}
	placed, err := run.placed(ctx, upgrade)
	if err != nil {
		return nil, err
	}
	err = r.Do(ctx, effect.Upgrade{
		Upgrade: upgrade, Chart: run.chart,
		Fields: slices.Concat(change.Diff(map[string]any{"values": run.from.Values}, map[string]any{"values": values}), run.dropped),
	}.Work)
	if err != nil {
		return nil, err
	}
	return run.outputs(ctx, set, placed)
}

// merge returns the complete new values, and those among them that the step sets.
func (h *helmRun) merge() (values, set map[string]any, err error) {
	values, set = runtime.DeepCopyJSON(h.from.Values), map[string]any{}
	mergePatch(values, h.Values)
	mergePatch(set, h.Values)
	defaults, err := h.r.Helm().Defaults(h.from, h.chart, values)
	if err != nil {
		return nil, nil, err
	}
	h.dropDefaults(change.Keys("values"), values, h.Values, defaults)
	for _, text := range slices.Sorted(maps.Keys(h.Place)) {
		path, _ := valuesPath(text) // validated
		// A list in the user's values hides the chart's, so it starts from that.
		inherited, _ := path.Get(defaults).(map[string]any)
		place := &Place{Placement: h.Place[text], Inherit: Inherit{From: inherited, Fields: placement.FieldNames}}
		if err := place.at(path)(values); err != nil {
			return nil, nil, fmt.Errorf("values at %s: %w", text, err)
		}
		for key := range place.Fields() {
			field := slices.Concat(path, change.Keys(key))
			field.Set(set, runtime.DeepCopyJSONValue(field.Get(values)))
		}
	}
	return values, set, nil
}

// dropDefaults stores each null of the patch under which the chart has a default, since only
// that makes Helm leave the default out.
func (h *helmRun) dropDefaults(at change.Path, values, patch, defaults map[string]any) {
	for _, key := range slices.Sorted(maps.Keys(patch)) {
		path := slices.Concat(at, change.Keys(key))
		if patch[key] == nil && defaults[key] != nil {
			if _, was := fieldsAt(at[1:], h.from.Values)[key]; !was {
				h.dropped = append(h.dropped, change.Field{Path: path, Before: defaults[key]})
			}
			values[key] = nil
			delete(defaults, key)
		}
		inner, own := fieldsAt(change.Keys(key), patch), fieldsAt(change.Keys(key), values)
		if len(inner) > 0 {
			h.dropDefaults(path, own, inner, fieldsAt(change.Keys(key), defaults))
		}
		if len(own) > 0 {
			values[key] = own
		}
	}
}

// fieldsAt returns the map at a path, or else an empty one.
func fieldsAt(path change.Path, in map[string]any) map[string]any {
	if fields, isMap := path.Get(in).(map[string]any); isMap && fields != nil {
		return fields
	}
	return map[string]any{}
}

// valuesPath reads a key of place.
func valuesPath(text string) (change.Path, error) {
	if text == "." || text == "" {
		return nil, nil
	}
	return change.ParsePath(text)
}

// placed finds the workloads that each path of `place` governs, by rendering with
// another value there, and checks that they get the placement.
func (h *helmRun) placed(ctx context.Context, upgrade *release.Upgrade) (map[string][]cluster.Ref, error) {
	const mark = "runbook.dev/probe"
	probe := &Place{Placement: placement.Placement{NodeSelector: placement.Labels{mark: "x"}, Tolerations: []placement.Toleration{{Key: mark}}}}
	placed := map[string][]cluster.Ref{}
	for _, text := range slices.Sorted(maps.Keys(h.Place)) {
		path, _ := valuesPath(text) // validated
		values := runtime.DeepCopyJSON(h.from.Values)
		if err := probe.at(path)(values); err != nil {
			return nil, fmt.Errorf("values at %s: %w", text, err)
		}
		probed, err := h.r.Helm().Prepare(ctx, h.from, h.chart, values)
		if errors.Is(err, release.ErrNoEffect) {
			return nil, fmt.Errorf("%s: the chart takes no placement at %s, or renders nothing for it; check the path against its values.yaml", h.from.Ref, text)
		} else if err != nil {
			return nil, err
		}
		for ref, template := range templates(probed.After) {
			if template.Shares(probe.Placement) {
				placed[text] = append(placed[text], ref)
			}
		}
		slices.SortFunc(placed[text], func(a, b cluster.Ref) int { return cmp.Compare(a.String(), b.String()) })
		rendered := templates(upgrade.After)
		for _, ref := range placed[text] {
			if !rendered[ref].Carries(h.Place[text]) {
				return nil, fmt.Errorf("%s: the chart does not hand all of the placement at %s on to %s; check which fields it supports", h.from.Ref, text, ref)
			}
		}
	}
	return placed, nil
}

func (h *helmRun) outputs(ctx context.Context, set map[string]any, placed map[string][]cluster.Ref) (Outputs, error) {
	// From the record, since after an interruption the upgrade may have nothing left to change.
	baselines, err := h.r.Affects(ctx, nil)
	if err != nil {
		return nil, err
	}
	changed := make([]cluster.Ref, len(baselines))
	for i, b := range baselines {
		changed[i] = b.Workload
	}
	outputs, err := current(ctx, h.r, "workloads", changed)
	byPath := map[string]any{}
	for path, refs := range placed {
		found, failure := current(ctx, h.r, path, refs)
		byPath[path], err = found[path], cmp.Or(err, failure)
	}
	outputs["values"], outputs["placed"] = set, byPath
	return outputs, err
}

func templates(rendered []*cluster.Object) map[cluster.Ref]placement.Placement {
	placements := map[cluster.Ref]placement.Placement{}
	for _, object := range rendered {
		if ref, is := cluster.WorkloadRef(object); is {
			fields, _ := podSpecs[0].Get(object.Object).(map[string]any)
			placements[ref], _ = placement.From(fields) // one that is malformed carries nothing
		}
	}
	return placements
}
