package effect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
)

// ErrVanished says that an edit's object is not the one that was read.
var ErrVanished = errors.New("it was deleted or created anew while the run was changing it")

// maxLostReplies is how often one write is tried while the server fails or is silent.
const maxLostReplies = 10

// A write is one edit on its way to the server.
type write struct {
	Edit
	// essential is set if its failure makes the other writes of its batch pointless.
	essential bool
	// respell turns the edited object into what the server would make of it.
	respell func(before, edited map[string]any) error
	// toldToRemove reports whether a field that a loose edit lacks is meant to go,
	// rather than left out of a value that was replaced.
	toldToRemove func(change.Path) bool

	// before is the object as read, after as it should be, and stored as the server
	// returned it; nil if absent.
	before, after, stored *cluster.Object
	// asked is after as a loose edit spelt it.
	asked map[string]any
	// intent has no fields if there is nothing to do.
	intent journal.Change
	// outdated is set if the object changed so that the edit needs a new intent, and
	// spared if it changed so that it is no target.
	outdated, spared bool
	warnings         []string
	err              error
}

func (w *write) isDue() bool { return w.err == nil && len(w.intent.Fields) > 0 }

func (w *write) halts() bool { return w.err != nil && w.essential }

// prepare works out the intent from the object as it was last read.
func (w *write) prepare(before *cluster.Object) {
	w.before, w.after = before, nil
	w.intent = journal.Change{Op: journal.Update, Object: w.Ref, Consumed: w.Consumed, Steers: w.Steers, Inert: w.Inert}
	replaced := w.isReplaced()
	w.spared, w.err = w.isSpared()
	switch {
	case w.err != nil, w.spared:
	case w.Verb == Remove && (replaced || before.GetDeletionTimestamp() != nil):
	case w.Verb == Update && replaced:
		w.err = ErrVanished
	default:
		w.err = w.intend()
	}
}

func (w *write) isReplaced() bool {
	return w.before == nil || w.Ref.UID != "" && w.Ref.UID != w.before.GetUID()
}

func (w *write) isSpared() (bool, error) {
	switch {
	case w.Picks == nil, w.before != nil && w.before == w.Read:
		return false, nil
	case w.before == nil, w.isReplaced() && !w.Named: // a successor is a newcomer, unless its name was asked for
		return true, nil
	}
	picked, err := w.Picks(w.before)
	return !picked && err == nil, err
}

func (w *write) intend() error {
	if w.before == nil {
		w.intent.Op = journal.Create
	} else {
		w.intent.Object.UID, w.intent.ResourceVersion = w.before.GetUID(), w.before.GetResourceVersion()
		w.intent.Generated = cluster.GeneratedFrom(w.Ref.Resource, w.before)
	}
	before := fieldsOf(w.before)
	edited := runtime.DeepCopyJSON(before)
	if w.Mutate != nil {
		if err := w.Mutate(edited); err != nil {
			return err
		}
	}
	if w.Verb == Remove {
		w.intent.Op, w.intent.Fields = journal.Delete, change.Diff(before, nil)
		w.intent.Orphan = w.Orphan
		w.intent.Replaced = w.Replaced || len(w.before.GetOwnerReferences()) > 0
		w.intent.Finished = finished(w.Ref.Resource, w.before)
		return nil
	}
	w.after = &cluster.Object{Object: edited}
	if !change.Equal(before["status"], edited["status"]) {
		return errors.New("its status is its controller's to write; edit only its metadata and spec")
	}
	if w.Ref.Resource.Ref(w.after).Key() != w.Ref.Key() || w.after.GroupVersionKind() != w.Ref.GVK() {
		return errors.New("an edit cannot change an object's name, namespace, apiVersion or kind; delete it, and apply another")
	}
	if err := w.respell(before, edited); err != nil {
		return err
	}
	w.intent.Fields = change.MarkDocuments(change.Diff(before, edited), w.Documents)
	return nil
}

func fieldsOf(object *cluster.Object) map[string]any {
	if object == nil {
		return map[string]any{}
	}
	return object.Object
}

func (w *write) reactions() []cluster.Reaction {
	if w.Reactions == nil {
		return nil
	}
	return w.Reactions(fieldsOf(w.before), fieldsOf(w.after))
}

func (w *write) apply(ctx context.Context, to Writer, peers int) Outcome {
	outcome := w.send(ctx, to, peers)
	w.err = outcome.Err
	outcome.Halt = w.halts()
	outcome.Warnings, w.warnings = w.warnings, nil
	return outcome
}

