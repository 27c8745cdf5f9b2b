package step

import (
	"context"

	"github.com/runbook/runbook/engine/internal/placement"
	"github.com/runbook/runbook/engine/internal/spec"
)

// Annotate sets and removes annotations.
type Annotate struct {
	Target
	Set       map[string]string `json:"set" doc:"The annotations to set, exactly as typed."`
	Remove    []string          `json:"remove" doc:"The keys to remove. As key=value, a key goes only where it has that value."`
	Overwrite bool              `json:"overwrite" doc:"Replaces another value under the same key, which is otherwise an error."`
	Order
	Pacing
}

// Check demands something to do.
func (a *Annotate) Check(given spec.Given) error { return checkKeys(&a.Target, given) }

// Validate checks the keys, which follow the rule for labels.
func (a *Annotate) Validate() error {
	keys := placement.Labels{}
	for key := range a.Set {
		keys[key] = ""
	}
	if err := keys.Validate(); err != nil {
		return spec.Faultf("set", "%w", err)
	}
	return validateKeys(&a.Target, a.Set, a.Remove)
}

// Run implements Action.
func (a *Annotate) Run(ctx context.Context, r Runner) (Outputs, error) {
	return nil, a.editAll(ctx, r, a.Pacing, keyEdit{what: "annotation", set: a.Set, remove: a.Remove, overwrite: a.Overwrite, consumed: a.Consumed}.edit())
}
