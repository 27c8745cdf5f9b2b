package runner

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/step"
	"github.com/runbook/runbook/engine/internal/text"
	"github.com/runbook/runbook/engine/internal/workload"
)

var errVanished = errors.New("it was deleted or created anew while the run was changing it")

// An attempt is one edit on its way through the loop.
type attempt struct {
	step.Edit
	// before is the object as read, after as it should be, and result as it was
	// stored; nil if absent.
	before, after, result *cluster.Object
	// asked is after as a loose edit spelt it.
	asked map[string]any
	// intent has no fields if there is nothing to do.
	intent journal.Change
	// stored is the result; it has no fields if nothing was stored.
	stored journal.Change
	// unsettled is set while it is not known whether the write was stored, and
	// outdated if the object changed so that the edit needs a new intent.
	unsettled, outdated bool
	remarks             []string
	err                 error
}

// Edit implements step.Runner.
func (r *stepRun) Edit(ctx context.Context, edits ...step.Edit) error {
	attempts, err := r.edit(ctx, edits)
	var failures []string
	for _, a := range attempts {
		if a.err != nil && !errors.Is(a.err, context.Canceled) {
			if failures = append(failures, fmt.Sprintf("%s: %v", a.Ref, a.err)); len(failures) == 1 && err == nil {
				err = fmt.Errorf("%s: %w", a.Ref, a.err)
			}
		}
	}
	if len(failures) > 1 {
		err = fmt.Errorf("%w\n%s", err, text.Fold(failures[1:], "\n"))
	}
	return cmp.Or(err, ctx.Err())
}

// edit is the loop: read, edit a copy, diff, skip if equal, ask the guards,
// journal the intents, write, journal the results. Going forward, the first
// failure ends it; a rollback does all that it can. Each attempt has its own
// error; the one that is returned concerns them all.
func (r *stepRun) edit(ctx context.Context, edits []step.Edit) ([]*attempt, error) {
	if err := context.Cause(r.running); err != nil {
		return nil, err
	}
	if len(r.open) > 0 {
		if err := r.settleOpen(ctx); err != nil {
			return nil, err
		}
	}
	all := make([]*attempt, len(edits))
	for i, edit := range edits {
		all[i] = &attempt{Edit: edit, before: r.lastSeen(edit)}
		r.needs().edit(edit)
	}
	if err := r.readMissing(ctx, all); err != nil {
		return all, err
	}
	for todo := all; ctx.Err() == nil; {
		for _, a := range todo {
			a.outdated, a.err = false, r.prepare(a)
		}
		if r.gaveUp(all) {
			break
		}
		due := slices.DeleteFunc(slices.Clone(todo), func(a *attempt) bool { return a.err != nil || len(a.intent.Fields) == 0 })
		if len(due) == 0 {
			break
		}
		if err := r.writeAhead(ctx, due); err != nil {
			return all, err
		}
		todo = slices.DeleteFunc(due, func(a *attempt) bool { return !a.outdated })
	}
	return all, nil
}

func (r *stepRun) gaveUp(attempts []*attempt) bool {
	return !r.reversed && slices.ContainsFunc(attempts, func(a *attempt) bool { return a.err != nil })
}

// lastSeen returns the reading that an edit can start from, or nil. The server turns
// down a write on an old one, but only a new one can show that there is none to make.
func (r *stepRun) lastSeen(edit step.Edit) *cluster.Object {
	if edit.Read == nil {
		return nil
	}
	trial := &attempt{Edit: edit, before: cmp.Or(r.written[edit.Ref.Key()], edit.Read)}
	if r.waited && (r.prepare(trial) != nil || len(trial.intent.Fields) == 0) {
		return nil
	}
	return trial.before
}

func (r *stepRun) readMissing(ctx context.Context, all []*attempt) error {
	unread := slices.DeleteFunc(slices.Clone(all), func(a *attempt) bool { return a.before != nil })
	objects, err := cluster.GetAll(ctx, r.reader, refsOf(unread, func(a *attempt) cluster.Ref { return a.Ref }), cluster.NoStatus)
	for i, object := range objects {
		unread[i].before = object
	}
	return err
}

