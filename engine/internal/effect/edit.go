package effect

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/text"
)

// A Verb is what an edit may do to its object.
type Verb int

// The verbs.
const (
	Update Verb = iota
	Ensure      // update it, or create it from nothing
	Remove
)

// An Edit is what one object should be like.
type Edit struct {
	Verb Verb
	Ref  cluster.Ref
	// Read is the object as the step read it, which saves reading it again.
	Read *cluster.Object
	// Mutate changes a copy of the object. It must be pure and idempotent, since
	// it is applied afresh whenever somebody else wrote first.
	Mutate func(object map[string]any) error
	// Reactions, if set, foresees what an operator will make of the edit.
	Reactions func(before, after map[string]any) []cluster.Reaction
	// Steers holds the workloads that follow the object, though it does not own them.
	Steers []cluster.Ref
	// Inert is set if the object's operator changes no workload for this edit.
	Inert bool
	// Documents are the strings whose YAML the edit changes setting by setting.
	Documents []change.Path
	// Picks, if set, is what picked the object, and needs that much Detail of it. An
	// object that it no longer picks when the write is due is spared.
	Picks  func(*cluster.Object) (bool, error)
	Detail cluster.Detail
	// Named is set if the runbook names the object, so that a role can too.
	Named bool
	// Loose is set if the server may store another value than it was sent.
	Loose bool
	// Removes holds the keys that a loose edit is told to remove. Any other field that
	// it leaves out may come back as a default.
	Removes []string
	// Replaced is set if somebody is meant to create again what is removed.
	Replaced bool
	// Orphan has a removal keep what the object owns.
	Orphan bool
	// Consumed makes an update an order, which a step gives to each object only once.
	Consumed bool
}

// Edits is the work of making a step's edits, several at a time. The first failure
// ends it, and nothing is written unless every edit applies.
func Edits(edits ...Edit) Work {
	return func(ctx context.Context, s *Step) error {
		due, err := s.withoutGivenOrders(edits)
		if err != nil {
			return err
		}
		writes := make([]*write, len(due))
		for i, edit := range due {
			writes[i] = asWritten(edit, s.Secrets)
		}
		err = commitWrites(ctx, s, writes, s.lookAhead)
		var failures []error
		for _, w := range writes {
			if w.spared {
				s.Warn("%s was left alone: it is no longer among the step's targets", w.Ref)
			}
			if w.err != nil && !errors.Is(w.err, context.Canceled) {
				failures = append(failures, fmt.Errorf("%s: %w", w.Ref, w.err))
			}
		}
		return cmp.Or(err, fold(failures), ctx.Err())
	}
}

// fold wraps the first of the errors, and names a few of the others.
func fold(errs []error) error {
	if len(errs) <= 1 {
		return errors.Join(errs...)
	}
	others := make([]string, len(errs)-1)
	for i, err := range errs[1:] {
		others[i] = err.Error()
	}
	return fmt.Errorf("%w\n%s", errs[0], text.Fold(others, "\n"))
}

// asWritten returns the write for an edit that a person wrote, in whatever spelling.
func asWritten(edit Edit, secrets *journal.Secrets) *write {
	w := &write{Edit: edit, essential: true}
	w.respell = func(before, edited map[string]any) error {
		if edit.Ref.Resource == cluster.Secrets {
			secrets.AddData(edited)
			foldStringData(edited)
		}
		if !edit.Loose {
			return nil
		}
		w.asked = runtime.DeepCopyJSON(edited)
		return cluster.Respell(before, edited)
	}
	w.toldToRemove = func(path change.Path) bool {
		named := slices.ContainsFunc(path, func(s change.Segment) bool { return slices.Contains(edit.Removes, s.Name) })
		if edit.Verb == Ensure {
			// In a manifest, a 0 or a "" that the kind leaves out asks for the default.
			return named || path.Get(w.asked) == false
		}
		return named || path.Get(w.asked) != nil || path[len(path)-1].Entry
	}
	return w
}

// foldStringData does what the server would, so that the intent can be compared
// with what it stores.
func foldStringData(secret map[string]any) {
	plain, _ := secret["stringData"].(map[string]any)
	for key, value := range plain {
		if text, is := value.(string); is {
			change.Keys("data", key).Set(secret, base64.StdEncoding.EncodeToString([]byte(text)))
		}
	}
	delete(secret, "stringData")
}
