// Package journal owns the record of a run, which is its undo log, its resume
// state and its audit trail in one: the records, their hash chain, what is kept
// secret, storage in the cluster, and verification. It decides nothing.
package journal

import (
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/workload"
)

// Version is the format version of the records that this release writes.
const Version = 1

// A Type says what a record is about, and so which of its fields are set.
type Type string

// The types of record.
const (
	Started   Type = "start"     // Start, Actor
	TookOver  Type = "takeover"  // Actor: another process goes on with the run
	Rehearsed Type = "plan"      // Plan
	StepBegan Type = "step"      // Step
	StepEnded Type = "step-end"  // Step, with its status
	Surveyed  Type = "baseline"  // Baselines of the workloads that a step affects
	Intended  Type = "intent"    // Changes that are about to be written
	Wrote     Type = "result"    // Changes as stored; one without fields was not made
	Noted     Type = "restore"   // Changes that an operator makes on the run's behalf
	Evicting  Type = "evicting"  // Evictions that are about to be asked for
	Evicted   Type = "evicted"   // Evictions that happened
	Checked   Type = "assertion" // Assertion
	Found     Type = "finding"   // Findings of the run itself, rather than of its rehearsal
	Remarked  Type = "warning"   // Reason: something that the user should know
	Reversed  Type = "rollback"  // Reason: all that follows undoes the run
	Ended     Type = "end"       // End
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
	Assertion *Assertion `json:"assertion,omitempty"`
	Findings  []Finding  `json:"findings,omitempty"`
	Reason    string     `json:"reason,omitempty"`
	End       *End       `json:"end,omitempty"`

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

// A Status is how a step ended.
type Status string

// The statuses of a step.
const (
	Running    Status = "running"
	Passed     Status = "passed"    // a check held
	Changed    Status = "changed"   // something was written or evicted
	Unchanged  Status = "unchanged" // all was already as asked
	Skipped    Status = "skipped"
	Warned     Status = "warned" // failed, under onFailure: warn
	Failed     Status = "failed"
	Unverified Status = "unverified" // a rehearsal cannot know
	Undone     Status = "undone"
)

// A Step is one step that was carried out, or undone.
type Step struct {
	Key     string `json:"key"`
	Name    string `json:"name"`
	Kind    string `json:"kind,omitempty"`
	Status  Status `json:"status"`
	Message string `json:"message,omitempty"`
	// Undo is set where this is the undoing of the step with that key.
	Undo      bool      `json:"undo,omitempty"`
	Timeout   string    `json:"timeout,omitempty"`
	StartedAt time.Time `json:"startedAt,omitzero"`
	EndedAt   time.Time `json:"endedAt,omitzero"`
	// Outputs is what later steps see of it. It is always sealed.
	Outputs json.RawMessage `json:"outputs,omitempty"`
}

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
	// Objects are those that Helm creates, changes or deletes in an upgrade.
	Objects []Rendered `json:"objects,omitempty"`
	// Undo is set on the writes of a rollback.
	Undo bool `json:"undo,omitempty"`
}

// A Rendered object is one that Helm writes. Its values are not kept, as any may be secret.
type Rendered struct {
	Op     Op          `json:"op"`
	Object cluster.Ref `json:"object"`
	// Paths are those of the fields that an update changes.
	Paths []string `json:"paths,omitempty"`
	// Foreign are the fields that others had set in an object that is deleted.
	Foreign []string `json:"foreign,omitempty"`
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
}

// A Leftover is a change that remains and should not.
type Leftover struct {
	Object cluster.Ref `json:"object"`
	// Field has the value from before the run, and the last one that was seen.
	Field  *change.Field `json:"field,omitempty"`
	Reason string        `json:"reason"`
	Remedy string        `json:"remedy"`
}
