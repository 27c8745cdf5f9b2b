package plan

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
	"time"

	"k8s.io/utils/ptr"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/guard"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/text"
)

// Save returns the plan for a later run to be bound to: its journal, as JSON Lines.
func (r *Rehearsal) Save() ([]byte, error) {
	if r.Result.Outcome != journal.Succeeded {
		return nil, errors.New("a plan that is refused cannot be saved")
	}
	return journal.Encode(r.Journal.Lines()), nil
}

// checkBindable fails if the plan has a change or an action that is made of what an action will
// give. The run would be stopped there, half done.
func checkBindable(plan journal.Plan) error {
	forward := func(key string) bool { return !journal.KeyHas(key, journal.UndoPart) }
	changes := slices.DeleteFunc(slices.Clone(plan.Approved), func(c journal.Change) bool { return !forward(c.Step) })
	actions := slices.DeleteFunc(slices.Clone(plan.ApprovedActions), func(a journal.Action) bool { return !forward(a.Step) })
	for _, line := range append(effect.Describe(changes), effect.DescribeActions(actions)...) {
		if step, _, _ := strings.Cut(line, ":"); strings.Contains(line, effect.NotKnownYet) {
			return fmt.Errorf("%s uses the output of an action, which no saved plan can know; run without --plan, or give that value as a parameter", step)
		}
	}
	return nil
}

// A Saved plan is one that somebody has reviewed.
type Saved struct {
	// Start is the first record of its rehearsal.
	Start journal.Record
	plan  journal.Plan
	chain []journal.Line
}

// ReadSaved reads what Save returned.
func ReadSaved(data []byte) (*Saved, error) {
	chains, err := journal.Verify(data, nil)
	if err != nil {
		return nil, fmt.Errorf("the saved plan cannot be used: %w; make it again with `runbook plan --out`", err)
	}
	l := ledger.Fold(journal.Records(chains[0]))
	succeeded := l.End != nil && l.End.Outcome == journal.Succeeded
	if len(chains) > 1 || !l.Start.Start.Rehearsal || l.Approved == nil || !succeeded {
		return nil, errors.New("the file is not a plan that would succeed; make one with `runbook plan --out`")
	}
	return &Saved{Start: l.Start, plan: *l.Approved, chain: chains[0]}, nil
}

// Result returns the rehearsal as it was saved, with its approvals.
func (saved *Saved) Result() *journal.Result { return journal.ResultOf(saved.chain) }

// Claim returns what the run was to claim. A plan of an earlier release does not say.
func (saved *Saved) Claim() journal.Claim { return ptr.Deref(saved.plan.Claim, journal.WholeCluster()) }

// An Opening returns the journal that a rehearsal under that id and time begins with.
type Opening func(id string, at time.Time) *journal.Journal

// Repeat rehearses the run as the saved plan did, under its id and time, and fails
// unless that comes to the same changes. What it returns is for the run that begins as own.
func (s Stage) Repeat(ctx context.Context, saved *Saved, inv *spec.Invocation, open Opening, own journal.Record) (*Rehearsal, error) {
	again := open(saved.Start.RunID, saved.Start.Time)
	if err := saved.checkInput(again.Lines()[0].Record); err != nil {
		return nil, err
	}
	if err := checkBindable(saved.plan); err != nil {
		return nil, err
	}
	s.terms.Binding = true
	s.terms.salt, _, _ = strings.Cut(saved.plan.SecretDigest, ":")
	r := s.Forward(ctx, again, inv)
	if r.Result.Outcome != journal.Succeeded {
		return r, nil
	}
	if err := saved.checkChanges(r); err != nil {
		return nil, err
	}
	if s.terms.Approved {
		if err := saved.checkShown(r.Result); err != nil {
			return nil, err
		}
	}
	if r.usesRun {
		return s.Forward(ctx, open(own.RunID, own.Time), inv), nil
	}
	r.Result.RunID = own.RunID
	return r, nil
}

