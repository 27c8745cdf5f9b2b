package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"helm.sh/helm/v4/pkg/release/common"
	records "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Upgrade is a change of values that has been rendered and found sound. Its
// fields are for reading; it is not safe for concurrent use.
type Upgrade struct {
	From *Release
	// Values are the complete new values.
	Values map[string]any
	// Before is the stored manifest, and After what replaces it.
	Before, After []*unstructured.Unstructured
	// Hooks names what will run, such as "pre-upgrade Job migrate".
	Hooks []string
	// SideEffects names what this chart changes at any upgrade, whatever the
	// values: a random password, a timestamp, the revision number.
	SideEffects []string
	// Rotated are the Secrets whose data is among that.
	Rotated []*unstructured.Unstructured
	// Warnings are the server's, once the upgrade has been checked.
	Warnings []string

	recipe   recipe
	occasion *occasion
	// stored is the old revision, and next what replaces it.
	stored, next rendering
	// generated holds the origins of objects whose names depend on the occasion.
	generated map[origin]bool
}

// Needed reports whether there is anything to apply: the values are new, or an
// attempt of ours has left the objects part-way.
func (up *Upgrade) Needed() bool { return up.newValues() || len(up.From.attempts) > 0 }

func (up *Upgrade) newValues() bool {
	old := up.From.record.Config
	return len(old)+len(up.Values) > 0 && !reflect.DeepEqual(old, up.Values)
}

// Prepare renders an upgrade to the given complete values, and only reads from
// the cluster. A nil chart is the stored one, which lacks any subcharts. It
// refuses unless the upgrade would change what the values change and no more.
func (c *Client) Prepare(ctx context.Context, from *Release, chart *Chart, values map[string]any) (*Upgrade, error) {
	s, err := c.open(ctx, from.Ref)
	if err != nil {
		return nil, err
	}
	defer s.close()
	up, err := s.prepare(from, chart, values)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", from.Ref, cmp.Or(ctx.Err(), err))
	}
	return up, nil
}

func (s *session) prepare(from *Release, chart *Chart, values map[string]any) (*Upgrade, error) {
	if err := eligible(from, chart); err != nil {
		return nil, err
	}
	values, err := normalize(values)
	if err != nil {
		return nil, err
	}
	capabilities, err := s.capabilities()
	if err != nil {
		return nil, err
	}
	storedHooks, err := s.parseHooks(from.record.Hooks)
	if err != nil {
		return nil, err
	}
	up := &Upgrade{
		From:     from,
		Values:   values,
		stored:   rendering{from.objects, storedHooks},
		occasion: &occasion{revision: from.Revision + len(from.attempts) + 1, now: time.Now(), capabilities: capabilities},
	}
	before, err := s.findRecipe(up, chart)
	if err != nil {
		return nil, err
	}
	if up.next, err = s.render(up.recipe, values, up.occasion); err != nil {
		return nil, fmt.Errorf("with the new values, %w", err)
	}
	if chart == nil {
		if err := s.checkSubcharts(up); err != nil {
			return nil, err
		}
	}
	if up.newValues() && len(compare(before.all(), up.next.all()).foreign) == 0 {
		return nil, fmt.Errorf("%w; check their keys against `helm show values`, and leave out those that repeat a default", ErrNoEffect)
	}
	up.Before, up.After = copies(from.objects), copies(up.next.objects)
	for _, event := range upgradeEvents {
		for _, h := range up.next.hooks {
			if slices.Contains(h.events, event) {
				up.Hooks = append(up.Hooks, fmt.Sprintf("%s %s", event, h))
			}
		}
	}
	return up, nil
}

var (
	upgradeEvents  = []records.HookEvent{records.HookPreUpgrade, records.HookPostUpgrade}
	rollbackEvents = []records.HookEvent{records.HookPreRollback, records.HookPostRollback}
)

func eligible(from *Release, chart *Chart) error {
	switch status := from.record.Info.Status; {
	case status.IsPending():
		return fmt.Errorf("revision %d is %s, not deployed; let that operation end or, if it was killed, `helm rollback` to the last good revision by its number", from.Revision, status)
	case status != common.StatusDeployed:
		return fmt.Errorf("revision %d is %s, not deployed; repair it first with `helm upgrade`, or `helm rollback` to the last good revision by its number", from.Revision, status)
	case chart != nil && (chart.name != from.Chart || chart.version != from.ChartVersion):
		return fmt.Errorf("it runs chart %s %s, not %s %s; give the chart that it runs, and change charts with `helm upgrade`",
			from.Chart, from.ChartVersion, chart.name, chart.version)
	}
	return nil
}

// findRecipe looks for the reading of the chart that makes the stored manifest
// from the stored values, and returns that rendering.
func (s *session) findRecipe(up *Upgrade, chart *Chart) (rendering, error) {
	var first error
	for _, up.recipe = range recipes(up.From, chart) {
		before, err := s.reproduce(up)
		if err == nil {
			return before, nil
		}
		first = cmp.Or(first, err)
	}
	if clusterFault(first) {
		return rendering{}, first
	}
	if chart == nil {
		return rendering{}, fmt.Errorf("the chart stored with it does not reproduce revision %d: %w; Helm stores no subcharts, so set chart to a path or reference of %s %s",
			up.From.Revision, first, up.From.Chart, up.From.ChartVersion)
	}
	return rendering{}, fmt.Errorf("the given chart does not reproduce revision %d: %w; give the chart as it was installed, with its dependencies, or run `helm upgrade` with this one first (a post-renderer cannot be reproduced)",
		up.From.Revision, first)
}

func (s *session) reproduce(up *Upgrade) (rendering, error) {
	values := up.From.record.Config
	before, err := s.render(up.recipe, values, up.occasion)
	if err != nil {
		return rendering{}, err
	}
	// One probe is a much later upgrade and the other the install. A chart may
	// refuse to render on either, which only leaves less excused.
	capabilities := up.occasion.capabilities
	var probes [][]object
	up.generated = map[origin]bool{}
	for _, on := range []*occasion{
		{revision: up.occasion.revision + 1, now: up.occasion.now.AddDate(1, 1, 1).Add(time.Hour + time.Minute + time.Second), capabilities: capabilities},
		{revision: 1, now: up.From.record.Info.FirstDeployed, capabilities: capabilities, emptyCluster: true},
	} {
		probe, err := s.render(up.recipe, values, on)
		if err != nil {
			continue
		}
		probes = append(probes, probe.all())
		up.occasion.lookups = append(up.occasion.lookups, on.lookups...)
		known := index(probe.all())
		for _, o := range before.all() {
			if _, ok := known[o.id()]; !ok && on.revision > 1 {
				up.generated[o.origin()] = true
			}
		}
	}
	if d := compare(up.stored.all(), before.all(), probes...); len(d.foreign) > 0 {
		return rendering{}, errors.New(summarize(d.foreign))
	}
	up.SideEffects = compare(up.stored.objects, before.objects, probes...).inherent
	up.Rotated = copies(rotated(up.stored.objects, before.objects))

	return before, nil
}
