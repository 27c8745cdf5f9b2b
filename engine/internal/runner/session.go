package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/live"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/step"
)

// Why a session's context may end.
var (
	errSuspended   = errors.New("the run was asked to stop")
	errInterrupted = errors.New("the run was interrupted")
	errWindow      = errors.New("the maintenance window's time for changes is over")
	errJournal     = errors.New("the journal cannot be written")
)

// grace is how long what is under way may take to end, and to be recorded, once
// a run is told to stop.
const grace = 3 * time.Second

// A session is one process's work on one run, on a live cluster or on a copy.
type session struct {
	cluster  cluster.Cluster
	releases releases
	journal  *journal.Journal
	*ledger
	opts Options
	// watcher, if set, follows the steps of a rehearsal.
	watcher *watcher

	// may reports whether the run has a permission that it can do without, so that
	// trying need not show up as a refusal.
	may func(context.Context, cluster.Access) bool

	// life outlasts any step. It ends only when nothing more can be recorded.
	life context.Context
	// running is the context of the steps that are being carried out.
	running context.Context
	// approval holds the approved plan's lines, and fields what schemas have said.
	approval map[string]bool
	fields   map[string]error
}

// newSession returns one that does without all that it can.
func newSession(life context.Context, c cluster.Cluster, r releases, j *journal.Journal, opts Options) *session {
	return &session{
		cluster: c, releases: r, journal: j, ledger: newLedger(j.Whole()), opts: opts, life: life, fields: map[string]error{},
		may: func(context.Context, cluster.Access) bool { return false },
	}
}

func (s *session) record(r journal.Record) {
	s.journal.Append(r)
	whole := s.journal.Whole()
	s.apply(whole[len(whole)-1])
}

// flush makes the records so far durable. Every write comes after one.
func (s *session) flush() error {
	err := s.journal.Flush(s.life)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, journal.ErrLog) && (s.reversed || s.end != nil):
		s.notice("%v; `runbook audit export %s` gives the whole log", err, s.journal.RunID)
		return nil
	case errors.Is(err, journal.ErrLog):
		return err
	}
	return fmt.Errorf("%w: %w", errJournal, err)
}

func (s *session) notice(format string, args ...any) {
	message := s.journal.Secrets.Mask(fmt.Sprintf(format, args...))
	if s.opts.Observe(Event{Notice: message}); s.watcher != nil {
		s.watcher.warnings = append(s.watcher.warnings, message)
	}
}

func (s *session) stepTimeout() time.Duration {
	return cmp.Or(s.opts.StepTimeout, duration(s.start.Start.StepTimeout), DefaultStepTimeout)
}

// halted reports whether err stops the whole run, even under onFailure: warn.
func (s *session) halted(err error) bool {
	return s.running.Err() != nil || superseded(err) || errors.Is(err, errJournal) || errors.Is(err, journal.ErrLog) || errors.Is(err, errUnapproved)
}

func superseded(err error) bool {
	return errors.Is(err, live.ErrLockLost) || errors.Is(err, journal.ErrSuperseded)
}

// forward carries out the steps that have not ended yet, and then checks that
// every change still holds.
func (s *session) forward(ctx context.Context, inv *spec.Invocation) (map[string]any, error) {
	s.running = ctx
	if err := s.settleOpen(ctx); err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	inv.Conceal(s.journal.Secrets)
	outputs, err := inv.Walk(spec.Walker{
		RunID: s.journal.RunID, StartedAt: s.start.Time, Secrets: s.journal.Secrets, Visit: s.visit, Inspect: s.inspect,
	})
	if err != nil {
		return nil, brief(err)
	}
	if settle := duration(s.start.Start.Settle); settle > 0 && !s.untouched() {
		s.opts.Observe(Event{Notice: fmt.Sprintf("letting the cluster settle for %s before the last check", settle)})
		if err := s.flush(); err != nil {
			return nil, err
		}
		_ = s.cluster.Pause(ctx, settle) // if it is cut short, so is the check
	}
	if err = s.settleOpen(ctx); err == nil {
		err = s.recheck(ctx)
	}
	if err == nil {
		err = s.observeRestores(ctx)
	}
	return outputs, cmp.Or(context.Cause(ctx), err)
}

// visit carries one step out, unless an earlier process has.
func (s *session) visit(task *spec.Task) (map[string]any, error) {
	if earlier := s.byKey[task.Key]; earlier != nil && !slices.Contains([]journal.Status{"", journal.Running, journal.Failed}, earlier.Status) {
		return s.replay(earlier.Step)
	}
	if err := context.Cause(s.running); err != nil {
		return nil, err
	}
	record := journal.Step{Key: task.Key, Name: task.Name, Kind: task.Kind, Status: journal.Running, Timeout: durationText(task.Timeout), StartedAt: journal.Now()}
	var outputs map[string]any
	var err error
	if s.watcher.begin(task); !task.Skipped {
		s.record(journal.Record{Type: journal.StepBegan, StepKey: task.Key, Step: new(record)})
		if err = brief(task.Err); err == nil {
			err = s.runStep(s.running, task.Key, cmp.Or(task.Timeout, s.stepTimeout()), func(ctx context.Context, r *stepRun) (err error) {
				outputs, err = task.Action.(step.Action).Run(ctx, r)
				return err
			})
		}
	}
	if errors.Is(err, errSuspended) || superseded(err) {
		return nil, err // the step has not ended: whoever resumes takes it up
	}
	record.Status, record.Message = s.verdict(task, err)
	if record.EndedAt = journal.Now(); task.Gives && outputs != nil && s.watcher == nil {
		record.Outputs = encodeOutputs(outputs)
	}
	s.record(journal.Record{Type: journal.StepEnded, StepKey: task.Key, Step: &record})
	switch record.Status {
	case journal.Failed:
		return nil, fmt.Errorf("step %s (%s) failed: %w", task.Key, task.Name, err)
	case journal.Warned:
		return outputs, spec.ErrWarned
	case journal.Changed:
		return outputs, s.flush()
	}
	return outputs, nil
}

func (s *session) verdict(task *spec.Task, err error) (journal.Status, string) {
	entry := s.step(task.Key)
	doubt := s.watcher.end(s.running, task, err)
	switch {
	case doubt != "" && !s.halted(err):
		return journal.Unverified, doubt
	case task.Skipped:
		return journal.Skipped, ""
	case err != nil && task.Warn && !s.halted(err) && !errors.Is(err, step.ErrHalfDone):
		return journal.Warned, err.Error()
	case err != nil:
		return journal.Failed, err.Error()
	case len(journal.Net(entry.changes))+entry.evictions > 0:
		return journal.Changed, ""
	case task.Role == spec.Checks:
		return journal.Passed, ""
	}
	return journal.Unchanged, ""
}

// brief puts faults in a runbook on one line each.
func brief(err error) error {
	faults, is := err.(spec.Errors) //nolint:errorlint // one that is wrapped is brief already
	if !is {
		return err
	}
	errs := make([]error, len(faults))
	for i, fault := range faults {
		short := *fault
		short.Source = ""
		errs[i] = &short
	}
	return errors.Join(errs...)
}
