package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/rehearsal"
	"github.com/runbook/runbook/engine/internal/release"
	"github.com/runbook/runbook/engine/internal/snapshot"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/step"
	"github.com/runbook/runbook/engine/internal/text"
)

// A Target is a live cluster or a snapshot of one.
type Target struct {
	Config   *rest.Config
	Snapshot *snapshot.Snapshot
}

// A Rehearsal is a run, or the rest of one, played on a copy of the cluster.
type Rehearsal struct {
	Result *journal.Result
	// Access is all that the run, its own rehearsal, its state and its rollback need.
	Access []cluster.Access
	// Taints are all that the run or its rollback may put on a node.
	Taints []corev1.Taint
	// Charts holds the local charts, by the name that the runbook gives.
	Charts map[string]*release.Chart
	// Namespaces are those that the run creates.
	Namespaces []string

	journal *journal.Journal
	// plan has the secrets that the journal's lines lack.
	plan    journal.Plan
	usesRun bool
}

// Save returns the plan for a later run to be bound to: its journal, as JSON Lines.
func (r *Rehearsal) Save() ([]byte, error) {
	if r.Result.Outcome != journal.Succeeded {
		return nil, errors.New("a plan that is refused cannot be saved")
	}
	return journal.Encode(r.journal.Lines()), nil
}

// Plan rehearses a runbook, and stores nothing. An error is bad input.
func Plan(ctx context.Context, target Target, inv *spec.Invocation, opts Options) (*Rehearsal, error) {
	p, err := newProcess("plan", inv, opts)
	if err != nil {
		return nil, err
	}
	defer p.close()
	if err := p.open(ctx, target); err != nil {
		return &Rehearsal{Result: p.refuse(err)}, nil
	}
	r := p.rehearse(ctx, p.fresh(p.id, p.started), rehearsalOf{binding: true})
	if err := p.logged(r.journal); err != nil {
		return &Rehearsal{Result: p.refuse(err)}, nil
	}
	return r, nil
}

// rehearsalOf says what to rehearse, and how strictly.
type rehearsalOf struct {
	// rollback rehearses the undoing of the journal, not the rest of its runbook.
	rollback bool
	// forRun has a missing permission refuse.
	forRun bool
	// binding keeps the changes in the plan, for a run to be held to.
	binding bool
	// salt is that of a saved plan's secret digest.
	salt string
}

// rehearse plays a run on a copy of the cluster, going on from the journal j,
// which it takes over.
func (p *process) rehearse(ctx context.Context, j *journal.Journal, of rehearsalOf) *Rehearsal {
	copied := p.copyOfCluster()
	opts := p.opts
	opts.Concurrency, opts.Observe = 1, func(Event) {}
	s := newSession(ctx, copied, copied.Releases(p.helm), j, opts)
	if s.watcher = newWatcher(copied); p.live != nil {
		s.may = p.live.May
	}
	from := len(j.Whole())

	var end journal.End
	var err error
	if of.rollback || s.reversed {
		end.Remaining, err = s.rollBack(ctx, "a rollback was asked for")
	} else {
		end.Outputs, err = s.forward(ctx, p.inv)
	}
	plan := s.forecast(ctx, from)
	if err == nil && !s.reversed && !s.untouched() {
		plan.Rollback = s.forecastRollback(ctx)
	}
	plan.Unchecked, err = copied.Unchecked(), cmp.Or(copied.Err(), err)
	s.needs().state(p.opts.StateNamespace)
	if p.live != nil {
		var failure error
		plan.Missing, failure = p.missing(ctx, s.needs())
		err = cmp.Or(context.Cause(ctx), err, failure)
	}
	if plan.Binding = of.binding; of.binding {
		plan.Approved = intentsOf(j.Whole()[from:])
		plan.SecretDigest = secretDigest(j.Secrets, of.salt, s.start.Start.Params, plan.Approved)
	}
	end.Outcome, end.Reason = journal.Succeeded, objections(plan, err, of.forRun, s.watcher.forbidden)
	if end.Reason != "" {
		end.Outcome = journal.Refused
	}
	s.record(journal.Record{Type: journal.Rehearsed, Plan: &plan})
	s.record(journal.Record{Type: journal.Ended, End: &end})
	r := &Rehearsal{Result: j.Result(), Access: s.needs().list(false), Charts: s.watcher.charts, journal: j, plan: plan, usesRun: s.watcher.usesRun}
	r.noteForJob(s)
	return r
}

func (p *process) copyOfCluster() *rehearsal.Cluster {
	if p.live == nil {
		return rehearsal.New(p.source, nil)
	}
	return rehearsal.New(p.source, p.live)
}

// missing returns the required permissions that the user lacks.
func (p *process) missing(ctx context.Context, n *needs) ([]cluster.Access, error) {
	required := n.list(true)
	state := cluster.Ref{Resource: cluster.Namespaces, Name: p.opts.StateNamespace}
	if namespace, err := cluster.Get(ctx, p.live, state); err == nil && namespace == nil {
		required = append(required, cluster.Namespaces.Access("create", "", ""))
	}
	return p.live.Missing(ctx, required)
}

