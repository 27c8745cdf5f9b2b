// Package journal owns the record of a run, which is its undo log, its resume
// state and its audit trail in one: the records, their hash chain, what is kept
// secret, storage in the cluster, and verification. It decides nothing.
package journal

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/workload"
)

// Version is the format version of the records that this release writes. A release that
// knows only version 1 would undo through a point of no return, and so must refuse them.
const Version = 2

// A Type says what a record is about, and so which of its fields are set.
type Type string

// The types of record.
const (
	Started   Type = "start"      // Start, Actor
	TookOver  Type = "takeover"   // Actor: another process goes on with the run
	Rehearsed Type = "plan"       // Plan
	StepBegan Type = "step"       // Step
	StepEnded Type = "step-end"   // Step, with its status
	Surveyed  Type = "baseline"   // Baselines of the workloads that a step affects
	Intended  Type = "intent"     // Changes that are about to be written
	Wrote     Type = "result"     // Changes as stored; one without fields was not made
	Noted     Type = "restore"    // Changes that an operator makes on the run's behalf
	Evicting  Type = "evicting"   // Evictions that are about to be asked for
	Evicted   Type = "evicted"    // Evictions that happened
	Acting    Type = "acting"     // Action that is about to be taken
	Acted     Type = "acted"      // Action, with what became of it
	Cared     Type = "care"       // Care that a step takes, which its undo takes too
	Lifting   Type = "lifting"    // the steps of a group have succeeded, and its measures are undone next
	Lapsed    Type = "lapse"      // somebody has undone a measure of the group, which is taken again if it is needed
	Reached   Type = "checkpoint" // Name of a checkpoint that has succeeded
	Checked   Type = "assertion"  // Assertion
	Found     Type = "finding"    // Findings of the run itself, rather than of its rehearsal
	Remarked  Type = "warning"    // Reason: something that the user should know
	Reversed  Type = "rollback"   // Reason: all that follows undoes the run
	Resumed   Type = "forward"    // the run goes on after the step at which its rollback stopped
	Ended     Type = "end"        // End

	Claimed    Type = "claim"        // Claim: all that the run has claimed so far
	Reviewed   Type = "review"       // Review
	Asked      Type = "question"     // Question
	Intervened Type = "intervention" // Intervention
	SignedOff  Type = "approval"     // Signoff
)

// A Record is one line of the journal.
type Record struct {
	Version int       `json:"version"`
	RunID   string    `json:"runId"`
	Seq     int       `json:"seq"`
	Time    time.Time `json:"time"`
	Type    Type      `json:"type"`
	// StepKey is the step that the record belongs to: "3", or "4.2.1" inside a
	// loop or a used runbook.
	StepKey string `json:"stepKey,omitempty"`

	Start     *Start     `json:"start,omitempty"`
	Actor     *Actor     `json:"actor,omitempty"`
	Plan      *Plan      `json:"plan,omitempty"`
	Step      *Step      `json:"step,omitempty"`
	Baselines []Baseline `json:"baselines,omitempty"`
	Changes   []Change   `json:"changes,omitempty"`
	Evictions []Eviction `json:"evictions,omitempty"`
	Action    *Action    `json:"action,omitempty"`
	Care      *Care      `json:"care,omitempty"`
	Assertion *Assertion `json:"assertion,omitempty"`
	Findings  []Finding  `json:"findings,omitempty"`
	Name      string     `json:"name,omitempty"`
	Reason    string     `json:"reason,omitempty"`
	End       *End       `json:"end,omitempty"`

	Claim        *Claim        `json:"claim,omitempty"`
	Review       *Review       `json:"review,omitempty"`
	Question     *Question     `json:"question,omitempty"`
	Intervention *Intervention `json:"intervention,omitempty"`
	Signoff      *Signoff      `json:"approval,omitempty"`

	// Sealed is the salted digest of the whole record, if this one leaves
	// something out.
	Sealed string `json:"sealed,omitempty"`
	// Prev is the hash of the record before.
	Prev string `json:"prev,omitempty"`
}

// Start is what a run was asked to do: all that is needed to resume it.
type Start struct {
	// Rehearsal is set if nothing in this journal really happened.
	Rehearsal   bool   `json:"rehearsal,omitempty"`
	Runbook     string `json:"runbook"`
	Description string `json:"description,omitempty"`
	// Digest covers Sources.
	Digest string `json:"digest"`
	// Sources holds the text of the runbook, under Root, and of all that it uses.
	Root    string            `json:"root"`
	Sources map[string]string `json:"sources"`
	Params  map[string]any    `json:"params,omitempty"`
	// Namespace is where targets are that name none.
	Namespace string  `json:"namespace"`
	Cluster   Cluster `json:"cluster"`
	Ticket    string  `json:"ticket,omitempty"`

	Window          string `json:"window,omitempty"`
	RollbackReserve string `json:"rollbackReserve,omitempty"`
	Settle          string `json:"settle,omitempty"`
	StepTimeout     string `json:"stepTimeout,omitempty"`
	NoRollback      bool   `json:"noRollback,omitempty"`
}

