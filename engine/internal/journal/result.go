package journal

import (
	"slices"
	"time"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
)

// A Result is a run or a plan at a glance. It holds nothing secret.
type Result struct {
	RunID   string  `json:"runId"`
	Outcome Outcome `json:"outcome"`
	// Reason says why the outcome is not a plain success.
	Reason string `json:"reason,omitempty"`
	// Rehearsal is set if nothing in the result really happened.
	Rehearsal bool `json:"rehearsal"`
	// Undone is set once a rollback has begun, unless the run has gone forward again since.
	Undone bool `json:"undone"`
	// StoppedAt is the checkpoint or the point of no return that held the rollback back.
	StoppedAt *Barrier `json:"stoppedAt,omitempty"`

	Runbook     string         `json:"runbook"`
	Description string         `json:"description,omitempty"`
	Digest      string         `json:"digest,omitempty"`
	Params      map[string]any `json:"params,omitempty"`
	Cluster     Cluster        `json:"cluster"`
	Ticket      string         `json:"ticket,omitempty"`
	Window      string         `json:"window,omitempty"`
	Actors      []Actor        `json:"actors"`
	StartedAt   time.Time      `json:"startedAt"`
	EndedAt     time.Time      `json:"endedAt,omitzero"`

	// Steps are in the order in which they began; those of a rollback come last.
	Steps []Step `json:"steps"`
	// Changes holds the net change of each step to each object.
	Changes []Change `json:"changes"`
	// Reverted holds, in the same way, the writes of a rollback and those that lifted a temporary measure.
	Reverted []Change `json:"reverted,omitempty"`
	// Actions holds each attempt at an action, as it last stood.
	Actions    []Action        `json:"actions,omitempty"`
	Evictions  []Eviction      `json:"evictions"`
	Moves      []Move          `json:"moves"`
	Findings   []Finding       `json:"findings"`
	Assertions []StepAssertion `json:"assertions,omitempty"`
	// Warnings are what the server, or the run itself, warned of.
	Warnings  []string       `json:"warnings,omitempty"`
	Outputs   map[string]any `json:"outputs"`
	Remaining []Leftover     `json:"remaining"`
	// Plan is the latest rehearsal, if there was one.
	Plan *Plan `json:"plan,omitempty"`

	// Claim is the part of the cluster that the run kept others out of.
	Claim *Claim `json:"claim,omitempty"`
	// Review is the saved plan that a run was held to, and Approvals are those of a saved plan.
	Review    *Review   `json:"review,omitempty"`
	Approvals []Signoff `json:"approvals,omitempty"`
	// Interventions are the stops, and the answers to approval steps.
	Interventions []Intervention `json:"interventions,omitempty"`

	// Absence is not on the record. The process that returns the result sets it.
	Absence Absence `json:"-"`
	// Ahead is set in the rehearsal of a run that has begun.
	Ahead *Ahead `json:"-"`
}

// Ahead holds those of a result's steps and changes that have yet to happen.
type Ahead struct {
	Steps             []Step
	Changes, Reverted []Change
}

// An Absence says why a process that was suspended cannot tell how the run stands.
type Absence int

// The reasons for an absence.
const (
	InCharge   Absence = iota // there is none
	NotBegun                  // it was suspended before its first record
	Superseded                // another process has gone on with the run
)

// A StepAssertion is an assertion with the key of its step.
type StepAssertion struct {
	Step string `json:"step"`
	Assertion
}

// Fold sums one run's records up.
func Fold(records []Record) *Result {
	r := fold(records)
	rehearses := func(record Record) bool { return record.Type == TookOver && record.Actor.Command() == PlanCommand }
	if from := slices.IndexFunc(records, rehearses); from >= 0 {
		rest := fold(records[from:])
		r.Ahead = &Ahead{Steps: rest.Steps, Changes: rest.Changes, Reverted: rest.Reverted}
	}
	return r
}