// forecast sums up what the rehearsal of the records from that index has shown.
func (s *session) forecast(ctx context.Context, from int) journal.Plan {
	w := s.watcher
	plan := w.copy.Forecast(ctx)
	w.judge(plan.Findings, slices.Concat(s.allowed, s.opts.Allow))
	plan.Warnings, plan.Unverified = slices.Compact(w.warnings), len(w.unverified)
	var certain []journal.Eviction
	for _, record := range s.journal.Whole()[from:] {
		for _, e := range record.Evictions {
			if record.Type != journal.Evicted {
				continue
			}
			// Which pod frees a deadlock is chosen on the day.
			if e.Possible = e.Possible || e.Cause == cluster.ByDeadlock || e.Cause == cluster.ByStuck; rehearsal.Imagined(e.UID) {
				e.Pod, e.UID, e.Node, e.Possible = "", "", "", true
			}
			certain = append(certain, e)
		}
	}
	for _, move := range plan.Moves {
		if key, may := w.mayFree[move.Workload.Key()]; may && w.copy.Exclusive(move.Workload) {
			plan.Evictions = append(plan.Evictions, journal.Eviction{
				Step: key, Namespace: move.Workload.Namespace, Workload: move.Workload.String(), Cause: cluster.ByDeadlock, Possible: true,
			})
		}
	}
	seen := map[journal.Eviction]bool{}
	plan.Evictions = slices.DeleteFunc(append(certain, plan.Evictions...), func(e journal.Eviction) bool {
		repeated := seen[e]
		seen[e] = true
		return repeated
	})
	return plan
}

// forecastRollback goes on to undo the rehearsed run, off the record.
func (s *session) forecastRollback(ctx context.Context) *journal.RollbackForecast {
	back := newSession(ctx, s.cluster, s.releases, s.journal.Fork(), s.opts)
	back.watcher = new(*s.watcher)
	back.watcher.unverified = map[string]string{}
	remaining, err := back.rollBack(ctx, "rehearsal")
	forecast := &journal.RollbackForecast{Status: journal.Passed}
	for _, key := range slices.Sorted(maps.Keys(back.watcher.unverified)) {
		forecast.Status, forecast.Notes = journal.Unverified, append(forecast.Notes, fmt.Sprintf("undoing step %s: %s", key, back.watcher.unverified[key]))
	}
	if err != nil {
		forecast.Status, forecast.Notes = journal.Unverified, append(forecast.Notes, err.Error())
	}
	for _, f := range s.watcher.copy.Forecast(ctx).Findings {
		if f.Kind.Blocks() {
			forecast.Notes = append(forecast.Notes, fmt.Sprintf("undoing step %s: %s: %s", f.Step, f.Object, f.Cause))
		}
	}
	for _, l := range remaining {
		forecast.Status, forecast.Notes = journal.Failed, append(forecast.Notes, fmt.Sprintf("%s: %s", l.Object, l.Reason))
	}
	return forecast
}

// objections says why a rehearsed run must not go ahead, or "".
func objections(plan journal.Plan, failure error, forRun, forbidden bool) string {
	var reasons, kinds []string
	blocking := 0
	for _, f := range plan.Findings {
		if f.Blocks {
			blocking, kinds = blocking+1, append(kinds, string(f.Kind))
		}
	}
	if slices.Sort(kinds); blocking > 0 {
		reasons = append(reasons, fmt.Sprintf("the rehearsal has %s; to accept that, add --allow %s",
			text.Count(blocking, "blocking finding"), strings.Join(slices.Compact(kinds), ",")))
	}
	if stuck := (*cluster.StuckError)(nil); errors.As(failure, &stuck) && blocking > 0 {
		where, _, _ := strings.Cut(failure.Error(), stuck.Error()) // the step and the finding both say why
		reasons = append(reasons, where+stuck.Error())
	} else if failure != nil {
		reasons = append(reasons, failure.Error())
	}
	if forRun && len(plan.Missing) > 0 {
		missing := make([]string, len(plan.Missing))
		for i, access := range plan.Missing {
			missing[i] = access.String()
		}
		reasons = append(reasons, "the run or its rollback would be forbidden to "+text.Fold(missing, ", ")+"; have that granted, or see `runbook job` for a role")
	} else if forRun && forbidden {
		reasons = append(reasons, "a step was forbidden to read what it needs")
	}
	return strings.Join(reasons, "\n")
}

func intentsOf(records []journal.Record) (intents []journal.Change) {
	for _, record := range records {
		if record.Type == journal.Intended {
			for _, c := range record.Changes {
				c.ResourceVersion, c.Object.UID = "", ""
				intents = append(intents, c)
			}
		}
	}
	return intents
}

// noteForJob works out what a Job that carries the run out must know.
func (r *Rehearsal) noteForJob(s *session) {
	taints := s.needs().taints
	for _, t := range s.trails {
		if t.ref.Resource == cluster.Namespaces && t.writes[0].Op == journal.Create {
			r.Namespaces = append(r.Namespaces, t.ref.Name)
		}
		for _, w := range t.writes {
			for _, f := range w.Fields {
				if t.ref.Resource == cluster.Nodes && len(f.Path) == 3 && f.Path[1].Name == "taints" {
					for _, taint := range step.Taints(map[string]any{"spec": map[string]any{"taints": []any{f.Before, f.After}}}) {
						taints[taint] = true
					}
				}
			}
		}
	}
	delete(taints, corev1.Taint{})
	r.Taints = slices.SortedFunc(maps.Keys(taints), func(a, b corev1.Taint) int { return cmp.Compare(a.ToString(), b.ToString()) })
}
