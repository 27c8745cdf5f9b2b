package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	utilversion "k8s.io/apimachinery/pkg/util/version"

	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/lock"
	"github.com/runbook/runbook/engine/internal/notify"
	"github.com/runbook/runbook/engine/internal/plan"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/text"
	"github.com/runbook/runbook/engine/internal/txn"
)

// A process is one call of the package: who asks what of which cluster.
type process struct {
	opts    Options
	id      string
	started time.Time
	actor   journal.Actor
	secrets *journal.Secrets
	log     *journal.Log
	// inv is nil until it is restored from a journal, for a command that names a run.
	inv *spec.Invocation
	// runbook is its name.
	runbook string
	// saved is the plan that the run is held to, if there is one, and review what the run keeps of that.
	saved  *plan.Saved
	review *journal.Review

	// agreed holds the targets of the plan that a person has said yes to, if one has.
	agreed *plan.Targets

	identity journal.Cluster
	// stage is where it rehearses. Site is nil with a snapshot.
	stage plan.Stage
	site  site

	// seats is nil until the process first needs the lock, and parting is what it will leave there.
	seats   *seats
	parting lock.Parting
	// queuesUntil is when it gives up waiting for other runs.
	queuesUntil time.Time
	inbox       *inbox
	notifier    *notify.Notifier
	// toldEnd is set once a session has notified of its end.
	toldEnd bool
}

func newProcess(command journal.Command, inv *spec.Invocation, opts Options) (*process, error) {
	if err := opts.Validate(); err != nil {
		return nil, err
	}
	p := &process{opts: opts.withDefaults(), inv: inv, id: cmp.Or(opts.RunID, newRunID()), started: journal.Now(), secrets: &journal.Secrets{}, inbox: newInbox()}
	if opts.SavedPlan != nil {
		if err := p.bindTo(opts.SavedPlan); err != nil {
			return nil, err
		}
	}
	p.actor = p.opts.actor(command)
	p.notifier = notify.New(opts.Notify, p.undelivered)
	p.stage = plan.Stage{Rights: plan.Nobody{}, Overhead: p.needState, Settings: p.settings()}
	if inv != nil {
		p.runbook = inv.Runbook.Name
		inv.Conceal(p.secrets)
	}
	return p, nil
}

func (o Options) actor(command journal.Command) journal.Actor {
	host, _ := os.Hostname() // it is only for people
	actor := journal.Actor{
		Action: string(command), Host: host, Tool: Version(), Reason: o.Reason, InJob: o.OwnPod != "",
		Allowed: o.Allow, SkippedRehearsal: o.SkipRehearsal, Repeat: o.Repeat, Strict: o.Strict,
	}
	if o.LockNamespace != o.StateNamespace {
		actor.LockNamespace = o.LockNamespace
	}
	return actor
}

func (p *process) settings() txn.Settings {
	return txn.Settings{
		Concurrency: p.opts.Concurrency, StepTimeout: p.opts.StepTimeout, OwnPod: p.opts.OwnPod, Charts: p.opts.Charts, Repeats: p.repeats(),
		Onward: p.actor.Command() == journal.RollbackCommand && slices.Contains(p.opts.Allow, string(journal.Rollback)),
		Others: p.otherRuns,
		Notice: p.notice, Report: func(progress Progress) { p.opts.Observe(Event{Progress: &progress}) },
	}
}

// repeats takes asking for a rollback as saying that an undo which has failed may be tried again.
func (p *process) repeats() effect.Repeats {
	switch {
	case p.opts.Repeat:
		return effect.Always
	case p.actor.Command() == journal.RollbackCommand:
		return effect.AfterFailure
	}
	return effect.Never
}

// open is connect for a target that may be a snapshot.
func (p *process) open(ctx context.Context, target Target) error {
	if target.Snapshot == nil {
		return p.connect(ctx, dial(target.Config))
	}
	p.stage.Source, p.identity = target.Snapshot, target.Snapshot.Cluster
	if skipped := target.Snapshot.Skipped; skipped != nil {
		p.notice(fmt.Sprintf("skipped %s without Kubernetes objects: %s", text.Count(len(skipped), "file"), text.Fold(skipped, ", ")))
	}
	return p.openLog()
}

