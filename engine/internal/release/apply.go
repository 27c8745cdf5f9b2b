package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/kube"
	records "helm.sh/helm/v4/pkg/release/v1"
)

// Apply runs Check and then the upgrade, and returns the new revision. It waits
// for hooks but not for workloads. The mark, such as a run's id and a step,
// makes the revision known as ours in any status.
//
// It makes no write once ctx has ended. After any error, Settle says how far it came.
func (c *Client) Apply(ctx context.Context, up *Upgrade, mark string) (revision int, err error) {
	s, h, err := c.begin(ctx, up.From.Ref, mark)
	if err != nil {
		return 0, err
	}
	defer s.close()
	base := h.base(mark)
	if base.Version != up.From.Revision || !base.Info.LastDeployed.Equal(up.From.record.Info.LastDeployed) {
		return 0, fmt.Errorf("%s: %w: it is at revision %d, and the upgrade was prepared from %d; plan again",
			s.ref, ErrMoved, h.latest().Version, up.From.Revision)
	}
	if err := s.checkUpgrade(up); err != nil {
		return 0, err
	}
	chart, values, err := up.recipe.inputs(up.Values)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", s.ref, err)
	}
	t := &transition{
		revision:    h.latest().Version + 1,
		description: upgradeDescription(mark),
		possible:    append(history{base}, h.after(base.Version)...),
	}
	config := t.configure(s)
	config.Capabilities = up.occasion.capabilities
	config.CustomTemplateFuncs = up.occasion.funcs(s)
	upgrade := action.NewUpgrade(config)
	upgrade.Namespace = s.ref.Namespace
	upgrade.ResetValues = true
	upgrade.WaitStrategy, upgrade.WaitOptions, upgrade.Timeout = s.hookWait()
	// RunWithContext would return on cancellation and go on in the background.
	// Run stops at its next request, which the session refuses.
	_, err = upgrade.Run(s.ref.Name, chart, values)
	return s.conclude(t.revision, mark, "upgrade", t.blameHook(up.redactor().clean(err)))
}

// Undo goes back to the values and manifest of revision to, and returns the
// revision that now holds them. It fails with ErrMoved unless every later
// revision is ours, and with ErrConflict rather than overwrite another writer's
// edit. It can be repeated, whether it finished or was cut off.
func (c *Client) Undo(ctx context.Context, ref Ref, to int, mark string) (revision int, err error) {
	s, h, err := c.begin(ctx, ref, mark)
	if err != nil {
		return 0, err
	}
	defer s.close()
	switch state := h.state(to, mark); state.Outcome {
	case NotStarted, Undone:
		return state.Revision, nil
	case Overtaken:
		return 0, fmt.Errorf("%s: %w: revision %d is not ours; read `helm history`, and to discard it run `helm rollback %s %d --namespace %s`",
			ref, ErrMoved, state.Revision, ref.Name, to, ref.Namespace)
	}
	i := slices.IndexFunc(h, func(r *records.Release) bool { return r.Version == to })
	if i < 0 {
		return 0, fmt.Errorf("%s: revision %d is no longer stored; restore its values with `helm upgrade`", ref, to)
	}
	target, base := h[i], h.base(mark)
	objects, err := s.parse(target.Manifest)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", ref, err)
	}
	current, err := s.parse(base.Manifest)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", ref, err)
	}
	redactor := newRedactor(ref, slices.Concat(objects, current), target.Config, h.latest().Config)
	if _, err := s.check(current, objects, target, redactor); err != nil {
		return 0, err
	}
	t := &transition{
		revision:    h.latest().Version + 1,
		description: undoDescription(to, mark),
		possible:    append(history{base}, h.after(base.Version)...),
	}
	rollback := action.NewRollback(t.configure(s))
	rollback.Version = to
	rollback.WaitStrategy, rollback.WaitOptions, rollback.Timeout = s.hookWait()
	return s.conclude(t.revision, mark, "rollback", t.blameHook(redactor.clean(rollback.Run(ref.Name))))
}

// begin opens a session for writing, and settles what an earlier attempt left.
func (c *Client) begin(ctx context.Context, ref Ref, mark string) (*session, history, error) {
	if mark == "" {
		return nil, nil, fmt.Errorf("%s: a change needs a mark", ref)
	}
	s, err := c.open(ctx, ref)
	if err != nil {
		return nil, nil, err
	}
	h, err := s.settle(mark)
	if err != nil {
		s.close()
		return nil, nil, err
	}
	return s, h, nil
}

// conclude settles the history after Helm has returned, with or without a failure.
func (s *session) conclude(revision int, mark, operation string, failure error) (int, error) {
	_, err := s.settle(mark)
	if failure != nil {
		if ended := s.ctx.Err(); ended != nil && !errors.Is(failure, ended) {
			failure = fmt.Errorf("%w: %w", ended, failure)
		}
		failure = fmt.Errorf("%s: %s to revision %d: %w", s.ref, operation, revision, failure)
	}
	if err := cmp.Or(failure, err); err != nil {
		return 0, err
	}
	return revision, nil
}

// hookWait waits for hooks alone: until the context's deadline or, without one,
// for as long as the helm command does.
func (s *session) hookWait() (kube.WaitStrategy, []kube.WaitOption, time.Duration) {
	timeout := 5 * time.Minute
	if deadline, ok := s.ctx.Deadline(); ok {
		timeout = time.Until(deadline)
	}
	return kube.HookOnlyStrategy, []kube.WaitOption{kube.WithWaitContext(s.ctx)}, timeout
}

func serverSide(r *records.Release) bool {
	return r.ApplyMethod == string(records.ApplyMethodServerSideApply)
}
