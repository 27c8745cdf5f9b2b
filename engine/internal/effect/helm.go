package effect

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
	"github.com/runbook/runbook/engine/internal/needs"
	"github.com/runbook/runbook/engine/internal/release"
)

// upgrades is the effect of upgrading Helm releases. Upgrade.Work is its work.
type upgrades struct{}

// A ReleaseReader reads Helm releases, and renders them.
type ReleaseReader interface {
	GetBase(ctx context.Context, ref release.Ref, mark string) (*release.Release, error)
	LoadChart(ctx context.Context, source, version string) (*release.Chart, error)
	Defaults(from *release.Release, chart *release.Chart, own map[string]any) (map[string]any, error)
	Prepare(ctx context.Context, from *release.Release, chart *release.Chart, values map[string]any) (*release.Upgrade, error)
	Since(ctx context.Context, ref release.Ref, from int) (before, after []*cluster.Object, err error)
}

// Releases is Helm on a live cluster or on a copy.
type Releases interface {
	ReleaseReader
	Apply(ctx context.Context, up *release.Upgrade, mark string) (int, error)
	Settle(ctx context.Context, ref release.Ref, from int, mark string) (release.State, error)
	Undo(ctx context.Context, ref release.Ref, to int, mark string) (int, error)
}

// helmRelease is how a release appears among the changes.
var helmRelease = cluster.Resource{Group: "helm.sh", Version: "v1", Plural: "releases", Kind: "Release", Namespaced: true}

func releaseOf(c journal.Change) release.Ref {
	return release.Ref{Namespace: c.Object.Namespace, Name: c.Object.Name}
}

// mark is written on the revisions that one step of the run makes.
func (r *Run) mark(step string) string { return fmt.Sprintf("run %s step %s", r.ID, step) }

// Helm is Helm as one step reads it.
type Helm struct {
	ReleaseReader
	step *Step
}

// Helm returns the step's view of the releases.
func (s *Step) Helm() Helm { return Helm{s.Releases, s} }

// Base returns the revision that the step starts from.
func (h Helm) Base(ctx context.Context, ref release.Ref) (*release.Release, error) {
	h.step.Needs.Require(cluster.Secrets.Access("list", ref.Namespace, ""))
	return h.GetBase(ctx, ref, h.step.mark(h.step.Entry.Key))
}

// LoadChart reads the chart that the runbook names, or the file that stands in for it.
func (h Helm) LoadChart(ctx context.Context, source, version string) (*release.Chart, error) {
	path := cmp.Or(h.step.Charts[source], source)
	chart, err := h.ReleaseReader.LoadChart(ctx, path, version)
	if err == nil && release.IsLocal(path) {
		h.step.Needs.Charts[source] = chart
	}
	return chart, err
}

// An Upgrade is an edit of a Helm release.
type Upgrade struct {
	*release.Upgrade
	// Chart is nil for the stored one.
	Chart *release.Chart
	// Fields are the values that change.
	Fields []change.Field
}

// Work makes the upgrade, unless it changes nothing.
func (up Upgrade) Work(ctx context.Context, s *Step) error {
	up.need(s.Needs)
	up.conceal(s.Secrets)
	if !up.Needed() || len(up.Fields) == 0 {
		return nil
	}
	intent := journal.Change{
		Step: s.Entry.Key, Op: journal.Upgrade, Fields: up.Fields,
		Object:  cluster.Ref{Resource: helmRelease, Namespace: up.From.Namespace, Name: up.From.Name},
		Release: &journal.Release{From: up.From.Revision, Chart: up.From.Chart + "-" + up.From.ChartVersion},
	}
	if up.Chart != nil {
		intent.Release.Digest = up.Chart.Digest
	}
	var err error
	if intent.Objects, err = s.listRendered(ctx, up.Before, up.After); err != nil {
		return err
	}
	intent.Irreversible = lossAmong(intent.Objects)
	operands, err := s.operandsOfRendered(ctx, intent.Objects)
	if err != nil {
		return err
	}
	s.Needs.Recovery(operands...)
	if _, err := s.Affects(ctx, append(up.workloads(), operands...)); err != nil {
		return err
	}
	for _, hook := range up.Hooks {
		s.Warn("%s: the upgrade runs the hook %s, which is neither rehearsed nor undone", up.From.Ref, hook)
	}
	for _, effect := range up.SideEffects {
		s.Warn("%s: any upgrade of this chart also changes %s", up.From.Ref, effect)
	}
	err = revise(ctx, s, intent, func(ctx context.Context, helm Releases) (int, error) {
		return helm.Apply(ctx, up.Upgrade, s.mark(intent.Step))
	})
	for _, warning := range up.Warnings {
		s.Warn("%s: %s", up.From.Ref, warning)
	}
	return err
}