// Cluster identifies a cluster.
type Cluster struct {
	// ID is the UID of its kube-system namespace.
	ID      string `json:"id,omitempty"`
	Server  string `json:"server,omitempty"`
	Version string `json:"version,omitempty"`
}

// An Actor is one process that worked on a run.
type Actor struct {
	// Action is plan, run, resume, rollback or abandon.
	Action string   `json:"action"`
	User   string   `json:"user,omitempty"`
	Groups []string `json:"groups,omitempty"`
	Host   string   `json:"host,omitempty"`
	Tool   string   `json:"toolVersion"`
	// Allowed holds the kinds of finding that were accepted.
	Allowed          []string `json:"allowed,omitempty"`
	SkippedRehearsal bool     `json:"skippedRehearsal,omitempty"`
	// Repeat is set if the user said that an action may run a second time.
	Repeat bool `json:"repeat,omitempty"`
	Strict bool `json:"strict,omitempty"`
	// Reason is why the user gave the command.
	Reason string `json:"reason,omitempty"`
	// LockNamespace is set if the lock was not in the state namespace.
	LockNamespace string `json:"lockNamespace,omitempty"`
	// InJob is set if the process was a Job's, which starts another if this one dies.
	InJob bool `json:"inJob,omitempty"`
	// Since is the time of the process's first record. Only a Result has it.
	Since time.Time `json:"since,omitzero"`
}

// A Command is what a process was asked to do with a run.
type Command string

// The commands that a journal records.
const (
	PlanCommand     Command = "plan"
	RunCommand      Command = "run"
	ResumeCommand   Command = "resume"
	RollbackCommand Command = "rollback"
	AbandonCommand  Command = "abandon"
)

// Command returns the actor's Action.
func (a Actor) Command() Command { return Command(a.Action) }

// An Op is what a change does to its object.
type Op string

// The operations.
const (
	Update  Op = "update"
	Create  Op = "create"  // the fields are the whole new object
	Delete  Op = "delete"  // the fields are the whole old object
	Upgrade Op = "upgrade" // of a Helm release; the fields are the values that were set
)

// A Change is what one write does to one object.
type Change struct {
	Step   string         `json:"step"`
	Op     Op             `json:"op"`
	Object cluster.Ref    `json:"object"`
	Fields []change.Field `json:"fields,omitempty"`
	// ResourceVersion is, in an intent, the version that the write is made on.
	ResourceVersion string `json:"resourceVersion,omitempty"`
	// Generated is the prefix of a pod's generated name.
	Generated string `json:"generateName,omitempty"`
	// Replaced is set on the deletion of an object that is expected to come back, and
	// Dependents holds the ConfigMaps, Secrets and claims that go with it.
	Replaced   bool          `json:"replaced,omitempty"`
	Dependents []cluster.Ref `json:"dependents,omitempty"`
	Release    *Release      `json:"release,omitempty"`
	// Orphan is set on a deletion that keeps what the object owns.
	Orphan bool `json:"orphan,omitempty"`
	// Consumed is set on an update that an operator takes as an order, and then takes away.
	// Unsure is set on its result if it may instead never have been stored.
	Consumed bool `json:"consumed,omitempty"`
	Unsure   bool `json:"unsure,omitempty"`
	// Steers holds the workloads that follow the object, though it does not own them.
	Steers []cluster.Ref `json:"steers,omitempty"`
	// Inert is set on an update for which the object's operator changes no workload.
	Inert bool `json:"inert,omitempty"`
	// Objects are those that Helm creates, changes or deletes in an upgrade.
	Objects []Rendered `json:"objects,omitempty"`
	// Irreversible says why the change cannot be undone, if it cannot.
	Irreversible string `json:"irreversible,omitempty"`
	// Finished says, on the deletion of a Job or a pod, whether it had run to its end.
	Finished *bool `json:"finished,omitempty"`
	// Managers are those who managed the fields until this write. On an update without
	// fields, they are the ones that an undo gives the object. Their fields are sealed.
	Managers *change.Ownership `json:"managers,omitempty"`
	// HandedBack is set on the result of such an update, if it was stored.
	HandedBack bool `json:"handedBack,omitempty"`
	// Undo is set on a write that takes back one of the same step.
	Undo bool `json:"undo,omitempty"`
}

