// Package plan rehearses a run: it has package txn carry the steps out on a copy of the
// cluster, and sums up what that showed. It owns the forecast, the judgement of what a
// rehearsal cannot know, and saved plans. It stores nothing.
package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/needs"
	"github.com/runbook/runbook/engine/internal/rehearsal"
	"github.com/runbook/runbook/engine/internal/release"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/text"
	"github.com/runbook/runbook/engine/internal/txn"
)

// A Stage is all that a rehearsal is played with.
type Stage struct {
	Source cluster.Source
	// Server and Helm are nil if the source is no live cluster.
	Server rehearsal.Server
	Helm   *release.Client
	Rights Rights
	// Overhead adds what any run needs, such as the right to store its journal.
	Overhead func(*needs.Needs)
	// Room fails unless the journal can take that many more Secrets.
	Room     func(ctx context.Context, secrets int) error
	Settings txn.Settings

	terms Terms
}

// On returns the stage for rehearsals on those terms.
func (s Stage) On(terms Terms) Stage {
	s.terms = terms
	return s
}

// Terms say what a rehearsal is for.
type Terms struct {
	// ForRun has a missing permission refuse.
	ForRun bool
	// Binding keeps the changes in the plan, for a run to be held to.
	Binding bool
	// Strict has every warning and every unverified step refuse.
	Strict bool
	// Approved has a saved plan refuse whose steps were not shown as they are.
	Approved bool
	// AskedFor is set if a person asks for the rollback, which then goes back past checkpoints.
	AskedFor bool
	// salt is that of a saved plan's secret digest.
	salt string
}

// Rights say what the user may do.
type Rights interface {
	May(ctx context.Context, access cluster.Access) bool
	Missing(ctx context.Context, required []cluster.Access) ([]cluster.Access, error)
}

// Nobody has the Rights of a rehearsal without a cluster: none to use, and none to lack.
type Nobody struct{}

// May implements Rights.
func (Nobody) May(context.Context, cluster.Access) bool { return false }

// Missing implements Rights.
func (Nobody) Missing(context.Context, []cluster.Access) ([]cluster.Access, error) { return nil, nil }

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

	// Journal is the rehearsal's own, and Plan has the secrets that its lines lack.
	Journal *journal.Journal
	Plan    journal.Plan
	// Targets are the objects that its steps have picked.
	Targets *Targets
	// Undecided is set if it got no further than an action whose outcome is unknown.
	Undecided error

	// stage is as it was given, and remembers nothing that it has read.
	stage   Stage
	allowed []string
	// usesRun is set if the changes may depend on the run's id or time.
	usesRun bool
}

// Forward rehearses the steps that the journal j has yet to end, and then their undo.
// It takes the journal over.
func (s Stage) Forward(ctx context.Context, j *journal.Journal, inv *spec.Invocation) *Rehearsal {
	r := s.guessing(ctx, j, func(ctx context.Context, s Stage, j *journal.Journal) *Rehearsal { return s.forward(ctx, j, inv) })
	r.stage = s
	return r
}

func (s Stage) forward(ctx context.Context, j *journal.Journal, inv *spec.Invocation) *Rehearsal {
	opening := j.Fork()
	p := s.begin(ctx, j)
	scout := &scout{targets: p.world.targets, ledger: p.txn.Ledger, progress: p.txn.Ledger.Progress}
	outputs, err := p.txn.Forward(ctx, inv, scout)
	plan := p.forecast(ctx)
	if err == nil && !p.txn.Ledger.Untouched() {
		p.forecastRollbacks(ctx, &plan, replay{opening, inv, scout})
	}
	if err == nil {
		err = s.Room(ctx, p.secrets())
	}
	return p.end(ctx, plan, journal.End{Outcome: journal.Succeeded, Outputs: outputs}, err)
}

// Backward rehearses the rollback of the journal j, which it takes over. The runbook may be nil.
func (s Stage) Backward(ctx context.Context, j *journal.Journal, inv *spec.Invocation) *Rehearsal {
	r := s.guessing(ctx, j, func(ctx context.Context, s Stage, j *journal.Journal) *Rehearsal { return s.backward(ctx, j, inv) })
	r.stage = s
	return r
}

func (s Stage) backward(ctx context.Context, j *journal.Journal, inv *spec.Invocation) *Rehearsal {
	p := s.begin(ctx, j)
	p.txn.Recall(inv)
	p.txn.Ledger.Requested = p.txn.Ledger.Requested || s.terms.AskedFor
	remains, err := p.txn.RollBack(ctx, txn.AskedFor)
	plan := p.forecast(ctx)
	plan.Findings = append(plan.Findings, p.world.judged(firstOfEach(remains.Lapses))...)
	end := journal.End{Outcome: journal.Succeeded, Remaining: remains.All(), StoppedAt: remains.StoppedAt}
	if failed := failedSteps(p.records()); len(end.Remaining) > 0 || failed != nil {
		end.Outcome, end.Reason = journal.NeedsAttention, strings.Join(failed, "\n")
	}
	return p.end(ctx, plan, end, err)
}

// A performance is one rehearsal while it is played.
type performance struct {
	stage   Stage
	world   *world
	txn     *txn.Txn
	journal *journal.Journal
	// from is the index of its first record.
	from int
}

