package release

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"helm.sh/helm/v4/pkg/chart/common/util"
	charts "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// Defaults returns the values as the release's templates see them: the chart's
// defaults under the user's own. A list in the user's values replaces the chart's,
// so whoever adds to a list starts from these. A nil chart is the stored one.
func (c *Client) Defaults(from *Release, chart *Chart, own map[string]any) (map[string]any, error) {
	defer mute()()
	loaded, values, err := recipe{from: from, chart: chart, storedDefaults: true}.inputs(own)
	if err == nil {
		err = chartutil.ProcessDependencies(loaded, values)
	}
	if err == nil {
		values, err = util.CoalesceValues(loaded, values)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", from.Ref, renderError(err))
	}
	return normalize(values)
}

// recipe is one way to read a chart and values. Helm does not store enough to
// tell which of them made a manifest.
type recipe struct {
	from  *Release
	chart *Chart
	// storedDefaults takes the defaults from the stored chart. They differ from
	// the published ones after an upgrade with --reuse-values.
	storedDefaults bool
	// integers reads the stored whole numbers as --set does. Read from a file or from
	// storage they are floats, and a million renders as 1e+06.
	integers bool
}

func recipes(from *Release, chart *Chart) []recipe {
	all := []recipe{{from: from, chart: chart}, {from: from, chart: chart, integers: true}}
	if chart != nil {
		all = append(all,
			recipe{from: from, chart: chart, storedDefaults: true},
			recipe{from: from, chart: chart, storedDefaults: true, integers: true})
	}
	return all
}

// inputs returns copies of the chart and the values for Helm to alter.
func (r recipe) inputs(values map[string]any) (*charts.Chart, map[string]any, error) {
	loaded, err := r.load()
	if err != nil {
		return nil, nil, err
	}
	values, err = recode(values, kjson.Unmarshal)
	if !r.integers {
		keepFloats(values, r.from.record.Config)
	}
	return loaded, values, err
}

// keepFloats gives the values that have not changed their stored form, in place. New
// numbers stay whole, as with --set.
func keepFloats(values, stored map[string]any) {
	stored, _ = normalize(stored) // it has been read from JSON
	for key, value := range values {
		inner, isMap := value.(map[string]any)
		was, wasMap := stored[key].(map[string]any)
		if isMap && wasMap {
			keepFloats(inner, was)
		} else if asFloats, _ := normalize(map[string]any{key: value}); reflect.DeepEqual(asFloats[key], stored[key]) {
			values[key] = stored[key]
		}
	}
}

func (r recipe) load() (*charts.Chart, error) {
	if r.chart == nil {
		data, err := json.Marshal(r.from.record.Chart)
		if err != nil {
			return nil, err
		}
		stored := new(charts.Chart)
		return stored, json.Unmarshal(data, stored)
	}
	loaded, err := r.chart.load()
	if err == nil && r.storedDefaults {
		loaded.Values, err = normalize(r.from.record.Chart.Values)
	}
	return loaded, err
}

// normalize returns a copy of values as Helm would read them back from storage.
func normalize(values map[string]any) (map[string]any, error) {
	return recode(values, json.Unmarshal)
}

func recode(values map[string]any, unmarshal func([]byte, any) error) (map[string]any, error) {
	out := map[string]any{}
	if len(values) == 0 {
		return out, nil
	}
	data, err := json.Marshal(values)
	if err != nil {
		return nil, errors.New("the values cannot be written as JSON")
	}
	if err := unmarshal(data, &out); err != nil {
		return nil, errors.New("the values cannot be read as JSON")
	}
	return out, nil
}
