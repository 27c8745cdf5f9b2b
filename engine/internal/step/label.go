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
	Pacing
}

// Check demands something to do.
func (l *Label) Check(given spec.Given) error { return checkKeys(&l.Target, given) }

// Validate checks the keys.
func (l *Label) Validate() error { return validateKeys(&l.Target, l.Set, l.Remove) }

// Run implements Action.
func (l *Label) Run(ctx context.Context, r Runner) (Outputs, error) {
	return nil, l.editAll(ctx, r, l.Pacing, editKeys("label", l.Set, l.Remove, l.Overwrite))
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
	if key, value, hasValue = strings.Cut(entry, "="); !hasValue {
		key = strings.TrimSuffix(key, "-")
	}
	return key, value, hasValue
}

// editKeys edits metadata.labels or metadata.annotations.
func editKeys(what string, set map[string]string, remove []string, overwrite bool) effect.Edit {
	return effect.Edit{Mutate: func(object map[string]any) error {
		for _, key := range slices.Sorted(maps.Keys(set)) {
			path := change.Keys("metadata", what+"s", key)
			if live := path.Get(object); live != nil && live != set[key] && !overwrite {
				return fmt.Errorf("%s %s is %s, not %q; set overwrite: true to replace it", what, key, change.Show(live), set[key])
			}
			path.Set(object, set[key])
		}
		for _, entry := range remove {
			key, value, hasValue := removal(entry)
			if path := change.Keys("metadata", what+"s", key); !hasValue || path.Get(object) == value {
				path.Set(object, nil)
			}
		}
		return nil
	}}
}
