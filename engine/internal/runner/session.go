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
	if err := s.open(opening); err != nil {
		return nil, err
	}
	actor := s.p.actor
	s.announce(live.Announcement{Reason: "RunStarted"}, "%s began to %s %s", actor.User, actor.Action, s.txn.Ledger.Start.Start.Runbook)
	result := s.finish(do(ctx))
	s.announce(live.Announcement{Reason: "RunEnded", Warning: result.Outcome != journal.Succeeded}, "%s: %s", result.Runbook, result.State())
	return result, nil
}

// open stores the first records. If the audit log does not take them, it leaves the run
// standing as it did.
func (s *session) open(opening []journal.Record) error {
	p, j := s.p, s.journal
	j.Log, j.Key, j.Secrets = p.log, p.opts.SignKey, p.secrets
	j.Observe = func(record journal.Record) { p.opts.Observe(Event{Record: &record}) }
	s.txn = txn.New(s.life, p.site, j, p.settings())
	s.txn.Recall(p.inv)
	l := s.txn.Ledger
	flush := s.txn.Flush
	if l.Reversed {
		flush = s.txn.FlushToCluster // a rollback that is under way is never held up
	}
	// The log first gets the earlier records that it lacks, which may already show that it is full.
	if err := flush(); err != nil {
		return err
	}
	earlier := l.End
	s.txn.Record(opening...)
	err := flush()
	if !errors.Is(err, journal.ErrLog) {
		return err
	}
	switch {
	case earlier != nil:
	case l.Untouched():
		earlier = &journal.End{Outcome: journal.Refused, Reason: err.Error()}
	default:
		earlier = new(s.stopped(journal.Suspended, err))
	}
	s.txn.Record(journal.Record{Type: journal.Ended, End: earlier})
	return errors.Join(err, s.txn.Flush())
}

func (s *session) announce(event live.Announcement, format string, args ...any) {
	event.Run = s.p.id
	event.Message = fmt.Sprintf("run %s: %s", s.p.id, fmt.Sprintf(format, args...))
	if err := s.lock.Announce(s.life, event); err != nil && s.life.Err() == nil {
		s.p.notice("the Kubernetes Event could not be recorded: " + err.Error())
	}
}

// finish writes the last record. A run whose journal does not say how it ended, or
// cannot undo it, is never reported as having ended well.
func (s *session) finish(end journal.End) *journal.Result {
	if end.Outcome != journal.Suspended {
		ctx, cancel := context.WithTimeout(s.life, time.Minute)
		end.Moves = s.txn.Moves(ctx)
		cancel()
	}
	err := s.txn.Mend()
	if err != nil && s.life.Err() == nil && end.Outcome != journal.Suspended {
		end = s.unrecorded(end, err)
	}
	s.txn.Record(journal.Record{Type: journal.Ended, End: &end})
	err = s.txn.FlushToCluster()
	if err == nil {
		return s.journal.Result()
	}
	if end.Outcome != journal.Suspended {
		end = s.unrecorded(end, err)
	}
	if current := s.successorsAccount(); current != nil {
		// What this process knows of the changes is out of date.
		end.Outcome, end.Remaining = journal.Suspended, nil
		end.Reason += fmt.Sprintf("\nAnother process has taken the run over, and it is now %s; `runbook report %s` shows it", current.State(), s.p.id)
	}
	local := s.journal.Fork()
	local.Append(journal.Record{Type: journal.Ended, End: &end})
	return local.Result()
}

// successorsAccount returns the run as it is stored, if another process has gone on with it.
func (s *session) successorsAccount() *journal.Result {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	stored, err := s.p.store().Open(ctx, s.p.id)
	if err != nil {
		return nil
	}
	if current := stored.Result(); len(current.Actors) > len(s.journal.Result().Actors) {
		return current
	}
	return nil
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
