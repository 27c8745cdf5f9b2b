package step

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/placement"
	"github.com/runbook/runbook/engine/internal/spec"
)

// Label sets and removes labels.
type Label struct {
	Target
	Set       placement.Labels `json:"set" doc:"The labels to set, exactly as typed."`
	Remove    []string         `json:"remove" doc:"The keys to remove. As key=value, a key goes only where it has that value."`
	Overwrite bool             `json:"overwrite" doc:"Replaces another value under the same key, which is otherwise an error."`
	Order
	Pacing
}

// Check demands something to do.
func (l *Label) Check(given spec.Given) error { return checkKeys(&l.Target, given) }

// Validate checks the keys.
func (l *Label) Validate() error { return validateKeys(&l.Target, l.Set, l.Remove) }

// Run implements Action.
func (l *Label) Run(ctx context.Context, r Runner) (Outputs, error) {
	return nil, l.editAll(ctx, r, l.Pacing, keyEdit{what: "label", set: l.Set, remove: l.Remove, overwrite: l.Overwrite, consumed: l.Consumed}.edit())
}

func checkKeys(t *Target, given spec.Given) error {
	if given("set", "remove") == 0 {
		return errors.New("there is nothing to do; give set, remove or both")
	}
	return t.Check(given)
}

func validateKeys(t *Target, set map[string]string, remove []string) error {
	for _, entry := range remove {
		key, _, _ := removal(entry)
		if err := (placement.Labels{key: ""}).Validate(); err != nil {
			return spec.Faultf("remove", "%w", err)
		}
		if _, both := set[key]; both {
			return spec.Faultf("remove", "%s is both set and removed; keep one", key)
		}
	}
	return t.Validate()
}

// removal reads "key", "key-" or "key=value".
func removal(entry string) (key, value string, hasValue bool) {
	key, value, hasValue = strings.Cut(entry, "=")
	if !hasValue {
		key = strings.TrimSuffix(key, "-")
	}
	return key, value, hasValue
}

// A keyEdit edits metadata.labels or metadata.annotations.
type keyEdit struct {
	what      string // "label" or "annotation"
	set       map[string]string
	remove    []string
	overwrite bool
	consumed  bool
}

func (k keyEdit) edit() effect.Edit {
	return effect.Edit{Consumed: k.consumed, Mutate: func(object map[string]any) error {
		for _, key := range slices.Sorted(maps.Keys(k.set)) {
			path := change.Keys("metadata", k.what+"s", key)
			if live := path.Get(object); live != nil && live != k.set[key] && !k.overwrite {
				return fmt.Errorf("%s %s is %s, not %q; set overwrite: true to replace it", k.what, key, change.Show(live), k.set[key])
			}
			path.Set(object, k.set[key])
		}
		for _, entry := range k.remove {
			key, value, hasValue := removal(entry)
			if path := change.Keys("metadata", k.what+"s", key); !hasValue || path.Get(object) == value {
				path.Set(object, nil)
			}
		}
		return nil
	}}
}
