package txn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/spec"
)

// minAskTimeout is how long a guard has for an answer, however often it is asked.
const minAskTimeout = 10 * time.Second

// A watch is one runbook's guards. It starts just before the first step that is carried out.
type watch struct {
	guards   []spec.Block
	started  bool
	sentries []*sentry
	stop     context.CancelFunc
	running  sync.WaitGroup
}

// A sentry asks one guard. It shares nothing with the run that is not safe for concurrent use.
type sentry struct {
	task  *spec.Task
	world World
	// aside returns a transaction that is on no record.
	aside func() *Txn
	// urged asks it to look now, and held says that the guard then held.
	urged, held chan struct{}
	// lapse is the first failure that was tolerated.
	lapse error
}

// Watch implements spec.Keeper. The guards of the first runbook last until Forward ends.
func (w *walk) Watch(runbook string, guards []spec.Block, steps func() error) error {
	if w.trip == nil {
		return steps()
	}
	outer := len(w.watches)
	w.watches = append(w.watches, &watch{guards: guards})
	if runbook != "" {
		return w.endWatch(outer, steps())
	}
	if err := w.startWatches(); err != nil {
		return err
	}
	return steps()
}

// startWatches has each guard that is not being asked yet hold, and then go on being asked.
func (w *walk) startWatches() error {
	for _, watch := range w.watches {
		if watch.started {
			continue
		}
		watch.started = true
		var sentries []*sentry
		for _, guard := range watch.guards {
			s, err := w.post(guard)
			if err != nil {
				return cmp.Or(context.Cause(w.pass.running), err)
			}
			sentries = append(sentries, s)
		}
		ctx, stop := context.WithCancel(w.pass.running)
		watch.sentries, watch.stop = sentries, stop
		for _, s := range sentries {
			watch.running.Go(func() { s.patrol(ctx, w.trip) })
		}
	}
	return nil
}

// post asks a guard for the first time, on the record. Only a run that is half done tolerates
// a failure then.
func (w *walk) post(guard spec.Block) (*sentry, error) {
	t, ctx := w.txn, w.pass.running
	s := &sentry{world: t.world, aside: t.aside(), urged: make(chan struct{}), held: make(chan struct{}, 1)}
	err := guard.Walk(s.aside().walker(ctx, func(task *spec.Task) (map[string]any, error) {
		s.task = task
		return nil, nil
	}, nil))
	if err != nil {
		return nil, err
	}
	s.task.Timeout = cmp.Or(s.task.Timeout, max(s.task.Every, minAskTimeout))
	first := s.aside()
	err = s.ask(ctx, first)
	t.Record(first.journal.Whole()...)
	t.Needs.Add(first.Needs)
	switch {
	case err == nil:
		return s, nil
	case t.Ledger.Untouched():
		return nil, fmt.Errorf("%w\nIt must hold before the first write, so %w", err, ErrUnguarded)
	}
	return s, s.hold(ctx)
}

// aside returns a function that any goroutine can call for an empty transaction of the same run.
func (t *Txn) aside() func() *Txn {
	start, settings := t.Ledger.Start, t.settings
	settings.Notice, settings.Report = func(string) {}, func(Progress) {}
	return func() *Txn {
		other := New(t.run.Life, t.world, &journal.Journal{RunID: t.run.ID, Secrets: t.run.Secrets}, settings)
		other.Ledger.Start = start
		return other
	}
}

// consult has every guard hold now. One may have broken since its last turn, and a run
// must not pass another barrier, or end, with that unseen.
func (w *walk) consult() error {
	running := w.pass.running
	for _, watch := range w.watches {
		for _, s := range watch.sentries {
			select {
			case s.urged <- struct{}{}:
			case <-running.Done():
			}
			select {
			case <-s.held:
			case <-running.Done():
			}
		}
	}
	return context.Cause(running)
}

// endWatch ends the watches from that one on, with a last look unless the steps have failed.
func (w *walk) endWatch(from int, result error) error {
	if len(w.watches) > from && (result == nil || errors.Is(result, spec.ErrWarned)) {
		result = cmp.Or(w.consult(), result)
	}
	for _, watch := range w.watches[from:] {
		if watch.stop != nil {
			watch.stop()
		}
		watch.running.Wait()
		for _, s := range watch.sentries {
			if s.lapse != nil {
				w.txn.warn("for less than the %s that it tolerates, %v", s.task.Tolerate, s.lapse)
			}
		}
	}
	w.watches = w.watches[:from]
	return result
}

// patrol asks the guard at its pace, and trips the run when it fails.
func (s *sentry) patrol(ctx context.Context, trip context.CancelCauseFunc) {
	for {
		urged := false
		select {
		case <-ctx.Done():
			return
		case <-s.urged:
			urged = true
		case <-time.After(s.world.Patience(s.task.Every)):
		}
		if err := s.hold(ctx); err != nil {
			if ctx.Err() == nil {
				trip(err)
			}
			return
		}
		if urged {
			s.held <- struct{}{}
		}
	}
}

// hold asks until the guard holds, and fails once it has not for as long as it tolerates.
func (s *sentry) hold(ctx context.Context) error {
	began := time.Now()
	var failure error
	// No time passes in a rehearsal, so the pauses are counted too.
	for paused := time.Duration(0); ; {
		err := s.ask(ctx, s.aside())
		if err == nil {
			s.lapse = cmp.Or(s.lapse, failure)
			return nil
		}
		failure = err
		pause := min(s.task.Every, s.task.Tolerate-max(paused, time.Since(began)))
		if pause <= 0 || s.world.Pause(ctx, pause) != nil {
			return failure
		}
		paused += pause
	}
}

// ask carries the guard's check out as a step of that transaction.
func (s *sentry) ask(ctx context.Context, t *Txn) error {
	_, err := t.newWalk(&pass{txn: t, running: ctx, flush: t.Flush}, 0).carryOut(s.task, itsAction)
	if err == nil {
		return nil
	}
	// Only its words are kept, or a timeout in it would be taken for that of the step under way.
	return fmt.Errorf("the guard %q does not hold: %s", s.task.Name, cmp.Or(errors.Unwrap(err), err).Error())
}
