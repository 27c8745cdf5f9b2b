package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/text"
)

const unvouched = "Only `runbook audit verify --key` or a run with --approvers vouches for whose keys these are."

// approvalsOfPlan is for a saved plan, where no list of keys is at hand.
func approvalsOfPlan(signoffs []journal.Signoff) []remark {
	if len(signoffs) == 0 {
		return stated("Nobody has approved this plan.")
	}
	remarks := []remark{{caution, unvouched}}
	for _, s := range signoffs {
		remarks = append(remarks, remark{plain, signoffWords(s)})
	}
	return remarks
}

// termsOf gives a line to a plan's claim, and one to its approvals.
func termsOf(r *journal.Result) (lines []string) {
	if claim := claimWords(r); claim != "" && r.Outcome != journal.Refused {
		lines = append(lines, "Claims "+claim+".")
	}
	var signers []string
	for _, s := range r.Approvals {
		signers = append(signers, signerWords(s))
	}
	if signers != nil {
		lines = append(lines, "Approved by "+strings.Join(signers, "; ")+".", unvouched)
	}
	return lines
}

func approvalsOfRun(r *journal.Result) []remark {
	review := r.Review
	switch {
	case review != nil:
	case r.Outcome == journal.Refused:
		return stated("No approval is on record, since the run was refused before it began.")
	case r.Plan != nil && r.Plan.Binding:
		return []remark{{caution, "No approval is on record. The run was held to a saved plan, which its journal does not name."}}
	default:
		return []remark{{caution, "No plan was approved: the run was not held to a saved plan."}}
	}
	remarks := []remark{{plain, planWords(review)}}
	switch counted := countOf(review.Signoffs, func(s journal.Signoff) bool { return s.Counted }); {
	case len(review.Signoffs) == 0:
		remarks = append(remarks, remark{caution, "Nobody approved that plan, and the run demanded no approval."})
	case review.Required == 0:
		remarks = append(remarks, remark{caution, "The run demanded no approval. " + unvouched})
	default:
		remarks[0].Text += fmt.Sprintf("; it needed %s and had %d", text.Count(review.Required, "approval"), counted)
	}
	var counted, others []remark
	for _, s := range review.Signoffs {
		switch {
		case s.Counted:
			counted = append(counted, remark{good, signoffWords(s)})
		case review.Required > 0 && !s.ByAuthor:
			others = append(others, remark{caution, "Not among the approvers, and not counted: " + signoffWords(s)})
		default:
			others = append(others, remark{plain, signoffWords(s)})
		}
	}
	return slices.Concat(remarks, counted, others)
}

// planWords names a saved plan, and says what it was to do.
func planWords(review *journal.Review) string {
	words := "Plan " + review.PlanID + prefixed(" of ", timestamp(review.PlannedAt)) + prefixed(" by ", review.PlannedBy)
	if review.Author != nil {
		words += ", signed by " + review.Author.String()
	}
	return words + prefixed(": ", totals(rehearsalOf(review)))
}

// rehearsalOf returns the plan as its approvers saw it.
func rehearsalOf(review *journal.Review) *journal.Result {
	plan := cmp.Or(review.Plan, &journal.Plan{})
	return &journal.Result{
		Rehearsal: true, Outcome: journal.Succeeded, Plan: plan, Moves: plan.Moves, Evictions: plan.Evictions,
		Steps: review.Steps, Changes: review.Changes, Actions: review.Actions,
	}
}

func signoffWords(s journal.Signoff) string {
	return signerWords(s) + prefixed(", at ", timestamp(s.Time)) + because(s.Reason)
}

// signerWords gives the login as a claim, since the approver can write there what they like.
func signerWords(s journal.Signoff) string {
	words := s.String()
	if s.Login != "" && s.Name == "" {
		words += ", signing as " + strconv.Quote(s.Login)
	}
	if s.ByAuthor {
		words += " (the plan's author, who does not count)"
	}
	return words
}

// because quotes a person's reason, so that it cannot pass for the report's own words.
func because(reason string) string {
	if reason == "" {
		return ""
	}
	return ": " + strconv.Quote(reason)
}

func userWords(user, host string) string {
	return joined(" on ", cmp.Or(user, "an unknown user"), host)
}

func actorWords(a journal.Actor) string {
	who := userWords(a.User, a.Host)
	if len(a.Allowed) > 0 {
		who += ", allowing " + and(a.Allowed)
	}
	if a.SkippedRehearsal {
		who += ", without a rehearsal"
	}
	if a.Strict {
		who += ", with --strict"
	}
	if a.Repeat {
		who += ", with --repeat"
	}
	return who
}

// whoSteppedIn lists, in order of time, the words that people sent to the run and the processes that took it over.
func whoSteppedIn(r *journal.Result) []remark {
	type event struct {
		at    time.Time
		words string
	}
	var events []event
	for _, i := range r.Interventions {
		events = append(events, event{i.Time, interventionWords(i)})
	}
	for _, a := range r.Actors[min(1, len(r.Actors)):] {
		events = append(events, event{a.Since, takeoverWords(a) + " by " + actorWords(a) + because(a.Reason)})
	}
	slices.SortStableFunc(events, func(a, b event) int { return a.at.Compare(b.at) })
	var remarks []remark
	for _, e := range events {
		remarks = append(remarks, remark{plain, joined(": ", timestamp(e.at), e.words)})
	}
	if interrupted(r) {
		remarks = append(remarks, remark{plain, "The run was interrupted where it ran, as by Ctrl-C."})
	}
	if remarks == nil {
		return stated("Nobody.")
	}
	return remarks
}

// interventionWords gives `step 4 approved by ana on laptop: "the backup is verified"`.
func interventionWords(i journal.Intervention) string {
	return joined(" ", prefixed("step ", i.Step), interventionVerb(i.Kind), "by", userWords(i.User, i.Host)) + because(i.Reason)
}

func interventionVerb(kind journal.InterventionKind) string {
	switch kind {
	case journal.Approve:
		return "approved"
	case journal.Decline:
		return "declined"
	case journal.Stop:
		return "stopped"
	case journal.Suspend:
		return "suspended"
	}
	return string(kind)
}

func interventionTone(kind journal.InterventionKind) tone {
	if kind == journal.Approve {
		return good
	}
	return caution
}

func takeoverWords(a journal.Actor) string {
	switch {
	case a.Command() == journal.RollbackCommand:
		return "rollback begun"
	case a.Command() == journal.AbandonCommand:
		return "abandoned"
	case a.InJob:
		return "resumed in a Job"
	}
	return "resumed"
}