// send stores the intent. After a conflict or a lost reply it reads again, and goes
// on by itself as long as the intent that is in the journal still covers the edit.
func (w *write) send(ctx context.Context, to Writer, peers int) Outcome {
	request, cancel := Lingering(ctx)
	defer cancel()
	journalled := w.intent
	for tries, lost := 0, 0; ; tries++ {
		stored, err := to.Write(request, cluster.Write{
			Ref: w.intent.Object, Before: w.before, After: w.after, Reactions: w.reactions(), Peers: peers, Warn: w.warn,
			Orphan: w.intent.Orphan, Replaced: w.intent.Replaced, Consumed: w.Consumed, Reversible: w.intent.Irreversible == "",
			Steers: w.Steers,
		})
		if err == nil {
			return w.accept(stored, change.Diff(fieldsOf(w.before), fieldsOf(stored)))
		}
		uncertain := errors.Is(err, cluster.ErrUncertain) || request.Err() != nil
		moved := apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) && w.before != nil
		if uncertain {
			lost++
		}
		if lost == 0 && !moved {
			return Outcome{Err: err}
		}
		if uncertain {
			_ = to.Pause(ctx, min(20*time.Millisecond<<lost, 5*time.Second)) // ctx is checked below
		} else if tries > 2 {
			_ = to.Pause(ctx, rand.N(time.Duration(min(tries, 20))*10*time.Millisecond))
		}

		live, readErr := cluster.Get(request, to, w.Ref)
		if readErr != nil {
			return Outcome{Unknown: lost > 0, Err: fmt.Errorf("%w; then %w", err, readErr)}
		}
		if lost > 0 {
			if fields := landed(w.intent, w.before, live); fields != nil {
				return w.accept(live, fields)
			}
			if result := perhapsConsumed(w.intent, live); result != nil {
				return Outcome{Result: result, Err: errUnsure}
			}
		}
		if !uncertain && !moved || lost >= maxLostReplies || ctx.Err() != nil {
			return Outcome{Unknown: lost > 0, Err: cmp.Or(ctx.Err(), err)} // the write may yet arrive
		}
		w.prepare(live)
		if w.err != nil || !w.isCoveredBy(journalled) {
			// The object has moved on, so no earlier request can be stored any more.
			w.outdated = w.err == nil
			return Outcome{Err: w.err}
		}
		w.intent.Dependents, w.intent.Irreversible = journalled.Dependents, journalled.Irreversible
		if journalled.Managers != nil {
			w.intent.Managers = managersOf(live, w.intent)
		}
	}
}

func (w *write) isCoveredBy(intent journal.Change) bool {
	return w.intent.Op == intent.Op && change.Same(w.intent.Fields, intent.Fields) && hadFinished(w.intent) == hadFinished(intent)
}

func (w *write) warn(message string) {
	w.warnings = append(w.warnings, fmt.Sprintf("%s: the server warns: %s", w.Ref, message))
}

// accept takes the fields as the result, and fails if admission has made the
// write something else than was meant.
func (w *write) accept(stored *cluster.Object, fields []change.Field) Outcome {
	w.stored = stored
	result := ledger.Deed{Change: w.intent}.Unmade()
	result.Fields = change.MarkDocuments(fields, w.Documents)
	if w.intent.Op == journal.Delete {
		return Outcome{Result: &result}
	}
	result.Object.UID = stored.GetUID()
	view, intended := change.Open(stored.Object, w.intent.Fields)
	for _, f := range intended {
		if err := w.compare(f, f.Path.Get(view)); err != nil {
			return Outcome{Result: &result, Err: err}
		}
	}
	return Outcome{Result: &result}
}

// compare fails unless the stored value of an intended field will do.
func (w *write) compare(f change.Field, value any) error {
	difference := func(wanted any) string {
		return fmt.Sprintf("the server stored %s as %s, not as %s", f.Path, Show(w.Ref, f.Path, value), Show(w.Ref, f.Path, wanted))
	}
	switch {
	case change.Covers(value, f.After):
	case w.Loose && f.After == nil && (!w.toldToRemove(f.Path) || change.Equal(value, map[string]any{})):
	case w.Loose && (!change.Equal(value, f.Before) || ledger.MayBeOmitted(w.Ref, f)):
		if w.intent.Op == journal.Update {
			w.warnings = append(w.warnings, fmt.Sprintf("%s: %s", w.Ref, difference(f.After)))
		}
	default:
		wanted := f.After
		if wanted == nil {
			wanted = f.Path.Get(w.asked)
		}
		return fmt.Errorf("%s; an admission webhook or a default overrides it", difference(wanted))
	}
	return nil
}
