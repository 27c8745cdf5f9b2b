package release

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	charts "helm.sh/helm/v4/pkg/chart/v2"
)

// checkSubcharts fails if new values may be meant for a subchart, of which the stored
// chart has none. It knows one by the chart's own lists, or by a switch that nothing reads.
func (s *session) checkSubcharts(up *Upgrade) error {
	old, stored := up.From.record.Config, up.From.record.Chart
	for _, key := range slices.Sorted(maps.Keys(up.Values)) {
		if !switchesOn(old[key], up.Values[key]) {
			continue
		}
		without := maps.Clone(up.Values)
		without[key] = old[key]
		if old[key] == nil {
			delete(without, key)
		}
		other, err := s.render(up.recipe, without, up.occasion)
		unread := err == nil && len(compare(other.all(), up.next.all()).foreign) == 0
		if dependsOn(stored, key) || unread && switchesOn(stored.Values[key], up.Values[key]) {
			return fmt.Errorf("the values under %s may switch a subchart on, and Helm stores none; set chart to a path or reference of %s %s",
				key, up.From.Chart, up.From.ChartVersion)
		}
	}
	return nil
}

// switchesOn reports whether a value, or one directly inside it, has become true.
func switchesOn(was, is any) bool {
	before, _ := was.(map[string]any)
	after, _ := is.(map[string]any)
	for key, value := range after {
		if value == true && before[key] != true {
			return true
		}
	}
	return is == true && was != true
}

func dependsOn(chart *charts.Chart, key string) bool {
	dependencies := chart.Metadata.Dependencies
	if chart.Lock != nil {
		dependencies = slices.Concat(dependencies, chart.Lock.Dependencies)
	}
	return slices.ContainsFunc(dependencies, func(d *charts.Dependency) bool { return key == cmp.Or(d.Alias, d.Name) || key == "tags" })
}
