package runner

import (
	"crypto/ed25519"
	"fmt"
	"testing"

	"github.com/runbook/runbook/engine/internal/journal"
)

func keyOf(name string) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(fmt.Appendf(nil, "%-32s", name))
}

func quorum(approvals int, names ...string) Quorum {
	q := Quorum{Approvals: approvals}
	for _, name := range names {
		q.Approvers = append(q.Approvers, Approver{Name: name, Key: keyOf(name).Public().(ed25519.PublicKey)})
	}
	return q
}

func (s *scene) approved(plan []byte, names ...string) []byte {
	s.Helper()
	for _, name := range names {
		saved, err := ReadSaved(plan)
		s.must(err)
		plan, err = saved.Approve(keyOf(name), "", "fine by "+name)
		s.must(err)
	}
	return plan
}

// rechained returns a plan whose text was edited, with new hashes and the old signatures or, given a key, new ones.
func (s *scene) rechained(plan []byte, key ed25519.PrivateKey, edit func(*journal.Record)) []byte {
	s.Helper()
	chains, err := journal.Read(plan, nil)
	s.must(err)
	j := &journal.Journal{RunID: chains[0][0].RunID, Key: key}
	for _, record := range journal.Records(chains[0]) {
		edit(&record)
		j.Append(record)
	}
	return journal.Encode(j.Lines())
}

func TestWhoseApprovalsCount(t *testing.T) {
	team := []string{"author", "dba", "sre"}
	for name, c := range map[string]struct {
		author    string
		approvers []string
		needed    int
		refusal   string
	}{
		"one of the team":      {"author", []string{"dba"}, 0, ""},
		"two of two":           {"author", []string{"dba", "stranger", "sre"}, 2, ""},
		"nobody":               {"author", nil, 0, "needs 1 approval, and has 0"},
		"the author":           {"author", []string{"author"}, 0, "author's approval does not count"},
		"one key twice":        {"author", []string{"dba", "dba"}, 2, "needs 2 approvals, and has 1"},
		"a stranger":           {"author", []string{"stranger"}, 0, "not among the approvers"},
		"of a stranger's plan": {"stranger", []string{"dba", "sre"}, 0, "signed by none of the approvers' keys"},
		"of an unsigned plan":  {"", []string{"dba", "sre"}, 0, "has no author"},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, gated, func(s *scene) {
				s.setLabel("b", "gate", "open")
				var opts Options
				if c.author != "" {
					opts.SignKey = keyOf(c.author)
				}
				result := s.run(Options{SavedPlan: s.approved(s.save(opts), c.approvers...), Quorum: quorum(c.needed, team...)})
				s.wantMoved(c.refusal == "")
				if c.refusal != "" {
					s.want(result, journal.Refused, c.refusal)
					return
				}
				review := result.Review
				if review.Author.Name != "author" || !review.Signoffs[0].Counted || review.Signoffs[0].Name != "dba" || len(review.Changes) != 1 {
					s.Errorf("the run has recorded %+v", review)
				}
			})
		})
	}
}

func TestAnyEditVoidsEveryApproval(t *testing.T) {
	play(t, gated, func(s *scene) {
		s.setLabel("b", "gate", "open")
		plan := s.approved(s.save(Options{SignKey: keyOf("author")}), "dba")
		ticket := func(r *journal.Record) {
			if r.Start != nil {
				r.Start.Ticket = "another"
			}
		}
		for _, c := range []struct {
			plan    []byte
			refusal string
		}{
			{s.rechained(plan, keyOf("author"), ticket), "1 approval that an edit has made void"},
			{s.rechained(plan, nil, ticket), "not signed"},
			// An approver who signs the plan anew cannot have the earlier approvals count for that.
			{s.rechained(plan, keyOf("sre"), func(*journal.Record) {}), "1 approval that an edit has made void"},
		} {
			s.want(s.run(Options{SavedPlan: c.plan, Quorum: quorum(1, "author", "dba", "sre")}), journal.Refused, c.refusal)
		}
		s.wantMoved(false)
	})
}

func TestStrictRefusesWhatIsOnlyWarnedOfOrUnverified(t *testing.T) {
	const label = "\n  - {name: Label a, label: {resource: configmaps, name: a, set: {moved: \"yes\"}}}"
	for steps, refusal := range map[string]string{
		label: "",
		label + "\n  - {name: Check, onFailure: warn, assert: {that: 1 > 2}}":                  "step 2 (Check) fails",
		label + "\n  - {name: Ask, approval: {message: Go on}}":                                "every step that is unverified: 2",
		label + "\n  - {name: Drop, delete: {resource: nodes, name: one}, allow: [unmanaged]}": "--allow irreversible",
	} {
		play(t, steps, func(s *scene) {
			result := s.run(Options{Strict: true})
			s.wantMoved(refusal == "")
			if refusal != "" {
				s.want(result, journal.Refused, refusal)
			}
		})
	}
}

func TestApprovalsAreDemandedOfARunThatHasBegunWithout(t *testing.T) {
	play(t, gated, func(s *scene) {
		plan := s.approved(s.save(Options{SignKey: keyOf("author")}), "dba")
		s.suspend(Options{})
		s.want(s.run(Options{SavedPlan: plan, Quorum: quorum(1, "author", "dba")}), journal.Refused, "was not begun with this saved plan")
	})
}

func TestAnAuthorCannotShowAStepThatTheRunLacks(t *testing.T) {
	play(t, gated, func(s *scene) {
		forged := s.rechained(s.save(Options{}), keyOf("author"), func(r *journal.Record) {
			if r.Step != nil && r.Step.Name == "Gate" {
				r.Step.Kind = "approval"
			}
		})
		s.want(s.run(Options{SavedPlan: s.approved(forged, "dba"), Quorum: quorum(1, "author", "dba")}), journal.Refused, "shows step 2 (Gate), which the run would not")
	})
}
