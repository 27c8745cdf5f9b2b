package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/live"
	"github.com/runbook/runbook/engine/internal/release"
	"github.com/runbook/runbook/engine/internal/spec"
)

// A process is one call of the package: what surrounds a session, from reaching
// the cluster to the last record.
type process struct {
	opts    Options
	inv     *spec.Invocation // nil until it is restored from a journal
	id      string
	started time.Time
	actor   journal.Actor
	secrets *journal.Secrets
	log     *journal.Log

	source   cluster.Source
	identity journal.Cluster
	// live and helm are nil with a snapshot.
	live *live.Cluster
	helm *release.Client
}

func newProcess(action string, inv *spec.Invocation, opts Options) (*process, error) {
	if err := opts.Validate(); err != nil {
		return nil, err
	}
	host, _ := os.Hostname() // it is only for people
	p := &process{
		opts: opts.withDefaults(), inv: inv, id: cmp.Or(opts.RunID, newRunID()), started: journal.Now(), secrets: &journal.Secrets{},
		actor: journal.Actor{Action: action, Host: host, Tool: Version(), Allowed: opts.Allow, SkippedRehearsal: opts.SkipRehearsal},
	}
	if inv != nil {
		inv.Conceal(p.secrets)
	}
	return p, nil
}

// open opens the audit log, and finds out which cluster this is and who we are.
func (p *process) open(ctx context.Context, target Target) (err error) {
	if p.opts.AuditLog != "" {
		if p.log, err = journal.OpenLog(p.opts.AuditLog); err != nil {
			return fmt.Errorf("%w: %w", journal.ErrLog, err)
		}
	}
	if target.Snapshot != nil {
		p.source, p.identity = target.Snapshot, target.Snapshot.Cluster
		return nil
	}
	if p.live, err = live.Connect(ctx, target.Config, fmt.Sprintf("runbook/%s run/%s", Version(), p.id)); err != nil {
		return err
	}
	p.source, p.helm = p.live, release.New(p.live.Config)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		p.identity, err = p.live.Identity(ctx)
		return err
	})
	group.Go(func() error {
		user, err := p.live.User(ctx)
		p.actor.User, p.actor.Groups = user.Username, user.Groups
		return err
	})
	return group.Wait()
}

func (p *process) close() {
	_ = p.log.Close() // every write was synced
}

func (p *process) store() *journal.Store { return p.live.Store(p.opts.StateNamespace) }

func (p *process) notice(message string) { p.opts.Observe(Event{Notice: p.secrets.Mask(message)}) }

// start returns the first record of a run with this process's input.
func (p *process) start(at time.Time, rehearsal bool) journal.Record {
	o := p.opts
	start := &journal.Start{
		Rehearsal: rehearsal, Namespace: o.Namespace, Cluster: p.identity, Ticket: o.Ticket, NoRollback: o.NoRollback, Window: o.Window,
		RollbackReserve: durationText(o.RollbackReserve), Settle: durationText(o.Settle), StepTimeout: durationText(o.StepTimeout),
	}
	if p.inv != nil {
		r := p.inv.Runbook
		start.Runbook, start.Description, start.Digest = r.Name, r.Description, r.Digest()
		start.Root, start.Sources, start.Params = r.Root, r.Sources, p.inv.Params
	}
	return journal.Record{Type: journal.Started, Time: at, Start: start, Actor: new(p.actor)}
}

// fresh returns the journal of a rehearsal, in memory.
func (p *process) fresh(id string, at time.Time) *journal.Journal {
	j := &journal.Journal{RunID: id, Secrets: p.secrets, Key: p.opts.SignKey}
	j.Append(p.start(at, true))
	return j
}

// logged writes a journal that is only in memory to the audit log.
func (p *process) logged(j *journal.Journal) error {
	j.Log = p.log
	return j.Flush(context.Background())
}

// refuse ends the process before it has changed anything. That goes to the audit
// log, but not to the cluster.
func (p *process) refuse(reason error) *journal.Result { return p.refuseWith(nil, reason) }

func (p *process) refuseWith(plan *journal.Plan, reason error) *journal.Result {
	end := &journal.End{Outcome: journal.Refused, Reason: reason.Error()}
	if errors.Is(reason, errSuspended) {
		end.Outcome, end.Reason = journal.Suspended, end.Reason+"\nThis process stopped before anything was changed; give the same command again"
	}
	j := &journal.Journal{RunID: p.id, Secrets: p.secrets, Key: p.opts.SignKey}
	if j.Append(p.start(p.started, false)); plan != nil {
		j.Append(journal.Record{Type: journal.Rehearsed, Plan: plan})
	}
	if j.Append(journal.Record{Type: journal.Ended, End: end}); end.Outcome == journal.Refused {
		p.logRefusal(j)
	}
	return j.Result()
}

func (p *process) logRefusal(j *journal.Journal) {
	if err := p.logged(j); err != nil {
		p.notice(err.Error())
	}
}

// suspendable returns a context that also ends, with errSuspended, when the run is
// told to suspend, and with errInterrupted when ctx does.
func (p *process) suspendable(ctx context.Context) (context.Context, context.CancelFunc) {
	inner, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	go func() {
		select {
		case <-p.opts.Suspend:
			cancel(errSuspended)
		case <-ctx.Done():
			cancel(errInterrupted)
		case <-inner.Done():
		}
	}()
	return inner, func() { cancel(nil) }
}

// confirm asks whether to go ahead.
func (p *process) confirm(ctx context.Context, plan *journal.Result) error {
	ask := p.opts.Confirm
	if p.opts.Confirm = nil; ask == nil {
		return nil
	}
	agreed, err := ask(ctx, plan)
	if err == nil && !agreed {
		err = errors.New("the answer was no")
	}
	return cmp.Or(context.Cause(ctx), err)
}

// lock takes the lock. With wait, it waits for a holder that has died, and for
// another process of this very run while that is alive.
func (p *process) lock(ctx context.Context, forDead, forSame bool) (*live.Lock, error) {
	told := false
	lock, err := p.live.Acquire(ctx, p.opts.StateNamespace, live.Holder{Run: p.id, User: p.actor.User, Host: p.actor.Host}, func(h *live.Holder) bool {
		wait := forDead && !h.Alive || forSame && h.Run == p.id
		if wait && !told {
			told = true
			p.notice(h.Error() + "; waiting for it")
		}
		return wait
	})
	if holder := (*live.Holder)(nil); errors.As(err, &holder) {
		err = heldBy(holder)
	}
	return lock, cmp.Or(causeIf(ctx, err), err)
}

func heldBy(holder *live.Holder) error {
	return fmt.Errorf("%w; wait for that run to end, or, if its process has died, half a minute for the lock to run out", holder)
}

// causeIf returns why ctx ended, if err came of that.
func causeIf(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	return context.Cause(ctx)
}