func fold(records []Record) *Result {
	r := &Result{
		Outcome: Unfinished, Actors: []Actor{}, Steps: []Step{}, Evictions: []Eviction{}, Moves: []Move{},
		Findings: []Finding{}, Outputs: map[string]any{}, Remaining: []Leftover{},
	}
	var made, reverted []Change
	for _, record := range records {
		if record.Actor != nil {
			actor := *record.Actor
			actor.Since = record.Time
			r.Actors = append(r.Actors, actor)
			r.Outcome, r.EndedAt, r.StoppedAt = Unfinished, time.Time{}, nil
			r.Rehearsal = r.Rehearsal || record.Actor.Command() == PlanCommand
		}
		switch record.Type {
		case Started:
			r.start(record)
		case Rehearsed:
			r.plan(*record.Plan)
		case StepBegan, StepEnded:
			r.step(*record.Step)
		case Wrote:
			if slices.ContainsFunc(record.Changes, r.takesBack) {
				reverted = append(reverted, record.Changes...)
			} else {
				made = append(made, record.Changes...)
			}
		case Evicted:
			r.Evictions = append(r.Evictions, record.Evictions...)
		case Acting, Acted:
			r.action(*record.Action)
		case Found:
			r.Findings = append(r.Findings, record.Findings...)
		case Checked:
			r.Assertions = append(r.Assertions, StepAssertion{record.StepKey, *record.Assertion})
		case Reversed:
			r.Undone = true
		case Resumed:
			r.Undone = false
		case Claimed:
			r.Claim = record.Claim
		case Reviewed:
			r.Review = record.Review
		case Intervened:
			r.Interventions = append(r.Interventions, *record.Intervention)
		case Ended:
			r.end(record)
		}
	}
	r.Changes, r.Reverted, r.Warnings = Net(made), Net(reverted), Warnings(records)
	if r.Rehearsal && r.Plan != nil {
		r.Moves = append([]Move{}, r.Plan.Moves...)
		r.Evictions = append([]Eviction{}, r.Plan.Evictions...)
	}
	return r
}

// Warnings returns those among the records, each once.
func Warnings(records []Record) (warnings []string) {
	seen := map[string]bool{}
	for _, record := range records {
		if record.Type == Remarked && !seen[record.Reason] {
			seen[record.Reason] = true
			warnings = append(warnings, record.Reason)
		}
	}
	return warnings
}

func (r *Result) start(record Record) {
	s := record.Start
	r.RunID, r.StartedAt, r.Rehearsal = record.RunID, record.Time, r.Rehearsal || s.Rehearsal
	r.Runbook, r.Description, r.Digest, r.Params = s.Runbook, s.Description, s.Digest, s.Params
	r.Cluster, r.Ticket, r.Window = s.Cluster, s.Ticket, s.Window
}

func (r *Result) plan(p Plan) {
	p.Approved, p.ApprovedActions = nil, nil
	r.Plan, r.Findings = &p, append([]Finding{}, p.Findings...)
}

// step replaces the entry of a step that ends, or that is taken up again. The undoing of
// one step may have others inside it.
func (r *Result) step(s Step) {
	s.Outputs = nil
	for i, earlier := range slices.Backward(r.Steps) {
		same := earlier.Key == s.Key && earlier.Undo == s.Undo
		if same && (i == len(r.Steps)-1 || s.Status != Running) {
			r.Steps[i] = s
			return
		}
		if same || !s.Undo || s.Status == Running {
			break
		}
	}
	r.Steps = append(r.Steps, s)
}

// takesBack reports whether a write belongs in Reverted. What a rollback finds to have been
// written before it began does not.
func (r *Result) takesBack(c Change) bool {
	last := len(r.Steps) - 1
	return c.Undo || KeyHas(c.Step, UndoPart) || last >= 0 && r.Steps[last].Rollback && r.Steps[last].Key == c.Step
}

func (r *Result) action(a Action) {
	i := slices.IndexFunc(r.Actions, func(b Action) bool { return b.Step == a.Step && b.Attempt == a.Attempt })
	if i < 0 {
		r.Actions = append(r.Actions, a)
		return
	}
	r.Actions[i] = a
}

func (r *Result) end(record Record) {
	e := record.End
	r.Outcome, r.Reason, r.EndedAt, r.StoppedAt = e.Outcome, e.Reason, record.Time, e.StoppedAt
	r.Remaining, r.Moves = append([]Leftover{}, e.Remaining...), append([]Move{}, e.Moves...)
	r.Outputs = e.Outputs
	if r.Outputs == nil {
		r.Outputs = map[string]any{}
	}
}

// Net joins the updates that one step made to one object, and drops whatever
// comes to nothing.
func Net(changes []Change) []Change {
	type key struct {
		step   string
		object cluster.Key
	}
	net := []Change{}
	latest := map[key]int{}
	for _, c := range changes {
		k := key{c.Step, c.Object.Key()}
		i, seen := latest[k]
		switch {
		case len(c.Fields) == 0:
		case seen && c.Op == Update && net[i].Op == Update && c.Object.UID == net[i].Object.UID:
			net[i].Fields = change.Compose(net[i].Fields, c.Fields)
		case seen && c.Op == Upgrade:
			net[i] = c // another attempt at the same upgrade
		default:
			latest[k] = len(net)
			net = append(net, c)
		}
	}
	return slices.DeleteFunc(net, func(c Change) bool { return len(c.Fields) == 0 })
}

// State is the outcome as a history shows it, where a rollback that was asked
// for and succeeded leaves the run rolled back.
func (r *Result) State() Outcome {
	if r.Outcome == Succeeded && r.Undone {
		return RolledBack
	}
	return r.Outcome
}