// conceal makes secret what the upgrade changes in Secrets, and so the values that it comes from.
func (up Upgrade) conceal(secrets *journal.Secrets) {
	for _, step := range release.Steps(up.Before, up.After) {
		if step.Is == nil || step.Is.GroupVersionKind() != cluster.Secrets.GVK() {
			continue
		}
		was, is := fieldsOf(step.Was.DeepCopy()), step.Is.DeepCopy().Object
		foldStringData(was)
		foldStringData(is)
		secrets.AddFields(cluster.Secrets.Ref(step.Is), change.Diff(was, is))
	}
}

// workloads returns those that the upgrade creates, changes or deletes.
func (up Upgrade) workloads() (refs []cluster.Ref) {
	for _, step := range release.Steps(up.Before, up.After) {
		if ref, is := cluster.WorkloadRef(step.Object()); is {
			refs = append(refs, ref)
		}
	}
	return refs
}

func (up Upgrade) need(n *needs.Needs) {
	for _, rule := range up.Access() {
		for _, verb := range rule.Verbs {
			n.Require(cluster.Access{Verb: verb, Group: rule.Group, Resource: rule.Resource, Namespace: rule.Namespace, Name: rule.Name})
		}
	}
	n.Recovery(up.workloads()...)
}

// revise commits one new revision of a release. If Helm fails, the release's history
// says how far it came.
func revise(ctx context.Context, s *Step, intent journal.Change, write func(context.Context, Releases) (int, error)) error {
	outcomes, err := s.Commit(ctx, Attempt{Intent: ledger.Deed{Change: intent}, Apply: func(ctx context.Context, w Writer) Outcome {
		revision, err := write(ctx, w.Releases())
		if err == nil {
			return Outcome{Result: atRevision(intent, revision)}
		}
		result, unknown := settleUpgrade(s.Life, s.Run, w.Releases(), intent)
		if result != nil && !result.Release.Partial {
			err = ctx.Err() // only the reply was lost
		}
		return Outcome{Result: result, Unknown: unknown != nil, Err: err}
	}})
	if err != nil {
		return err
	}
	return outcomes[0].Err
}

func atRevision(intent journal.Change, revision int) *ledger.Deed {
	intent.Release = new(*intent.Release)
	intent.Release.To = revision
	return &ledger.Deed{Change: intent}
}

// settleUpgrade reads an intent's result from the release's history, which it never
// leaves pending. It returns nil if no revision was made.
func settleUpgrade(ctx context.Context, run *Run, helm Releases, intent journal.Change) (*ledger.Deed, error) {
	state, err := helm.Settle(ctx, releaseOf(intent), intent.Release.From, run.mark(intent.Step))
	switch {
	case err != nil, state.Ours == 0, intent.Undo && state.Outcome != release.Undone:
		return nil, err
	case intent.Undo:
		return atRevision(intent, state.Revision), nil
	}
	result := atRevision(intent, state.Ours)
	result.Release.Partial = state.Outcome != release.Applied
	return result, nil
}

func (upgrades) Settle(ctx context.Context, run *Run, w Writer, intents []ledger.Deed) (_ []Outcome, err error) {
	outcomes := make([]Outcome, len(intents))
	for i, intent := range intents {
		if outcomes[i].Result, err = settleUpgrade(ctx, run, w.Releases(), intent.Change); err != nil {
			return nil, fmt.Errorf("finding out whether %s was changed: %w", intent.Object, err)
		}
	}
	return outcomes, nil
}

// Describe shows no value that an upgrade replaces, since no step set it and it may be secret.
func (upgrades) Describe(c journal.Change) []string {
	lines := []string{strings.TrimRight(fmt.Sprintf(" with chart %s %s", c.Release.Chart, c.Release.Digest), " ")}
	for _, f := range c.Fields {
		if f.Before != nil && !f.Path.InList() {
			f.Before = journal.Masked
		}
		lines = append(lines, describeField(c.Object, f))
	}
	return lines
}

// Holds checks the release's values, and the workloads that they were rendered into.
// It shows no value that it finds, since Helm's may be secret.
func (upgrades) Holds(ctx context.Context, run *Run, trails []*ledger.Trail) (faults []string, _ error) {
	for _, t := range trails {
		latest, err := run.Releases.GetBase(ctx, releaseOf(t.Last().Change), run.mark(t.Last().Step))
		if err != nil {
			return nil, err
		}
		for _, w := range t.Latest() {
			for _, f := range w.Fields {
				if !w.Undo && !change.Equal(f.Path.Get(map[string]any{"values": latest.Values}), f.After) {
					faults = append(faults, fmt.Sprintf("%s: %s is something else, not %s as step %s left it; it was changed by another writer",
						t.Ref, f.Path, Show(t.Ref, f.Path, f.After), w.Step))
				}
			}
		}
		reverted, err := revertedRenderings(ctx, run, t)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", t.Ref, err)
		}
		faults = append(faults, reverted...)
	}
	return faults, nil
}