// prepare works out the intent from the object as last read.
func (r *stepRun) prepare(a *attempt) error {
	a.intent, a.after = journal.Change{Step: r.entry.Key, Op: journal.Update, Object: a.Ref, Undo: r.reversed}, nil
	replaced := a.before == nil || a.Ref.UID != "" && a.Ref.UID != a.before.GetUID()
	switch {
	case a.Verb == step.Remove && (replaced || a.before.GetDeletionTimestamp() != nil):
		return nil
	case a.Verb == step.Update && replaced:
		return errVanished
	case a.before == nil:
		a.intent.Op = journal.Create
	default:
		a.intent.Object.UID, a.intent.ResourceVersion = a.before.GetUID(), a.before.GetResourceVersion()
		if a.Ref.Resource == cluster.Pods && metav1.GetControllerOf(a.before) != nil {
			a.intent.Generated = a.before.GetGenerateName()
		}
	}
	before, edited := fieldsOf(a.before), runtime.DeepCopyJSON(fieldsOf(a.before))
	if a.Mutate != nil {
		if err := a.Mutate(edited); err != nil {
			return err
		}
	}
	if a.Verb == step.Remove {
		a.intent.Op, a.intent.Replaced, edited = journal.Delete, a.Replaced || len(a.before.GetOwnerReferences()) > 0, nil
	} else if a.after = (&cluster.Object{Object: edited}); !change.Equal(before["status"], edited["status"]) {
		return errors.New("its status is its controller's to write; edit only its metadata and spec")
	}
	if a.after != nil && (a.Ref.Resource.Ref(a.after).Key() != a.Ref.Key() || a.after.GroupVersionKind() != a.Ref.GVK()) {
		return errors.New("an edit cannot change an object's name, namespace, apiVersion or kind; delete it, and apply another")
	}
	if a.Ref.Resource == cluster.Secrets {
		r.journal.Secrets.AddData(edited)
		foldStringData(edited)
	}
	if a.Loose && !r.reversed {
		a.asked = runtime.DeepCopyJSON(edited)
		if err := cluster.Respell(before, edited); err != nil {
			return err
		}
	}
	a.intent.Fields = change.Diff(before, edited)
	return nil
}

func fieldsOf(object *cluster.Object) map[string]any {
	if object == nil {
		return map[string]any{}
	}
	return object.Object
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

// writeAhead takes one round of intents through the guards, the journal and the server.
func (r *stepRun) writeAhead(ctx context.Context, due []*attempt) error {
	if err := r.noteDependents(ctx, due); err != nil {
		return err
	}
	intents := make([]journal.Change, len(due))
	for i, a := range due {
		intents[i] = a.intent
	}
	if err := r.approve(intents); err != nil {
		return err
	}
	doomed, err := r.doomedBy(ctx, due)
	if err == nil {
		err = r.surveyAffected(ctx, due)
	}
	if err != nil {
		return err
	}
	r.record(journal.Record{Type: journal.Intended, StepKey: r.entry.Key, Changes: intents})
	for _, a := range due {
		a.stored = unmade(a.intent)
	}
	if err = r.flush(); err == nil {
		r.writeAll(ctx, due)
	}
	var results []journal.Change
	for _, a := range due {
		if r.written[a.Ref.Key()] = a.result; a.unsettled {
			r.inDoubtUntil, r.waited = time.Now().Add(inFlight), true
		} else {
			results, r.unpaused = append(results, a.stored), r.unpaused || len(a.stored.Fields) > 0
		}
		for _, remark := range a.remarks {
			r.notice("%s: %s", a.Ref, remark)
		}
	}
	r.record(journal.Record{Type: journal.Wrote, StepKey: r.entry.Key, Changes: results})
	if err != nil {
		return err
	}
	return r.witness(ctx, doomed, due)
}

func unmade(intent journal.Change) journal.Change {
	intent.Fields, intent.ResourceVersion = nil, ""
	return intent
}

// surveyAffected records the baselines of the workloads that the edits reach.
func (r *stepRun) surveyAffected(ctx context.Context, due []*attempt) error {
	var refs []cluster.Ref
	for _, a := range due {
		switch {
		case r.reversed || a.before == nil || !touchesSpec(a.intent.Fields):
		case a.Ref.IsWorkload():
			refs = append(refs, a.intent.Object)
		case a.Reactions != nil:
			refs = append(refs, refsOf(a.effects(), func(e cluster.Reaction) cluster.Ref { return e.Workload })...)
		case a.Ref.IsCustom():
			// Most custom resources own no workload, so the right to look is not demanded.
			r.needs().mayLook(a.Ref.Namespace)
			owned, err := workload.Owned(ctx, r.cluster, a.intent.Object, "")
			if err != nil && !apierrors.IsForbidden(err) {
				return err
			}
			refs = append(refs, owned...)
		}
	}
	r.needs().recovery(refs)
	_, err := r.Affects(ctx, refs)
	return err
}
