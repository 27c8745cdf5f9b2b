package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/step"
)

// maxLostReplies is how often one write is tried while the server fails or is silent.
const maxLostReplies = 10

func (r *stepRun) writeAll(ctx context.Context, due []*attempt) {
	var failed atomic.Bool
	r.inParallel(len(due), true, func(i int) {
		if a := due[i]; ctx.Err() != nil {
			a.err = ctx.Err()
		} else if !failed.Load() {
			if a.err = r.write(ctx, a, len(due)); a.err != nil && !r.reversed {
				failed.Store(true)
			}
		}
	})
}

// inParallel calls do for each index below n, as many at a time as is allowed.
func (r *stepRun) inParallel(n int, shown bool, do func(i int)) {
	var next, done atomic.Int64
	var workers sync.WaitGroup
	for range min(n, r.opts.Concurrency) {
		workers.Go(func() {
			for i := next.Add(1) - 1; i < int64(n); i = next.Add(1) - 1 {
				do(int(i))
				done.Add(1)
			}
		})
	}
	finished := make(chan struct{})
	go func() { workers.Wait(); close(finished) }()
	for {
		select {
		case <-finished:
			return
		case <-time.After(200 * time.Millisecond):
			if shown {
				r.report(cluster.Progress{Ready: int(done.Load()), Total: n})
			}
		}
	}
}

// lingering returns a context that ends a little after ctx, so that a request
// which is under way gets its answer.
func lingering(ctx context.Context) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace/2, func() { cancel(context.Cause(ctx)) }) })
	return longer, func() { stop(); cancel(nil) }
}

// write stores one intent. After a conflict or a lost reply it reads again, and
// goes on by itself as long as the intent is still the same.
func (r *stepRun) write(ctx context.Context, a *attempt, peers int) error {
	request, cancel := lingering(ctx)
	defer cancel()
	for tries, lost := 0, 0; ; tries++ {
		stored, err := r.cluster.Write(request, cluster.Write{Ref: a.intent.Object, Before: a.before, After: a.after, Reactions: a.effects(), Peers: peers})
		if err == nil {
			a.unsettled = false
			return a.accept(stored, change.Diff(fieldsOf(a.before), fieldsOf(stored)))
		}
		uncertain := errors.Is(err, cluster.ErrUncertain) || request.Err() != nil
		moved := apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) && a.before != nil
		if a.unsettled = a.unsettled || uncertain; !a.unsettled && !moved {
			return err
		}
		if uncertain {
			lost++
			_ = r.cluster.Pause(ctx, min(20*time.Millisecond<<lost, 5*time.Second)) // ctx is checked below
		} else if tries > 2 {
			_ = r.cluster.Pause(ctx, rand.N(time.Duration(min(tries, 20))*10*time.Millisecond))
		}
		live, readErr := cluster.Get(request, r.cluster, a.Ref)
		if readErr != nil {
			return fmt.Errorf("%w; then %w", err, readErr)
		}
		if a.unsettled {
			if fields := landed(a.intent, a.before, live); fields != nil {
				a.unsettled = false
				return a.accept(live, fields)
			}
		}
		if !uncertain && !moved || lost >= maxLostReplies || ctx.Err() != nil {
			return cmp.Or(ctx.Err(), err) // still unsettled, if it was: the write may yet arrive
		}
		if same, err := r.refresh(a, live); err != nil || !same {
			// The object has moved on, so no earlier request can be stored any more.
			a.unsettled, a.outdated = false, err == nil
			return err
		}
	}
}

// refresh prepares the edit on a newer reading, and reports whether the intent
// that is in the journal still covers it.
func (r *stepRun) refresh(a *attempt, live *cluster.Object) (bool, error) {
	journalled := a.intent
	a.before = live
	err := r.prepare(a)
	return journalled.Op == a.intent.Op && slices.EqualFunc(journalled.Fields, a.intent.Fields, func(f, g change.Field) bool {
		return slices.Equal(f.Path, g.Path) && change.Equal(f.Before, g.Before) && change.Equal(f.After, g.After)
	}), err
}

func (a *attempt) effects() []cluster.Reaction {
	if a.Reactions == nil {
		return nil
	}
	return a.Reactions(fieldsOf(a.before), fieldsOf(a.after))
}

// accept takes the fields as the result, and fails if admission has made the
// write something else than was meant.
func (a *attempt) accept(stored *cluster.Object, fields []change.Field) error {
	if a.result, a.stored.Fields = stored, fields; a.intent.Op == journal.Delete {
		return nil
	}
	a.stored.Object.UID = stored.GetUID()
	for _, f := range a.intent.Fields {
		value := f.Path.Get(stored.Object)
		switch {
		case change.Covers(value, f.After), a.Loose && f.After == nil && (!a.toldToRemove(f.Path) || change.Equal(value, map[string]any{})):
		case a.Loose && (!change.Equal(value, f.Before) || mayBeOmitted(a.Ref, f)):
			if a.intent.Op == journal.Update {
				a.remarks = append(a.remarks, fmt.Sprintf("the server stored %s as %s, not as %s", f.Path, show(a.Ref, f.Path, value), show(a.Ref, f.Path, f.After)))
			}
		default:
			if f.After == nil {
				f.After = f.Path.Get(a.asked)
			}
			return fmt.Errorf("the server stored %s as %s, not as %s; an admission webhook or a default overrides it", f.Path, show(a.Ref, f.Path, value), show(a.Ref, f.Path, f.After))
		}
	}
	return nil
}

// toldToRemove reports whether a field is meant to go, rather than left out of a value
// that was replaced. What an undo has not achieved is found when all is read again.
func (a *attempt) toldToRemove(path change.Path) bool {
	named := slices.ContainsFunc(path, func(s change.Segment) bool { return slices.Contains(a.Removes, s.Name) })
	// In a manifest, a 0 or a "" that the kind leaves out asks for the default.
	if a.Verb == step.Ensure {
		return named || path.Get(a.asked) == false
	}
	return !a.intent.Undo && (named || path.Get(a.asked) != nil || path[len(path)-1].Entry)
}

// mayBeOmitted reports whether a field that stayed absent was a zero, which a custom
// resource's own server or webhook may leave out.
func mayBeOmitted(object cluster.Ref, f change.Field) bool {
	return object.IsCustom() && f.Path[0].Name != "metadata" && f.Before == nil && change.IsZero(f.After)
}

// show writes a field's value for a message.
func show(object cluster.Ref, path change.Path, value any) string {
	if value != nil && (path[len(path)-1].Name == corev1.LastAppliedConfigAnnotation || object.Resource == cluster.Secrets && path[0].Name == "data") {
		return journal.Masked
	}
	return change.Show(value)
}
