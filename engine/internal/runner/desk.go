package runner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/client-go/rest"

	"github.com/runbook/runbook/engine/internal/backoff"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/request"
	"github.com/runbook/runbook/engine/internal/status"
)

const (
	// lookEvery is how often a run is looked at from outside.
	lookEvery = time.Second / 2
	// restartWait is how long a Job is given to replace a run's process.
	restartWait = 2 * time.Minute
)

// A Desk looks at runs that other processes carry out, and speaks to them. It takes no lock.
type Desk struct {
	p *process
	// id is that of the run, or "" for all that have not ended.
	id string
}

// OpenDesk connects, for the run of that id or for all.
func OpenDesk(ctx context.Context, config *rest.Config, id string, opts Options) (*Desk, error) {
	return openDesk(ctx, dial(config), id, opts)
}

func openDesk(ctx context.Context, to dialer, id string, opts Options) (*Desk, error) {
	opts.RunID = id
	p, err := newProcess(statusCommand, nil, opts)
	if err != nil {
		return nil, err
	}
	return &Desk{p: p, id: id}, p.connect(ctx, to)
}

// Status returns that of the run, or those of all.
func (d *Desk) Status(ctx context.Context) ([]status.Run, error) {
	runs, err := d.p.statuses(ctx, d.id)
	if err == nil && len(runs) == 0 && d.id != "" {
		err = d.p.store().NoRun(d.id)
	}
	return runs, err
}

// Follow has each of the runs seen again and again, until no process is at work on any, nor
// about to be. It also takes up the runs that begin meanwhile, unless the desk is for one.
func (d *Desk) Follow(ctx context.Context, runs []status.Run, see func(status.Run) error) error {
	attended := map[string]time.Time{}
	for {
		var open []status.Run
		for _, run := range runs {
			if err := see(run); err != nil {
				return err
			}
			if run.Attended() || attended[run.RunID].IsZero() {
				attended[run.RunID] = time.Now()
			}
			if run.State == status.Suspended {
				attended[run.RunID] = run.UpdatedAt
			}
			if run.Attended() || run.AwaitsJob() && time.Since(attended[run.RunID]) < restartWait {
				open = append(open, run)
			}
		}
		if open == nil {
			return nil
		}
		if err := backoff.Sleep(ctx, lookEvery); err != nil {
			return err
		}
		var err error
		if runs, err = d.refresh(ctx, open); err != nil {
			return err
		}
	}
}

// refresh returns the runs as they are now, with any that are new.
func (d *Desk) refresh(ctx context.Context, earlier []status.Run) ([]status.Run, error) {
	runs, err := d.p.statuses(ctx, d.id)
	if err != nil && !errors.Is(err, errUnlisted) {
		return nil, err
	}
	for _, was := range earlier {
		if slices.ContainsFunc(runs, func(r status.Run) bool { return r.RunID == was.RunID }) {
			continue
		}
		ended, err := d.p.statuses(ctx, was.RunID)
		if err != nil && !errors.Is(err, errUnlisted) {
			return nil, err
		}
		if len(ended) == 0 {
			ended = []status.Run{was.Unbegun()}
		}
		runs = append(runs, ended...)
	}
	return runs, nil
}

// Stop asks the run's process to roll back or to suspend, and then follows the run as far as
// that goes. If the process dies meanwhile, the request stands for a Job's next one.
func (d *Desk) Stop(ctx context.Context, run status.Run, kind journal.InterventionKind, see func(status.Run) error) (status.Run, error) {
	asked := map[string]cluster.Ref{}
	err := d.Follow(ctx, []status.Run{run}, func(now status.Run) (err error) {
		run = now
		for _, seat := range now.Processes() {
			if seat.Deaf() {
				return fmt.Errorf("the process of run %s on %s cannot hear requests: it is of an earlier release, or may not list the ConfigMaps of namespace %s. SIGINT has it roll back, and SIGTERM suspends it",
					d.id, seat.Host, d.p.opts.StateNamespace)
			}
		}
		for _, address := range now.Addresses() {
			if _, done := asked[address]; done {
				continue
			}
			if asked[address], err = d.post(ctx, kind, address); err != nil {
				return err
			}
		}
		return see(now)
	})
	if err == nil && run.State == status.Ended {
		d.p.withdraw(slices.Collect(maps.Values(asked)))
	}
	return run, err
}

// Approve says yes to the question that the run was seen to ask, and to no other. It reports
// whether the run has heard that. One that has no process hears it when it is resumed.
func (d *Desk) Approve(ctx context.Context, run status.Run) (heard bool, _ error) {
	const patience = 30 * time.Second
	question := *run.Question
	posted, err := d.post(ctx, journal.Approve, question.Token)
	if err != nil {
		return false, err
	}
	for giveUp := time.Now().Add(patience); run.Question != nil && run.Question.Token == question.Token; {
		if !run.Attended() || time.Now().After(giveUp) {
			return false, nil
		}
		if err := backoff.Sleep(ctx, lookEvery/2); err != nil {
			return false, err
		}
		runs, err := d.Status(ctx)
		if err != nil {
			return false, err
		}
		run = runs[0]
	}
	d.p.withdraw([]cluster.Ref{posted})
	if !run.Approved(question) {
		return false, fmt.Errorf("step %s is over, and may not have had the approval in time; `%s` says what became of the run", question.Step, d.p.command("status"))
	}
	return true, nil
}

func (d *Desk) post(ctx context.Context, kind journal.InterventionKind, to string) (cluster.Ref, error) {
	p := d.p
	if kind == journal.Approve && p.actor.User == "" {
		return cluster.Ref{}, errors.New("the API server does not say who you are, so the approval could not be recorded; it takes Kubernetes 1.28, and the right to create selfsubjectreviews")
	}
	posted, err := p.site.Post(ctx, request.Request{Intervention: p.intervention(kind), To: to}.ConfigMap(p.opts.StateNamespace, d.id))
	if err != nil {
		return cluster.Ref{}, fmt.Errorf("the request to %s run %s could not be stored: %w", kind, d.id, err)
	}
	return posted, nil
}

// withdraw removes requests that have served, as far as it may.
func (p *process) withdraw(requests []cluster.Ref) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	for _, ref := range requests {
		_ = p.site.Withdraw(ctx, ref) // one that stays does nothing
	}
}