// HasOperator reports whether some operator may hand the change on to workloads.
func (c Change) HasOperator() bool { return c.Object.IsCustom() || len(c.Steers) > 0 }

// A Rendered object is one that Helm writes. Its values are not kept, as any may be secret.
type Rendered struct {
	Op     Op          `json:"op"`
	Object cluster.Ref `json:"object"`
	// Paths are those of the fields that an update changes.
	Paths []string `json:"paths,omitempty"`
	// Foreign are the fields that others had set in an object that is deleted.
	Foreign []string `json:"foreign,omitempty"`
	// Irreversible says why no Helm rollback undoes this, if none does.
	Irreversible string `json:"irreversible,omitempty"`
}

// Release is the Helm side of an upgrade.
type Release struct {
	From   int    `json:"fromRevision"`
	To     int    `json:"toRevision,omitempty"`
	Chart  string `json:"chart,omitempty"`
	Digest string `json:"chartDigest,omitempty"`
	// Partial is set if the upgrade broke off.
	Partial bool `json:"partial,omitempty"`
}

// An Eviction is the removal of one pod, which cannot be undone.
type Eviction struct {
	Step      string        `json:"step"`
	Namespace string        `json:"namespace"`
	Pod       string        `json:"pod,omitempty"` // empty if a rehearsal cannot name it
	UID       types.UID     `json:"uid,omitempty"`
	Node      string        `json:"node,omitempty"`
	Workload  string        `json:"workload,omitempty"`
	Cause     cluster.Cause `json:"cause"`
	// Possible is set if it may also not happen.
	Possible bool `json:"possible,omitempty"`
	// After is how long the pod tolerates the taint that then deletes it.
	After string `json:"after,omitempty"`
}

// A Baseline is a workload as it was before a step. Its placement is sealed.
type Baseline = workload.Baseline

// An Assertion is one check with what it saw.
type Assertion struct {
	That   string        `json:"that"`
	Passed bool          `json:"passed"`
	Saw    []Observation `json:"saw,omitempty"`
}

// An Observation is one value that a check read.
type Observation struct {
	Of    string `json:"of,omitempty"` // the object that was being checked
	Name  string `json:"name"`
	Value string `json:"value"`
}

// An Outcome is how a run ended.
type Outcome string

// The outcomes.
const (
	Succeeded      Outcome = "succeeded"
	RolledBack     Outcome = "rolled-back"
	Refused        Outcome = "refused"
	NeedsAttention Outcome = "needs-attention"
	Suspended      Outcome = "suspended"
	Abandoned      Outcome = "abandoned"
	// Unfinished is a run without an end: it is going on, or its process died.
	Unfinished Outcome = "unfinished"
)

// End closes one process's work on a run.
type End struct {
	Outcome Outcome `json:"outcome"`
	// Reason says why the outcome is not a plain success.
	Reason    string         `json:"reason,omitempty"`
	Outputs   map[string]any `json:"outputs,omitempty"`
	Moves     []Move         `json:"moves,omitempty"`
	Remaining []Leftover     `json:"remaining,omitempty"`
	// StoppedAt is set if a rollback could not go back as far as the start.
	StoppedAt *Barrier `json:"stoppedAt,omitempty"`
}

// A Barrier is a step that a rollback does not undo, nor any step before it.
type Barrier struct {
	Step string      `json:"step"`
	Name string      `json:"name"`
	Kind BarrierKind `json:"kind"`
}

// A BarrierKind says why a step is a barrier.
type BarrierKind string

// The kinds of barrier.
const (
	Checkpoint BarrierKind = "checkpoint"   // it holds back only a rollback that nobody asked for
	NoReturn   BarrierKind = "irreversible" // the runbook says so
	Loss       BarrierKind = "loss"         // the step has destroyed something; allowing Irreversible lifts it
)

// A Leftover is a change that remains and should not.
type Leftover struct {
	// Object is empty for what an action did outside the cluster's objects. Step is then set.
	Object cluster.Ref `json:"object"`
	Step   string      `json:"step,omitempty"`
	// Field has the value from before the run, and the last one that was seen.
	Field  *change.Field `json:"field,omitempty"`
	Reason string        `json:"reason"`
	Remedy string        `json:"remedy"`
}

func (l Leftover) String() string {
	if l.Object.Name == "" {
		return l.Reason
	}
	return l.Object.String() + ": " + l.Reason
}
