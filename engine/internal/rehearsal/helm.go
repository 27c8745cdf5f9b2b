package rehearsal

import (
	"context"
	"fmt"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/rehearsal/model"
	"github.com/runbook/runbook/engine/internal/release"
)

// Releases is Helm on the copy. It renders for real, and applies the difference
// between the renderings to the copy's objects.
type Releases struct {
	c    *Cluster
	helm *release.Client // nil offline
	// real holds each release as it is stored, and upgrades what was done to it here.
	real     map[release.Ref]*release.Release
	upgrades map[release.Ref][]*release.Upgrade
	// undone holds the releases of which a real upgrade has been taken back here.
	undone map[release.Ref]bool
}

// Releases returns Helm on the copy.
func (c *Cluster) Releases(helm *release.Client) *Releases {
	return &Releases{c: c, helm: helm, real: map[release.Ref]*release.Release{}, upgrades: map[release.Ref][]*release.Upgrade{}, undone: map[release.Ref]bool{}}
}

// GetBase returns the release with the values that earlier steps have given it.
func (r *Releases) GetBase(ctx context.Context, ref release.Ref, mark string) (_ *release.Release, err error) {
	if r.helm == nil {
		err = fmt.Errorf("%s is %w: a snapshot holds no Helm releases", ref, cluster.ErrUnknowable)
	} else if r.real[ref] == nil {
		r.real[ref], err = r.helm.GetBase(ctx, ref, mark)
	}
	if err != nil {
		r.obscure(ctx, ref)
		return nil, err
	}
	base := *r.real[ref]
	if done := r.upgrades[ref]; len(done) > 0 {
		base.Values, base.Revision = done[len(done)-1].Values, base.Revision+len(done)
	}
	return &base, nil
}

// obscure distrusts the workloads of a release that cannot be rendered.
func (r *Releases) obscure(ctx context.Context, ref release.Ref) {
	why := fmt.Sprintf("%s could not be rehearsed", ref)
	r.c.world.Doubts.SuspectMore(ref.Namespace, why)
	for _, resource := range cluster.Workloads {
		objects, _ := r.c.store.Typed(ctx, cluster.Query{Resource: resource, Namespace: ref.Namespace}) // unread, they are not judged either
		for _, object := range objects {
			if object.GetAnnotations()["meta.helm.sh/release-name"] == ref.Name {
				r.c.world.Doubts.Distrust(ctx, resource.Ref(object), why)
			}
		}
	}
}

// LoadChart implements the runner's Helm.
func (r *Releases) LoadChart(ctx context.Context, source, version string) (*release.Chart, error) {
	return r.helm.LoadChart(ctx, source, version)
}

// Defaults implements the runner's Helm.
func (r *Releases) Defaults(from *release.Release, chart *release.Chart, own map[string]any) (map[string]any, error) {
	return r.helm.Defaults(from, chart, own)
}

// Prepare renders an upgrade from where the earlier ones have left the release.
func (r *Releases) Prepare(ctx context.Context, from *release.Release, chart *release.Chart, values map[string]any) (*release.Upgrade, error) {
	up, err := r.helm.Prepare(ctx, r.real[from.Ref], chart, values)
	if done := r.upgrades[from.Ref]; err == nil && len(done) > 0 {
		up.Before = done[len(done)-1].After
	}
	return up, err
}

// Apply plays an upgrade on the copy.
func (r *Releases) Apply(ctx context.Context, up *release.Upgrade, _ string) (int, error) {
	ref := up.From.Ref
	if err := r.helm.Check(ctx, up); cluster.LacksPermission(err) {
		r.c.world.Report.Unchecked(fmt.Sprintf("admission of the objects of %s (a dry run takes the right to write)", ref))
	} else if err != nil {
		return 0, err
	}
	for _, secret := range up.Rotated {
		r.c.world.Report.Find(journal.Data, cluster.Secrets.Ref(secret), "the chart gives it new values at every upgrade, so those that are in use would be replaced",
			"put the present values into the release's values first")
	}
	r.upgrades[ref] = append(r.upgrades[ref], up)
	return r.real[ref].Revision + len(r.upgrades[ref]), r.move(ctx, up.Before, up.After)
}

// move changes the copy's objects as the two manifests differ.
func (r *Releases) move(ctx context.Context, from, to []*cluster.Object) error {
	for _, step := range release.Steps(from, to) {
		object := step.Object()
		resource, err := r.c.Resolve(ctx, cluster.KindName(object.GetAPIVersion(), object.GetKind()))
		if err != nil || resource == cluster.Secrets && step.Is != nil {
			r.c.world.Doubts.SuspectMore(object.GetNamespace(), "what Helm makes of "+object.GetKind()+" "+object.GetName()+" is not modelled")
			continue
		}
		if err := r.write(ctx, resource.Ref(object), step); err != nil {
			return err
		}
	}
	return nil
}

// write does to one object what Helm would. Helm's own dry run has stood for admission.
func (r *Releases) write(ctx context.Context, ref cluster.Ref, step release.Step) error {
	live, err := cluster.Get(ctx, r.c.store, ref)
	if err != nil || step.Is == nil && (live == nil || release.Kept(live)) {
		return err
	}
	w := cluster.Write{Ref: ref, Before: live, After: step.Is.DeepCopy()}
	if live != nil {
		w.Ref.UID = live.GetUID()
	}
	if live != nil && step.Is != nil {
		w.After = live.DeepCopy()
		for _, f := range change.Diff(fieldsOf(step.Was), step.Is.Object) {
			f.Path.Set(w.After.Object, f.After)
		}
	}
	_, err = r.c.commit(ctx, w, model.Commit{Write: w})
	return err
}

// Settle reads how far a real upgrade came, and changes nothing.
func (r *Releases) Settle(ctx context.Context, ref release.Ref, from int, mark string) (release.State, error) {
	if r.helm == nil {
		return release.State{}, cluster.ErrUnknowable
	}
	return r.helm.Inspect(ctx, ref, from, mark)
}

// Since gives nothing, as nobody changes a rehearsed upgrade back.
func (r *Releases) Since(context.Context, release.Ref, int) (before, after []*cluster.Object, err error) {
	return nil, nil, nil
}

// Undo takes the latest rehearsed upgrade back. Of a real one it can only tell
// whether the way back is open.
func (r *Releases) Undo(ctx context.Context, ref release.Ref, to int, mark string) (int, error) {
	if done := r.upgrades[ref]; len(done) > 0 {
		last := done[len(done)-1]
		r.upgrades[ref] = done[:len(done)-1]
		return to, r.move(ctx, last.After, last.Before)
	}
	state, err := r.Settle(ctx, ref, to, mark)
	if err == nil && state.Outcome == release.Overtaken && !r.undone[ref] {
		return 0, fmt.Errorf("%s: %w: it is at revision %d", ref, release.ErrMoved, state.Revision)
	}
	r.undone[ref] = true
	r.obscure(ctx, ref)
	return to, err
}