func (saved *Saved) checkInput(start journal.Record) error {
	then, now := saved.Start.Start, start.Start
	sameCluster := then.Cluster.ID == now.Cluster.ID
	if then.Cluster.ID == "" || now.Cluster.ID == "" {
		// A plan from files that do not say which cluster they are of is bound by its changes alone.
		// So is one in a Job, which knows its cluster by another address. The job command has compared that.
		sameCluster = then.Cluster.Server == now.Cluster.Server || then.Cluster == journal.Cluster{} || start.Actor.InJob
	}
	if !sameCluster {
		return fmt.Errorf("the saved plan is for another cluster (%s, id %s), not for this one (%s, id %s); check the context",
			then.Cluster.Server, then.Cluster.ID, now.Cluster.Server, now.Cluster.ID)
	}
	if difference := then.Difference(now); difference != "" {
		return fmt.Errorf("the saved plan was made with other input: %s; give the same, or plan again", difference)
	}
	return nil
}

// checkChanges compares what both plans show, and then the digests of what they hide.
func (saved *Saved) checkChanges(r *Rehearsal) error {
	if saved.showsAll(r.Plan) {
		return nil
	}
	shown := ledger.Fold(journal.Records(r.Journal.Lines())).Approved
	was, is := guard.Approve(saved.plan), guard.Approve(*shown)
	var drift []string
	if extra := is.Beyond(was); len(extra) > 0 {
		drift = append(drift, "Not in the plan:\n  "+text.Fold(extra, "\n  "))
	}
	if dropped := was.Beyond(is); len(dropped) > 0 {
		drift = append(drift, "In the plan, but no longer so:\n  "+text.Fold(dropped, "\n  "))
	}
	if drift != nil && len(r.Plan.Missing) > 0 {
		return fmt.Errorf("the saved plan is stale, or cannot be checked without the right to %s.\n%s", r.Plan.Missing[0], strings.Join(drift, "\n"))
	}
	if drift != nil {
		return fmt.Errorf("the saved plan is stale: the cluster has changed, and so would the run. Plan again, and have that reviewed.\n%s", strings.Join(drift, "\n"))
	}
	if r.Plan.SecretDigest != saved.plan.SecretDigest {
		return errors.New("a secret value is not the one that the saved plan was made with; give the same, or plan again")
	}
	return nil
}

// showsAll reports whether the plan hides nothing, and has just these changes. An earlier
// release may have shown a value that is now masked.
func (saved *Saved) showsAll(now journal.Plan) bool {
	was, is := guard.Approve(saved.plan), guard.Approve(now)
	return saved.plan.SecretDigest == "" && len(is.Beyond(was))+len(was.Beyond(is)) == 0
}

// intentsOf returns the intents among the records, without what ties them to one day.
func intentsOf(records []journal.Record) (intents []journal.Change) {
	for _, record := range records {
		if record.Type != journal.Intended {
			continue
		}
		for _, c := range record.Changes {
			c.ResourceVersion, c.Object.UID = "", ""
			intents = append(intents, c)
		}
	}
	return intents
}

// actionsOf returns, in the same way, what the records would run.
func actionsOf(records []journal.Record) (actions []journal.Action) {
	for _, record := range records {
		if a := record.Action; record.Type == journal.Acted && a.State == journal.ActionPlanned {
			actions = append(actions, journal.Action{Step: a.Step, Kind: a.Kind, What: a.What, Spec: a.Spec, ReadOnly: a.ReadOnly, State: a.State})
		}
	}
	return actions
}

// secretDigest lets a saved plan bind the secret values that it must not show.
// It is slow on purpose, since the plan is passed around. Its form is "salt:sum".
func secretDigest(secrets *journal.Secrets, salt string, params map[string]any, plan journal.Plan) string {
	if !secrets.Any() {
		return ""
	}
	values := []any{params}
	for _, a := range plan.ApprovedActions {
		if secrets.Holds(a.Spec) {
			values = append(values, a.Spec)
		}
	}
	for _, c := range plan.Approved {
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
