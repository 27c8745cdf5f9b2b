package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/live"
	"github.com/runbook/runbook/engine/internal/txn"
)

// grace is how long what is under way may take to end, and to be recorded, once
// a run is told to suspend.
const grace = 3 * time.Second

// A session is a process's work on one run, under the lock, from its first record to its last.
type session struct {
	p       *process
	lock    lock
	journal *journal.Journal
	txn     *txn.Txn
	// life lasts while records can be stored: until the lock is lost, or a little after
	// the run is told to suspend.
	life  context.Context
	close context.CancelFunc
}

// work is what a session is for. It says how that ended.
type work func(ctx context.Context) journal.End

func newSession(p *process, held lock, j *journal.Journal) *session {
	life, end := context.WithCancelCause(context.Background())
	stopping, stop := p.suspendable(life)
	context.AfterFunc(stopping, func() { time.AfterFunc(grace, func() { end(txn.ErrSuspended) }) })
	s := &session{p: p, lock: held, journal: j}
	life, release := s.whileHeld(life)
	s.life = life
	s.close = func() {
		release()
		end(nil)
		stop()
	}
	return s
}

// whileHeld returns a context that also ends when the lock is lost.
func (s *session) whileHeld(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	held := s.lock.Held()
	stop := context.AfterFunc(held, func() { cancel(context.Cause(held)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// conduct stores the opening records, has the work done, and stores how it ended. It
// fails if not even the opening can be stored.
func (s *session) conduct(ctx context.Context, opening []journal.Record, do work) (*journal.Result, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	p, j := s.p, s.journal
	j.Log, j.Key, j.Secrets = p.log, p.opts.SignKey, p.secrets
	j.Observe = func(record journal.Record) { p.opts.Observe(Event{Record: &record}) }
	s.txn = txn.New(s.life, p.site, j, p.settings())
	s.txn.Record(opening...)

	flush := s.txn.Flush
	if s.txn.Ledger.Reversed {
		flush = s.txn.FlushToCluster
	}
	var end journal.End
	switch err := flush(); {
	case errors.Is(err, journal.ErrLog) && s.txn.Ledger.Untouched():
		end = journal.End{Outcome: journal.Refused, Reason: err.Error()}
	case errors.Is(err, journal.ErrLog):
		end = s.stopped(journal.Suspended, err)
	case err != nil:
		return nil, err
	default:
		s.announce(live.Announcement{Reason: "RunStarted"}, "%s began to %s %s", p.actor.User, p.actor.Action, s.txn.Ledger.Start.Start.Runbook)
		end = do(ctx)
	}
	result := s.finish(end)
	s.announce(live.Announcement{Reason: "RunEnded", Warning: result.Outcome != journal.Succeeded}, "%s: %s", result.Runbook, result.State())
	return result, nil
}

func (s *session) announce(event live.Announcement, format string, args ...any) {
	event.Run = s.p.id
	event.Message = fmt.Sprintf("run %s: %s", s.p.id, fmt.Sprintf(format, args...))
	if err := s.lock.Announce(s.life, event); err != nil && s.life.Err() == nil {
		s.p.notice("the Kubernetes Event could not be recorded: " + err.Error())
	}
}

// finish writes the last record. A run whose journal does not say how it ended
// is never reported as having ended well.
func (s *session) finish(end journal.End) *journal.Result {
	if end.Outcome != journal.Suspended {
		ctx, cancel := context.WithTimeout(s.life, time.Minute)
		end.Moves = s.txn.Moves(ctx)
		cancel()
	}
	s.txn.Record(journal.Record{Type: journal.Ended, End: &end})
	err := s.txn.FlushToCluster()
	if err == nil || end.Outcome == journal.Suspended {
		return s.journal.Result()
	}
	local := s.journal.Fork()
	local.Append(journal.Record{Type: journal.Ended, End: new(s.unrecorded(end, err))})
	return local.Result()
}

// unrecorded returns what to tell the user of an end that could not be stored.
func (s *session) unrecorded(end journal.End, err error) journal.End {
	outcome := journal.NeedsAttention
	if s.life.Err() != nil || txn.Superseded(err) {
		outcome = journal.Suspended
	}
	told := s.stopped(outcome, fmt.Errorf("the run ended as %s, but that is not on the record: %w", end.Outcome, err))
	switch {
	case end.Outcome == journal.NeedsAttention:
		told.Reason, told.Remaining = end.Reason, end.Remaining
	case s.txn.Ledger.Reversed:
		told.Reason, told.Remaining = end.Reason+"\n"+told.Reason, nil
	}
	return told
}
