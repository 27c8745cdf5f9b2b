package effect

import (
	"cmp"
	"context"
	"slices"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/ledger"
)

// A lookAhead sees each round of writes, and the pods that they doom, before it is committed.
type lookAhead func(ctx context.Context, due []*write, doomed []doom) error

// commitWrites brings objects to what the writes ask for: read, edit a copy, diff, skip
// if equal, commit. A write whose object has moved on goes round again with a new
// intent. Each write keeps its own error; the one that is returned concerns them all.
func commitWrites(ctx context.Context, s *Step, writes []*write, look lookAhead) error {
	if err := s.prepareAll(ctx, writes); err != nil {
		return err
	}
	for todo := writes; ctx.Err() == nil && !slices.ContainsFunc(writes, (*write).halts); {
		due := slices.DeleteFunc(slices.Clone(todo), func(w *write) bool { return !w.isDue() })
		if len(due) == 0 {
			break
		}
		if err := s.commitRound(ctx, due, look); err != nil {
			return err
		}
		todo = slices.DeleteFunc(due, func(w *write) bool { return !w.outdated })
	}
	return nil
}

// prepareAll works out each write's intent, from the step's own reading where that serves.
func (s *Step) prepareAll(ctx context.Context, writes []*write) error {
	var unread []*write
	detail := cluster.NoStatus
	for _, w := range writes {
		w.need(s.Needs)
		written := s.written[w.Ref.Key()]
		if s.hasChanged(w.Ref) {
			w.Picks = nil // the step's own edit may be why it no longer matches
		}
		if w.Read != nil {
			w.prepare(cmp.Or(written, w.Read))
		}
		// The server turns down a write on an old reading, but only a new one can show
		// that there is none to make.
		if w.Read == nil || s.Waited && !w.isDue() {
			unread = append(unread, w)
		}
		if w.Picks != nil {
			detail = w.Detail
		}
	}
	objects, err := cluster.GetAll(ctx, s.Reader, cluster.RefsOf(unread, func(w *write) cluster.Ref { return w.Ref }), detail)
	for i, object := range objects {
		unread[i].prepare(object)
	}
	for _, w := range writes {
		needToGrant(s.Needs, w.Ref, w.before, w.after)
	}
	return err
}

func (s *Step) hasChanged(object cluster.Ref) bool {
	trail := s.Ledger.Trail(object)
	return trail != nil && trail.Last().Step == s.Entry.Key
}

// commitRound commits the writes, together with the evictions that their taints cause.
func (s *Step) commitRound(ctx context.Context, due []*write, look lookAhead) error {
	tainting, err := s.watchTaints(ctx, due)
	if err != nil {
		return err
	}
	defer tainting.stop()
	if err := look(ctx, due, tainting.doomed); err != nil {
		return err
	}
	if err := s.noteManagers(ctx, due); err != nil {
		return err
	}
	attempts, err := tainting.announce(ctx)
	if err != nil {
		return err
	}
	for _, w := range due {
		w.outdated = false
		attempts = append(attempts, Attempt{Intent: ledger.Deed{Change: w.intent}, Apply: func(ctx context.Context, to Writer) Outcome {
			return w.apply(ctx, to, len(due))
		}})
	}
	_, err = s.Commit(ctx, attempts...)
	for _, w := range due {
		s.written[w.Ref.Key()] = w.stored
	}
	if err != nil {
		return err
	}
	return tainting.witness(ctx)
}
