package step

import (
	"context"
	"maps"
	"slices"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
)

// A selectorShape is how an object writes its nodeSelector.
type selectorShape int

const (
	plainLabels   selectorShape = iota // as a pod does
	labelSelector                      // under matchLabels, perhaps beside matchExpressions
)

var nodeSelector, matchLabels = change.Keys("nodeSelector"), change.Keys("nodeSelector", "matchLabels")

// shapeIn goes by the value that is there, and otherwise by the object's schema.
func (p *Place) shapeIn(ctx context.Context, r cluster.Reader, object found) (selectorShape, error) {
	own, _ := slices.Concat(p.Path, nodeSelector).Get(p.settings(object.Object.Object)).(map[string]any)
	_, hasLabels := own["matchLabels"].(map[string]any)
	_, hasExpressions := own["matchExpressions"].([]any)
	if hasLabels || hasExpressions {
		return labelSelector, nil
	}
	if p.Document != nil || len(p.NodeSelector) == 0 {
		return plainLabels, nil
	}
	schema, err := r.Schema(ctx, object.ref.Resource)
	if schema.Declares(slices.Concat(p.Path, matchLabels).Names()) {
		return labelSelector, err
	}
	return plainLabels, err
}

// flatten turns the nodeSelector among fields into plain labels, and returns what else it had.
func (s selectorShape) flatten(fields map[string]any) (rest map[string]any) {
	selector, isMap := nodeSelector.Get(fields).(map[string]any)
	if s == plainLabels || !isMap {
		return nil
	}
	nodeSelector.Set(fields, selector["matchLabels"])
	rest = maps.Clone(selector)
	delete(rest, "matchLabels")
	return rest
}

// restore is the inverse of flatten.
func (s selectorShape) restore(fields, rest map[string]any) {
	if s == plainLabels {
		return
	}
	labels := nodeSelector.Get(fields)
	nodeSelector.Set(fields, nil)
	if len(rest) > 0 {
		nodeSelector.Set(fields, rest)
	}
	matchLabels.Set(fields, labels)
}
