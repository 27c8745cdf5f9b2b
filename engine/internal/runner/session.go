package runner

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/live"
	"github.com/runbook/runbook/engine/internal/lock"
	"github.com/runbook/runbook/engine/internal/txn"
)

// grace is how long what is under way may take to end, and to be recorded, once
// a run is told to suspend.
const grace = 3 * time.Second

// A session is a process's work on one run, under the lock, from its first record to its last.
type session struct {
	p       *process
	journal *journal.Journal
	txn     *txn.Txn
	// life lasts while records can be stored: until the lock is lost, or a little after
	// the run is told to suspend.
	life  context.Context
	close context.CancelFunc
	// ended is set once its last record is stored.
	ended      bool
	announcing sync.WaitGroup
}

// work is what a session is for. It says how that ended.
type work func(ctx context.Context) journal.End

func newSession(p *process, j *journal.Journal) *session {
	life, end := context.WithCancelCause(context.Background())
	stopping, stop := p.suspendable(life)
	stopping, unhook := until(stopping, p.inbox.suspended)
	context.AfterFunc(stopping, func() { time.AfterFunc(grace, func() { end(txn.ErrSuspended) }) })
	s := &session{p: p, journal: j}
	life, release := s.whileHeld(life)
	s.life = life
	s.close = func() {
		release()
		end(nil)
		unhook()
		stop()
	}
	return s
}

// whileHeld returns a context that also ends when the lock is lost.
func (s *session) whileHeld(ctx context.Context) (context.Context, context.CancelFunc) {
	return until(ctx, s.p.seated().Held())
}

// settings add to the process's those that only a real run has.
func (s *session) settings() txn.Settings {
	p, settings := s.p, s.p.settings()
	settings.Ask, settings.Claim = p.ask, s.widen
	settings.Report = func(progress Progress) {
		p.seats.show(progressing(progress))
		p.opts.Observe(Event{Progress: &progress})
	}
	return settings
}

// widen takes more than the run has claimed so far.
func (s *session) widen(ctx context.Context, claim journal.Claim) (journal.Claim, error) {
	claim, terms := s.p.secrets.Public(claim), s.p.asNewcomer()
	if s.txn.Ledger.Reversed {
		terms = lock.Terms{}
	}
	return claim, s.p.seats.grow(ctx, claim, terms)
}

func (s *session) stored(summary journal.Summary) {
	if summary.Standing != nil {
		s.p.inbox.moveTo(summary.Standing.Address)
	}
	s.p.seats.show(summedUp(summary))
}

func (s *session) observe(record journal.Record) {
	if record.Type == journal.StepBegan {
		s.p.seats.show(atStep(record.Step))
	}
	s.p.opts.Observe(Event{Record: &record})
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
	s.p.parting = lock.Unsettled
	if opening[0].Type == journal.TookOver && actor.Command() == journal.RunCommand {
		s.p.catchUp(ctx)
	}
	s.p.listen()
	s.announce(live.Announcement{Reason: "RunStarted"}, "%s began to %s %s", actor.User, actor.Action, s.txn.Ledger.Start.Start.Runbook)
	defer s.announcing.Wait()
	result := s.finish(do(ctx))
	s.tellEnd(result)
	return result, nil
}

// tellEnd waits for the receivers while the journal can still take their failures.
func (s *session) tellEnd(result *journal.Result) {
	s.p.toldEnd = true
	s.p.tellEnd(result.State(), result.Reason)
	s.p.notifier.Close()
	late := s.p.inbox.drain()
	if late == nil || !s.ended {
		return
	}
	s.txn.Record(late...)
	result.Warnings = s.journal.Result().Warnings
	_ = s.txn.FlushToCluster() // they are in the log, and the outcome stands
}

// open stores the first records. If the audit log does not take them, it leaves the run
// standing as it did.
func (s *session) open(opening []journal.Record) error {
	p, j := s.p, s.journal
	j.Log, j.Key, j.Secrets = p.log, p.opts.SignKey, p.secrets
	j.Observe, j.Stored = s.observe, s.stored
	s.txn = txn.New(s.life, p.site, j, s.settings())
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

// announce has an Event recorded, and does not wait for that.
func (s *session) announce(event live.Announcement, format string, args ...any) {
	event.Namespace, event.Run = s.p.opts.StateNamespace, s.p.id
	event.Message = fmt.Sprintf("run %s: %s", s.p.id, fmt.Sprintf(format, args...))
	s.announcing.Go(func() {
		if err := s.p.site.Announce(s.life, event); err != nil && s.life.Err() == nil {
			s.p.notice("the Kubernetes Event could not be recorded: " + err.Error())
		}
	})
}

func (s *session) announceEnd(end journal.End) {
	state := (&journal.Result{Outcome: end.Outcome, Undone: s.txn.Ledger.Reversed}).State()
	s.announce(live.Announcement{Reason: "RunEnded", Warning: end.Outcome != journal.Succeeded}, "%s: %s", s.p.runbook, state)
}

// finish writes the last record. A run whose journal does not say how it ended, or
// cannot undo it, is never reported as having ended well.
func (s *session) finish(end journal.End) *journal.Result {
	if end.Outcome != journal.Suspended {
		ctx, cancel := context.WithTimeout(s.life, time.Minute)
		end.Moves, end.Remaining = s.txn.Moves(ctx), s.txn.AsFound(ctx, end.Remaining)
		cancel()
	}
	s.p.inbox.close()
	s.txn.Record(s.p.inbox.drain()...)
	err := s.txn.Mend()
	if err != nil && s.life.Err() == nil && end.Outcome != journal.Suspended {
		end = s.unrecorded(end, err)
	}
	s.txn.Record(journal.Record{Type: journal.Ended, End: &end})
	s.announceEnd(end)
	err = s.txn.FlushToCluster()
	if err == nil {
		s.ended = true
		if end.Outcome != journal.Suspended {
			s.p.parting = lock.Settled
		}
		return s.journal.Result()
	}
	if end.Outcome != journal.Suspended {
		end = s.unrecorded(end, err)
	}
	absence := journal.InCharge
	if current := s.successorsAccount(); current != nil {
		absence = journal.Superseded
		// What this process knows of the changes is out of date.
		end.Outcome, end.Remaining = journal.Suspended, nil
		end.Reason += fmt.Sprintf("\nAnother process has taken the run over, and it is now %s; `runbook report %s` shows it", current.State(), s.p.id)
	}
	s.announceEnd(end) // which corrects the first
	local := s.journal.Fork()
	local.Append(journal.Record{Type: journal.Ended, End: &end})
	result := local.Result()
	result.Absence = absence
	return result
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
