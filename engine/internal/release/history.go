package release

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/release/common"
	records "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage/driver"
)

// Outcome says how far a marked change has come.
type Outcome string

// The outcomes of a change.
const (
	// NotStarted: the release is as it was.
	NotStarted Outcome = "not started"
	// Applied: our upgrade is deployed.
	Applied Outcome = "applied"
	// Partial: our last upgrade or undo did not finish, so objects may be in either state.
	Partial Outcome = "partial"
	// Overtaken: somebody else has made a revision since.
	Overtaken Outcome = "overtaken"
	// Undone: our undo finished, whatever came after it.
	Undone Outcome = "undone"
)

// State is what a release's history says about a marked change.
type State struct {
	// Revision is the one that decides the outcome: ours, somebody else's if
	// Overtaken, or the latest if NotStarted.
	Revision int
	Outcome  Outcome
	// Ours is the last revision with our mark. If it is 0 we changed nothing,
	// even though Overtaken.
	Ours int
}

// Inspect says what became of the change with this mark that started from
// revision from. It only reads.
func (c *Client) Inspect(ctx context.Context, ref Ref, from int, mark string) (State, error) {
	s, h, err := c.openHistory(ctx, ref)
	if err != nil {
		return State{}, err
	}
	defer s.close()
	return h.state(from, mark), nil
}

// Settle is Inspect after a crash, a lost reply or a failure. It also marks a
// pending revision of ours as failed, since Helm refuses to upgrade over one.
// The caller must know that whoever wrote that revision has stopped.
func (c *Client) Settle(ctx context.Context, ref Ref, from int, mark string) (State, error) {
	s, err := c.open(ctx, ref)
	if err != nil {
		return State{}, err
	}
	defer s.close()
	h, err := s.settle(mark)
	if err != nil {
		return State{}, err
	}
	return h.state(from, mark), nil
}

// settle leaves none of our revisions pending, and none deployed beneath ours.
func (s *session) settle(mark string) (history, error) {
	h, err := s.history()
	if err != nil {
		return nil, err
	}
	replaced := false
	for _, r := range slices.Backward(h) {
		switch status := r.Info.Status; {
		case status.IsPending() && marked(r, mark):
			r.Info.Status = common.StatusFailed
		case status == common.StatusDeployed && replaced:
			r.Info.Status = common.StatusSuperseded
		default:
			replaced = replaced || marked(r, mark) && finished(r)
			continue
		}
		if err := s.store.Update(r); err != nil {
			return nil, fmt.Errorf("%s: marking revision %d as %s: %w", s.ref, r.Version, r.Info.Status, err)
		}
	}
	return h, nil
}

// history is a release's revisions, oldest first.
type history []*records.Release

// openHistory opens a session, which the caller closes, and reads the release's revisions.
func (c *Client) openHistory(ctx context.Context, ref Ref) (*session, history, error) {
	s, err := c.open(ctx, ref)
	if err != nil {
		return nil, nil, err
	}
	h, err := s.history()
	if err != nil {
		s.close()
		return nil, nil, err
	}
	return s, h, nil
}

// history returns at least one revision.
func (s *session) history() (history, error) {
	stored, err := s.store.History(s.ref.Name)
	if err != nil && !errors.Is(err, driver.ErrReleaseNotFound) {
		return nil, fmt.Errorf("%s: reading its Secrets: %w", s.ref, err)
	}
	var h history
	for _, item := range stored {
		r, ok := item.(*records.Release)
		if !ok || r.Info == nil || r.Chart == nil || r.Chart.Metadata == nil {
			return nil, fmt.Errorf("%s: a stored revision is incomplete; see `helm history`", s.ref)
		}
		h = append(h, r)
	}
	if len(h) == 0 {
		return nil, fmt.Errorf("%s: %w; see `helm list --all-namespaces`", s.ref, ErrNotFound)
	}
	slices.SortFunc(h, func(a, b *records.Release) int { return a.Version - b.Version })
	return h, nil
}

func (h history) latest() *records.Release { return h[len(h)-1] }

func (h history) after(revision int) history {
	return slices.DeleteFunc(slices.Clone(h), func(r *records.Release) bool { return r.Version <= revision })
}

// base is the latest revision that is not an unfinished one of ours.
func (h history) base(mark string) *records.Release {
	for _, r := range slices.Backward(h) {
		if !marked(r, mark) || finished(r) {
			return r
		}
	}
	return h.latest()
}

// standing drops from the revisions after from those that another mark made
// and undid again, so that steps on one release can be undone one after another.
func (h history) standing(from int, mark string) history {
	var kept history
	for _, r := range h.after(from) {
		if to, ok := undoTarget(r); ok && to >= from && finished(r) && !marked(r, mark) {
			// An undo may lead to a revision that was itself dropped as an undo.
			kept = slices.DeleteFunc(kept, func(k *records.Release) bool { return k.Version > to })
			continue
		}
		kept = append(kept, r)
	}
	return kept
}

func (h history) state(from int, mark string) State {
	var ours *records.Release
	for _, r := range h.after(from) {
		if marked(r, mark) {
			ours = r
		}
	}
	state := State{Revision: h.latest().Version, Outcome: NotStarted}
	if ours != nil {
		state = State{Revision: ours.Version, Outcome: Partial, Ours: ours.Version}
		if to, ok := undoTarget(ours); ok && finished(ours) && to <= from {
			state.Outcome = Undone
			return state
		}
		if finished(ours) {
			state.Outcome = Applied
		}
	}
	if h.latest().Version < from { // uninstalled and installed again
		state.Outcome = Overtaken
	}
	for _, r := range h.standing(from, mark) {
		if !marked(r, mark) {
			state.Revision, state.Outcome = r.Version, Overtaken
		}
	}
	return state
}

func finished(r *records.Release) bool {
	return r.Info.Status == common.StatusDeployed || r.Info.Status == common.StatusSuperseded
}

const undoFormat = "Rollback to %d by runbook"

func upgradeDescription(mark string) string { return "Upgrade by runbook (" + mark + ")" }

func undoDescription(to int, mark string) string { return fmt.Sprintf(undoFormat+" (%s)", to, mark) }

func undoTarget(r *records.Release) (to int, ok bool) {
	_, err := fmt.Sscanf(r.Info.Description, undoFormat, &to)
	return to, err == nil
}

func marked(r *records.Release, mark string) bool {
	return mark != "" && strings.HasSuffix(r.Info.Description, " by runbook ("+mark+")")
}