func (s Stage) begin(ctx context.Context, j *journal.Journal) *performance {
	s.Settings.Concurrency, s.Settings.Claim, s.Settings.Ask = 1, nil, nil
	s.Settings.Notice, s.Settings.Report = func(string) {}, func(txn.Progress) {}
	w := newWorld(s, nil)
	p := &performance{stage: s, world: w, txn: txn.New(ctx, w, j, s.Settings), journal: j, from: len(j.Whole())}
	w.allowed = p.txn.Ledger.Allowed
	return p
}

func (p *performance) records() []journal.Record { return p.journal.Whole()[p.from:] }

// secrets estimates how many the run's journal will take: one for each round of intents
// and for each step, as many again for a rollback, and the opening and end of both.
func (p *performance) secrets() int {
	n := 0
	for _, record := range p.records() {
		if slices.Contains([]journal.Type{journal.Intended, journal.Evicting, journal.Acting, journal.StepBegan}, record.Type) {
			n++
		}
	}
	return 2 * (n + 2)
}

// end completes the plan, gives the verdict, and closes the journal with both.
func (p *performance) end(ctx context.Context, plan journal.Plan, end journal.End, failure error) *Rehearsal {
	need := p.txn.Needs
	p.stage.Overhead(need)
	if need.Models {
		need.Offer(rehearsal.Reads...)
	}
	missing, err := p.stage.Rights.Missing(ctx, need.Required())
	failure = cmp.Or(context.Cause(ctx), p.world.Err(), failure, err)
	plan.Unchecked, plan.Missing, plan.Binding = p.world.Unchecked(), missing, p.stage.terms.Binding
	plan.Claim = new(p.journal.Secrets.Public(need.Claim))
	if plan.Binding {
		plan.Approved, plan.ApprovedActions = intentsOf(p.records()), actionsOf(p.records())
		if err := checkBindable(plan); err != nil {
			plan.Warnings = append(plan.Warnings, err.Error())
		}
		plan.SecretDigest = secretDigest(p.journal.Secrets, p.stage.terms.salt, p.txn.Ledger.Start.Start.Params, plan)
	}

	if objections := p.objections(plan, failure); objections != nil {
		end.Outcome, end.Reason = journal.Refused, strings.Join(objections, "\n")
	}
	var undecided error
	if errors.Is(failure, effect.ErrUndecided) {
		undecided = failure
	}
	p.txn.Record(journal.Record{Type: journal.Rehearsed, Plan: &plan}, journal.Record{Type: journal.Ended, End: &end})
	return &Rehearsal{
		Result: p.journal.Result(), Journal: p.journal, Plan: plan, Targets: p.world.targets, Undecided: undecided,
		allowed: p.world.allowed, usesRun: need.Run,
		Access: need.All(), Charts: need.Charts, Taints: taintsOf(need, p.txn.Ledger), Namespaces: namespacesOf(p.txn.Ledger),
	}
}

// objections says why the rehearsed run must not go ahead.
func (p *performance) objections(plan journal.Plan, failure error) (reasons []string) {
	var kinds []string
	for _, f := range plan.Findings {
		if f.Blocks {
			kinds = append(kinds, string(f.Kind))
		}
	}
	slices.Sort(kinds)
	if kinds != nil {
		count := text.Count(len(kinds), "blocking finding")
		reasons = append(reasons, fmt.Sprintf("the rehearsal has %s; to accept that, add --allow %s", count, strings.Join(slices.Compact(kinds), ",")))
	}

	if stuck, is := errors.AsType[*cluster.StuckError](failure); is && kinds != nil {
		where, _, _ := strings.Cut(failure.Error(), stuck.Error()) // the step and the finding both say why
		reasons = append(reasons, where+stuck.Error())
	} else if failure != nil {
		reasons = append(reasons, failure.Error())
	}

	if p.stage.terms.Strict {
		reasons = append(reasons, p.scruples(plan)...)
	}

	switch {
	case !p.stage.terms.ForRun:
	case len(plan.Missing) > 0:
		missing := make([]string, len(plan.Missing))
		for i, access := range plan.Missing {
			missing[i] = access.String()
		}
		reasons = append(reasons, "the run or its rollback would be forbidden to "+text.Fold(missing, ", ")+"; have that granted, or see `runbook job` for a role")
	case p.world.forbidden:
		reasons = append(reasons, "a step was forbidden to read what it needs")
	}
	return reasons
}

// scruples says what a strict rehearsal objects to, beside its findings.
func (p *performance) scruples(plan journal.Plan) (reasons []string) {
	warnings := slices.Clone(plan.Warnings)
	for _, record := range p.records() {
		if s := record.Step; s != nil && s.Status == journal.Warned {
			warnings = append(warnings, fmt.Sprintf("step %s (%s) fails: %s", s.Key, s.Name, s.Message))
		}
	}
	if len(warnings) == 1 {
		reasons = append(reasons, "--strict refuses every warning: "+warnings[0])
	} else if len(warnings) > 1 {
		reasons = append(reasons, "--strict refuses every warning:\n  "+text.Fold(warnings, "\n  "))
	}
	if keys := slices.SortedFunc(maps.Keys(p.world.unverified), journal.CompareKeys); len(keys) > 0 {
		reasons = append(reasons, "--strict refuses every step that is unverified: "+text.Fold(keys, ", "))
	}
	return reasons
}
