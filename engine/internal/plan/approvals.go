package plan

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"

	"github.com/runbook/runbook/engine/internal/guard"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/step"
	"github.com/runbook/runbook/engine/internal/text"
)

// An Approver is a key that may approve a plan, or write one.
type Approver struct {
	Key  ed25519.PublicKey
	Name string
}

// Signer names the key as a journal does.
func (a Approver) Signer() journal.Signer {
	return journal.Signer{Fingerprint: journal.Fingerprint(a.Key), Name: a.Name}
}

// A Quorum says who must have approved a plan. Without Approvers, nobody must.
type Quorum struct {
	Approvers []Approver
	// Approvals is how many of them, other than the author. It is at least 1.
	Approvals int
}

// Signed reports whether the plan has an author.
func (saved *Saved) Signed() bool { return len(saved.chain[0].Sig) > 0 }

// Digest covers the plan, less its approvals.
func (saved *Saved) Digest() string { return journal.PlanDigest(saved.chain) }

// Unshown describes what the plan lets a run do, although its Result does not say so. The two are
// separate records, and the author's key can sign a file in which they differ.
func (saved *Saved) Unshown() []string {
	shown := saved.Result()
	bound := journal.Plan{Approved: journal.Net(saved.plan.Approved), ApprovedActions: saved.plan.ApprovedActions}
	return guard.Approve(bound).Beyond(guard.Approve(journal.Plan{Approved: slices.Concat(shown.Changes, shown.Reverted), ApprovedActions: shown.Actions}))
}

// checkShown fails if the approvers were shown a step or an action that the run does not have.
func (saved *Saved) checkShown(now *journal.Result) error {
	shown := saved.Result()
	for _, was := range shown.Steps {
		acts := was.Status == journal.Changed || was.Kind == step.ApprovalKind && was.Status != journal.Skipped
		same := func(s journal.Step) bool {
			return s.Key == was.Key && s.Kind == was.Kind && s.Status != journal.Skipped
		}
		if acts && !slices.ContainsFunc(now.Steps, same) {
			return fmt.Errorf("the approved plan shows step %s (%s), which the run would not carry out; plan again, and have that approved", was.Key, was.Name)
		}
	}
	for _, is := range now.Actions {
		if !slices.ContainsFunc(shown.Actions, func(a journal.Action) bool { return a.Step == is.Step && a.What == is.What }) {
			return fmt.Errorf("step %s would run %s, which the approved plan does not show; plan again, and have that approved", is.Step, is.What)
		}
	}
	return nil
}

// Approve adds an approval, and returns the whole file.
func (saved *Saved) Approve(key ed25519.PrivateKey, login, reason string) (_ []byte, err error) {
	saved.chain, err = journal.SignOff(saved.chain, key, journal.Signoff{Login: login, Reason: reason})
	return journal.Encode(saved.chain), err
}

// Review returns what a run keeps of the plan. It fails unless the quorum has approved that.
func (saved *Saved) Review(q Quorum) (*journal.Review, error) {
	shown := saved.Result()
	signoffs, void := journal.Signoffs(saved.chain)
	review := &journal.Review{
		PlanID: shown.RunID, PlannedAt: shown.StartedAt, PlannedBy: saved.Start.Actor.User, Digest: saved.Digest(),
		Signoffs: signoffs, Plan: shown.Plan, Steps: shown.Steps, Changes: shown.Changes, Actions: shown.Actions,
	}
	if q.Approvers == nil {
		return review, nil
	}
	author := slices.IndexFunc(q.Approvers, func(a Approver) bool { return journal.AuthoredBy(saved.chain, a.Key) })
	switch {
	case !saved.Signed():
		return nil, errors.New("the saved plan is not signed, so it has no author; make it again with `runbook plan --sign-key`, and have it approved")
	case author < 0:
		return nil, errors.New("the saved plan is signed by none of the approvers' keys, or was edited since; its author's key must be among them")
	}
	review.Author, review.Required = new(q.Approvers[author].Signer()), cmp.Or(q.Approvals, 1)
	return review, q.count(review, void)
}

// count marks the approvals that count, and fails if they are too few.
func (q Quorum) count(review *journal.Review, void int) error {
	counted, notes := 0, ""
	for i, s := range review.Signoffs {
		known := slices.IndexFunc(q.Approvers, func(a Approver) bool { return a.Signer().Fingerprint == s.Fingerprint })
		if known < 0 {
			notes += fmt.Sprintf("\nThe %s has approved it, but is not among the approvers", s.Signer)
			continue
		}
		review.Signoffs[i].Name = q.Approvers[known].Name
		if s.ByAuthor {
			notes += "\nIts author's approval does not count"
			continue
		}
		review.Signoffs[i].Counted = true
		counted++
	}
	if counted >= review.Required {
		return nil
	}
	if void > 0 {
		notes += fmt.Sprintf("\nIt has %s that an edit has made void", text.Count(void, "approval"))
	}
	return fmt.Errorf("the saved plan needs %s, and has %d; an approver adds one with `runbook approve FILE --sign-key KEY`%s",
		text.Count(review.Required, "approval"), counted, notes)
}
