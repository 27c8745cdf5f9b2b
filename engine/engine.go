// Package engine carries out a change to a Kubernetes cluster as one transaction:
// rehearsed first, written ahead to a journal, verified, and undone if it fails.
//
// Load a runbook, then Plan or Run it. An error from any function here is bad
// input, and nothing was changed. Whatever else happens, a cluster that cannot be
// reached included, is a Result's Outcome.
package engine

import (
	"context"
	"time"

	"k8s.io/client-go/rest"

	"github.com/runbook/runbook/engine/internal/runner"
	"github.com/runbook/runbook/engine/internal/snapshot"
	"github.com/runbook/runbook/engine/internal/spec"
)

// A Runbook is a checked runbook with its parameters.
type Runbook struct{ invocation *spec.Invocation }

// Load reads the built-in of that name, or else the file, and binds its
// parameters by their declared types. The error lists every fault with its place.
func Load(source string, params map[string]any) (*Runbook, error) {
	runbook, err := runner.Loader.Load(source)
	if err != nil {
		return nil, err
	}
	invocation, err := runbook.Bind(spec.Input{Values: params})
	if err != nil {
		return nil, err
	}
	return &Runbook{invocation}, nil
}

// Options are the command line's flags of the same names. The zero value of each
// is its default.
type Options struct {
	// Namespace is where targets are that name none.
	Namespace      string
	StateNamespace string
	RunID          string
	Ticket         string
	// Allow holds the kinds of finding that do not block.
	Allow         []string
	SkipRehearsal bool
	NoRollback    bool
	StepTimeout   time.Duration
	Settle        time.Duration
	Window        string
	AuditLog      string

	// Observe, if set, is told of each step as it begins and as it ends.
	Observe func(Step)
	// Suspend, once closed, stops the run at a safe point. Cancelling the context
	// rolls the run back instead.
	Suspend <-chan struct{}
	// Repeat lets Resume or Rollback run an action again that has run before, or may have.
	Repeat bool

	LockNamespace string
	WaitForLock   time.Duration
	Strict        bool
	Reason        string
	Notify        []string
}

func (o Options) internal() runner.Options {
	return runner.Options{
		Namespace: o.Namespace, StateNamespace: o.StateNamespace, RunID: o.RunID, Ticket: o.Ticket, Allow: o.Allow,
		SkipRehearsal: o.SkipRehearsal, NoRollback: o.NoRollback, StepTimeout: o.StepTimeout, Settle: o.Settle,
		Window: o.Window, AuditLog: o.AuditLog, Suspend: o.Suspend, Repeat: o.Repeat,
		LockNamespace: o.LockNamespace, WaitForLock: o.WaitForLock, Strict: o.Strict, Reason: o.Reason, Notify: o.Notify,
		Observe: func(e runner.Event) {
			if o.Observe != nil && e.Record != nil && e.Record.Step != nil {
				o.Observe(*e.Record.Step)
			}
		},
	}
}

// Plan rehearses the runbook on a copy of the cluster, and stores nothing.
func Plan(ctx context.Context, config *rest.Config, r *Runbook, opts Options) (*Result, error) {
	return plan(ctx, runner.Target{Config: config}, r, opts)
}

// PlanOffline is Plan on a snapshot: a file or a folder that `runbook snapshot` or
// `kubectl get -o yaml` wrote.
func PlanOffline(ctx context.Context, path string, r *Runbook, opts Options) (*Result, error) {
	saved, err := snapshot.Load(path)
	if err != nil {
		return nil, err
	}
	return plan(ctx, runner.Target{Snapshot: saved}, r, opts)
}

func plan(ctx context.Context, target runner.Target, r *Runbook, opts Options) (*Result, error) {
	rehearsal, err := runner.Plan(ctx, target, r.invocation, opts.internal())
	if err != nil {
		return nil, err
	}
	return rehearsal.Result, nil
}

// Run rehearses the runbook, carries it out, and rolls it back if it fails.
func Run(ctx context.Context, config *rest.Config, r *Runbook, opts Options) (*Result, error) {
	return runner.Run(ctx, config, r.invocation, opts.internal())
}

// Resume goes on with an unfinished run, from its journal in the cluster.
func Resume(ctx context.Context, config *rest.Config, runID string, opts Options) (*Result, error) {
	return runner.Resume(ctx, config, runID, opts.internal())
}

// Rollback undoes a run, finished or not, from its journal in the cluster.
func Rollback(ctx context.Context, config *rest.Config, runID string, opts Options) (*Result, error) {
	return runner.Rollback(ctx, config, runID, opts.internal())
}