// connect opens the audit log, and finds out which cluster this is and who we are.
func (p *process) connect(ctx context.Context, dial dialer) (err error) {
	if err := p.openLog(); err != nil {
		return err
	}
	p.site, err = dial(ctx, fmt.Sprintf("runbook/%s run/%s", Version(), p.id))
	if err != nil {
		return err
	}
	p.stage.Source, p.stage.Server, p.stage.Helm = p.site, p.site, p.site.Helm()
	p.stage.Rights = p.site

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		p.identity, err = p.site.Identity(ctx)
		return err
	})
	group.Go(func() error {
		user, err := p.site.User(ctx)
		p.actor.User, p.actor.Groups = user.Username, user.Groups
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	if server, err := utilversion.ParseGeneric(p.identity.Version); err == nil && server.LessThan(oldestKubernetes) {
		p.notice(fmt.Sprintf("Kubernetes %s is older than %s, the oldest that is supported; it may drop a misspelt field without a word", p.identity.Version, oldestKubernetes))
	}
	return nil
}

// oldestKubernetes is the first with strict field validation and OpenAPI v3 for good.
var oldestKubernetes = utilversion.MajorMinor(1, 27)

func (p *process) openLog() (err error) {
	if p.opts.AuditLog == "" {
		return nil
	}
	if p.log, err = journal.OpenLog(p.opts.AuditLog); err != nil {
		return fmt.Errorf("%w: %w", journal.ErrLog, err)
	}
	return nil
}

// close gives up the lock before it waits for any receiver.
func (p *process) close() {
	p.inbox.close()
	if p.seats != nil {
		p.seats.release(p.parting)
	}
	p.notifier.Close()
	_ = p.log.Close() // every write was synced
}

func (p *process) notice(message string) { p.opts.Observe(Event{Notice: p.secrets.Mask(message)}) }

// start returns the first record of a run with this process's input.
func (p *process) start() journal.Record {
	o := p.opts
	start := &journal.Start{
		Namespace: o.Namespace, Cluster: p.identity, Ticket: o.Ticket, NoRollback: o.NoRollback, Window: o.Window,
		RollbackReserve: text.OptionalDuration(o.RollbackReserve),
		Settle:          text.OptionalDuration(o.Settle),
		StepTimeout:     text.OptionalDuration(o.StepTimeout),
	}
	if p.inv != nil {
		r := p.inv.Runbook
		start.Runbook, start.Description, start.Digest = r.Name, r.Description, r.Digest()
		start.Root, start.Sources, start.Params = r.Root, r.Sources, p.inv.Params
	}
	return journal.Record{Type: journal.Started, RunID: p.id, Time: p.started, Start: start, Actor: new(p.actor)}
}

// draft returns the journal of a rehearsal under that id and time, in memory.
func (p *process) draft(id string, at time.Time) *journal.Journal {
	start := p.start()
	start.Time, start.Start.Rehearsal = at, true
	j := &journal.Journal{RunID: id, Secrets: p.secrets, Key: p.opts.SignKey}
	j.Append(start)
	return j
}

// rehearse plays the whole run, and holds that to the saved plan if there is one.
func (p *process) rehearse(ctx context.Context, terms plan.Terms) (*Rehearsal, error) {
	terms.Strict, terms.Approved = p.opts.Strict, p.opts.Quorum.Approvers != nil
	if p.saved != nil {
		return p.stageAnew(ctx).On(terms).Repeat(ctx, p.saved, p.inv, p.draft, p.start())
	}
	return p.stageAnew(ctx).On(terms).Forward(ctx, p.draft(p.id, p.started), p.inv), nil
}

// useRecorded goes back to the built-ins' text that a run or a plan was made with.
func (p *process) useRecorded(start *journal.Start) {
	if earlier := Loader.AsRecorded(p.inv, start); earlier != nil {
		p.inv = earlier
		earlier.Conceal(p.secrets)
		p.notice(fmt.Sprintf("a built-in has changed since this was recorded; going by the recorded text of %s (%.19s)", start.Runbook, start.Digest))
	}
}

// logged writes a journal that is only in memory to the audit log.
func (p *process) logged(j *journal.Journal) error {
	j.Log = p.log
	return j.Flush(context.Background())
}

// concluded notifies of a refusal, unless a session has, and returns the result.
func (p *process) concluded(result *journal.Result) *journal.Result {
	if result.Outcome == journal.Refused && !p.toldEnd && !p.opts.DryRun {
		p.tellEnd(result.Outcome, result.Reason)
	}
	return result
}

// refuse ends the process before it has changed anything. That goes to the audit
// log, with any records that say why, but not to the cluster.
func (p *process) refuse(reason error, why ...journal.Record) *journal.Result {
	end := &journal.End{Outcome: journal.Refused, Reason: reason.Error()}
	if errors.Is(reason, txn.ErrSuspended) {
		end.Outcome = journal.Suspended
		end.Reason += "\nThis process stopped before anything was changed; give the same command again"
	}
	j := &journal.Journal{RunID: p.id, Secrets: p.secrets, Key: p.opts.SignKey}
	j.Append(p.start())
	for _, record := range append(why, p.inbox.drain()...) {
		j.Append(record)
	}
	j.Append(journal.Record{Type: journal.Ended, End: end})
	if end.Outcome == journal.Refused {
		p.logRefusal(j)
		return j.Result()
	}
	result := j.Result()
	result.Absence = journal.NotBegun
	return result
}

func (p *process) logRefusal(j *journal.Journal) {
	if err := p.logged(j); err != nil {
		p.notice(err.Error())
	}
}

// suspendable returns a context that also ends, with txn.ErrSuspended, when the run is
// told to suspend, and with txn.ErrInterrupted when ctx does.
func (p *process) suspendable(ctx context.Context) (context.Context, context.CancelFunc) {
	inner, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	go func() {
		select {
		case <-p.opts.Suspend:
			cancel(txn.ErrSuspended)
		case <-ctx.Done():
			cancel(txn.ErrInterrupted)
		case <-inner.Done():
		}
	}()
	return inner, func() { cancel(nil) }
}

// confirm asks whether to go ahead, unless it has asked before.
func (p *process) confirm(ctx context.Context, ahead preview) error {
	ask := p.opts.Confirm
	if ask == nil {
		return nil
	}
	p.opts.Confirm = nil
	if ahead.rehearsal != nil {
		p.agreed = ahead.rehearsal.Targets
	}
	agreed, err := ask(ctx, ahead.shown)
	if err == nil && !agreed {
		err = errors.New("the answer was no")
	}
	return cmp.Or(context.Cause(ctx), err)
}
