package runner

import (
	"cmp"
	"context"
	"fmt"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/release"
	"github.com/runbook/runbook/engine/internal/step"
)

// releases is Helm on a live cluster or on a copy.
type releases interface {
	GetBase(ctx context.Context, ref release.Ref, mark string) (*release.Release, error)
	LoadChart(ctx context.Context, source, version string) (*release.Chart, error)
	Defaults(from *release.Release, chart *release.Chart) (map[string]any, error)
	Prepare(ctx context.Context, from *release.Release, chart *release.Chart, values map[string]any) (*release.Upgrade, error)
	Apply(ctx context.Context, up *release.Upgrade, mark string) (int, error)
	Settle(ctx context.Context, ref release.Ref, from int, mark string) (release.State, error)
	Since(ctx context.Context, ref release.Ref, from int) (before, after []*cluster.Object, err error)
	Undo(ctx context.Context, ref release.Ref, to int, mark string) (int, error)
}

// helmRelease is how a release appears among the changes.
var helmRelease = cluster.Resource{Group: "helm.sh", Version: "v1", Plural: "releases", Kind: "Release", Namespaced: true}

func releaseOf(c journal.Change) release.Ref {
	return release.Ref{Namespace: c.Object.Namespace, Name: c.Object.Name}
}

// mark is written on the revisions that one step of this run makes.
func (s *session) mark(step string) string {
	return fmt.Sprintf("run %s step %s", s.journal.RunID, step)
}

// A releaseReader is Helm as a step sees it.
type releaseReader struct {
	releases
	r *stepRun
}

func (r *stepRun) Releases() step.Releases { return releaseReader{r.releases, r} }

func (h releaseReader) Base(ctx context.Context, ref release.Ref) (*release.Release, error) {
	h.r.needs().require(cluster.Secrets.Access("list", ref.Namespace, ""))
	return h.GetBase(ctx, ref, h.r.mark(h.r.entry.Key))
}

func (h releaseReader) LoadChart(ctx context.Context, source, version string) (*release.Chart, error) {
	path := cmp.Or(h.r.opts.Charts[source], source)
	chart, err := h.releases.LoadChart(ctx, path, version)
	if err == nil && h.r.watcher != nil && release.IsLocal(path) {
		h.r.watcher.charts[source] = chart
	}
	return chart, err
}

// Upgrade implements step.Runner, under the same guards and journal as any edit.
func (r *stepRun) Upgrade(ctx context.Context, up step.Upgrade) error {
	r.needs().upgrade(up)
	if !up.Needed() || len(up.Fields) == 0 {
		return nil
	}
	intent := journal.Change{
		Step: r.entry.Key, Op: journal.Upgrade, Fields: up.Fields,
		Object:  cluster.Ref{Resource: helmRelease, Namespace: up.From.Namespace, Name: up.From.Name},
		Release: &journal.Release{From: up.From.Revision, Chart: up.From.Chart + "-" + up.From.ChartVersion},
	}
	if up.Chart != nil {
		intent.Release.Digest = up.Chart.Digest
	}
	if err := r.approve([]journal.Change{intent}); err != nil {
		return err
	}
	if _, err := r.Affects(ctx, up.Workloads); err != nil {
		return err
	}
	for _, hook := range up.Hooks {
		r.notice("%s: the upgrade runs the hook %s, which is neither rehearsed nor undone", up.From.Ref, hook)
	}
	for _, effect := range up.SideEffects {
		r.notice("%s: any upgrade of this chart also changes %s", up.From.Ref, effect)
	}
	return r.revise(ctx, intent, func() (int, error) { return r.releases.Apply(ctx, up.Upgrade, r.mark(r.entry.Key)) })
}

// undoUpgrade goes back to the revision that an upgrade started from.
func (r *stepRun) undoUpgrade(ctx context.Context, made journal.Change) error {
	intent := made
	intent.Undo, intent.Release, intent.Fields = true, &journal.Release{From: made.Release.From, Chart: made.Release.Chart}, nil
	for _, f := range made.Fields {
		intent.Fields = append(intent.Fields, change.Field{Path: f.Path, Before: f.After, After: f.Before})
	}
	return r.revise(ctx, intent, func() (int, error) {
		return r.releases.Undo(ctx, releaseOf(made), made.Release.From, r.mark(made.Step))
	})
}

// revise journals an intent, makes the revision, and journals how far that came.
func (r *stepRun) revise(ctx context.Context, intent journal.Change, write func() (int, error)) error {
	r.record(journal.Record{Type: journal.Intended, StepKey: intent.Step, Changes: []journal.Change{intent}})
	if err := r.flush(); err != nil {
		return err
	}
	revision, err := write()
	result := withRevision(intent, revision, false)
	if err != nil {
		var unknown error
		if result, unknown = r.settleUpgrade(r.life, intent); unknown != nil {
			return err // and the intent stays open
		}
		if len(result.Fields) > 0 && !result.Release.Partial {
			err = ctx.Err() // only the reply was lost
		}
	}
	r.record(journal.Record{Type: journal.Wrote, StepKey: intent.Step, Changes: []journal.Change{result}})
	return err
}

func withRevision(intent journal.Change, revision int, partial bool) journal.Change {
	intent.Release = new(*intent.Release)
	intent.Release.To, intent.Release.Partial = revision, partial
	return intent
}

// settleUpgrade reads an intent's result from the release's history, which it
// never leaves pending.
func (s *session) settleUpgrade(ctx context.Context, intent journal.Change) (journal.Change, error) {
	state, err := s.releases.Settle(ctx, releaseOf(intent), intent.Release.From, s.mark(intent.Step))
	switch {
	case err != nil, state.Ours == 0, intent.Undo && state.Outcome != release.Undone:
		return unmade(intent), err
	case intent.Undo:
		return withRevision(intent, state.Revision, false), nil
	}
	return withRevision(intent, state.Ours, state.Outcome != release.Applied), nil
}
