package runner

import (
	"cmp"
	"context"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/text"
)

var errUnapproved = errors.New("the approved plan does not have this change")

// describe returns one line for each field that the changes write. Plans are
// compared by these lines, which have no resourceVersion, UID or generated name.
func describe(changes []journal.Change) (lines []string) {
	for _, c := range changes {
		if c.Generated != "" {
			c.Object.Name = c.Generated + "*"
		}
		about := fmt.Sprintf("step %s: %s %s", c.Step, c.Op, c.Object)
		switch {
		case c.Op == journal.Delete:
			lines = append(lines, about)
			continue
		case c.Release != nil:
			lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s with chart %s %s", about, c.Release.Chart, c.Release.Digest)))
		}
		for _, f := range c.Fields {
			if c.Op == journal.Upgrade && f.Before != nil && !f.Path.InList() {
				f.Before = journal.Masked
			}
			lines = append(lines, fmt.Sprintf("%s: %s: %s -> %s", about, f.Path, show(c.Object, f.Path, f.Before), show(c.Object, f.Path, f.After)))
		}
	}
	return lines
}

// approve is the guard that holds a run to its plan, at every write: the cluster
// can change after the plan was compared. A rollback is never held back.
func (s *session) approve(intents []journal.Change) error {
	if s.approved == nil || s.reversed {
		return nil
	}
	if s.approval == nil {
		s.approval = setOf(describe(s.approved.Approved))
	}
	if extra := lacking(describe(intents), s.approval); extra != nil {
		return fmt.Errorf("%w: %s", errUnapproved, text.Fold(extra, "\n"))
	}
	return nil
}

func setOf(lines []string) map[string]bool {
	set := make(map[string]bool, len(lines))
	for _, line := range lines {
		set[line] = true
	}
	return set
}

func lacking(lines []string, set map[string]bool) (absent []string) {
	for _, line := range lines {
		if !set[line] {
			absent = append(absent, line)
		}
	}
	return slices.Compact(absent)
}

// secretDigest lets a saved plan bind the secret values that it must not show.
// It is slow on purpose, since the plan is passed around. Its form is "salt:sum".
func secretDigest(secrets *journal.Secrets, salt string, params map[string]any, changes []journal.Change) string {
	if !secrets.Any() {
		return ""
	}
	values := []any{params}
	for _, c := range changes {
		for _, f := range c.Fields {
			if secrets.Holds(f.After) {
				values = append(values, f.After)
			}
		}
	}
	salt = cmp.Or(salt, rand.Text())
	sum, err := pbkdf2.Key(sha256.New, change.Show(values), []byte(salt), 600_000, sha256.Size)
	if err != nil {
		panic(err) // the lengths are valid
	}
	return fmt.Sprintf("%s:%x", salt, sum)
}

// A savedPlan is a plan that somebody has reviewed.
type savedPlan struct {
	start journal.Record
	plan  journal.Plan
}

func readSavedPlan(data []byte) (*savedPlan, error) {
	chains, err := journal.Verify(data, nil)
	if err != nil {
		return nil, fmt.Errorf("the saved plan cannot be used: %w; make it again with `runbook plan --out`", err)
	}
	records := journal.Records(chains[0])
	l := newLedger(records)
	if len(chains) > 1 || !l.start.Start.Rehearsal || l.approved == nil || l.end.Outcome != journal.Succeeded {
		return nil, errors.New("the file is not a plan that would succeed; make one with `runbook plan --out`")
	}
	return &savedPlan{start: l.start, plan: *l.approved}, nil
}

// holdTo rehearses the run as the saved plan did, under its id and time, and
// refuses unless it comes to the same changes.
func (p *process) holdTo(ctx context.Context, saved *savedPlan) (*Rehearsal, error) {
	salt, _, _ := strings.Cut(saved.plan.SecretDigest, ":")
	now := p.fresh(saved.start.RunID, saved.start.Time)
	if err := saved.sameInput(now.Lines()[0].Start); err != nil {
		return nil, err
	}
	r := p.rehearse(ctx, now, rehearsalOf{forRun: true, binding: true, salt: salt})
	if r.Result.Outcome != journal.Succeeded {
		return r, nil
	}
	lines := now.Lines()
	was, is := describe(saved.plan.Approved), describe(lines[len(lines)-2].Plan.Approved)
	var drift []string
	if extra := lacking(is, setOf(was)); extra != nil {
		drift = append(drift, "Not in the plan:\n  "+text.Fold(extra, "\n  "))
	}
	if dropped := lacking(was, setOf(is)); dropped != nil {
		drift = append(drift, "In the plan, but no longer so:\n  "+text.Fold(dropped, "\n  "))
	}
	switch {
	case drift != nil:
		return nil, fmt.Errorf("the saved plan is stale: the cluster has changed, and so would the run. Plan again, and have that reviewed.\n%s", strings.Join(drift, "\n"))
	case r.plan.SecretDigest != saved.plan.SecretDigest:
		return nil, errors.New("a secret value is not the one that the saved plan was made with; give the same, or plan again")
	case r.usesRun:
		return p.rehearse(ctx, p.fresh(p.id, p.started), rehearsalOf{forRun: true, binding: true}), nil
	}
	r.Result.RunID = p.id
	return r, nil
}

func (saved *savedPlan) sameInput(now *journal.Start) error {
	then := saved.start.Start
	sameCluster := then.Cluster.ID == now.Cluster.ID
	if then.Cluster.ID == "" || now.Cluster.ID == "" {
		// A plan from files that do not say which cluster they are of is bound by its changes alone.
		sameCluster = then.Cluster.Server == now.Cluster.Server || then.Cluster == journal.Cluster{}
	}
	if !sameCluster {
		return fmt.Errorf("the saved plan is for another cluster (%s, id %s), not for this one (%s, id %s); check the context",
			then.Cluster.Server, then.Cluster.ID, now.Cluster.Server, now.Cluster.ID)
	}
	if difference := differentInput(then, now); difference != "" {
		return fmt.Errorf("the saved plan was made with other input: %s; give the same, or plan again", difference)
	}
	return nil
}

// differentInput says how two runs' runbooks or parameters differ, or "".
func differentInput(then, now *journal.Start) string {
	if then.Digest != now.Digest {
		return fmt.Sprintf("the runbook was %s (%.19s) and is %s (%.19s)", then.Runbook, then.Digest, now.Runbook, now.Digest)
	}
	var differences []string
	for _, f := range change.Diff(map[string]any{"params": then.Params}, map[string]any{"params": now.Params}) {
		if len(f.Path) > 1 {
			differences = append(differences, fmt.Sprintf("parameter %s was %s and is %s", f.Path[1:], change.Show(f.Before), change.Show(f.After)))
		}
	}
	return text.Fold(differences, "; ")
}
