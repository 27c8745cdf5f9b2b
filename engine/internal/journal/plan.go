package journal

import (
	"slices"

	"github.com/runbook/runbook/engine/internal/cluster"
)

// A FindingKind is a kind of harm that a rehearsal foresees.
type FindingKind string

// The kinds of finding.
const (
	Pending   FindingKind = "pending"
	Budget    FindingKind = "budget"
	Unmanaged FindingKind = "unmanaged"
	Volumes   FindingKind = "volumes"
	Reboot    FindingKind = "reboot"
	Stranded  FindingKind = "stranded"
	Drift     FindingKind = "drift"
	Data      FindingKind = "data"
	// Unhealthy is found by a run, in a workload that ends less available than it began.
	Unhealthy FindingKind = "unhealthy"
	// Irreversible is found in a step that cannot be undone, and does not say so.
	Irreversible FindingKind = "irreversible"
	// Rollback is found where undoing the run would fail, or take less care than the run.
	Rollback FindingKind = "rollback"
)

// FindingKinds names every kind of finding.
var FindingKinds = []string{"pending", "budget", "unmanaged", "volumes", "reboot", "stranded", "drift", "data", "unhealthy", "irreversible", "rollback"}

// Blocks reports whether the kind stops a run unless it is allowed.
func (k FindingKind) Blocks() bool {
	return !slices.Contains([]FindingKind{Stranded, Drift, Data, Irreversible, Rollback}, k)
}

// A Finding is one harm that a rehearsal foresees.
type Finding struct {
	Kind   FindingKind `json:"kind"`
	Step   string      `json:"step"`
	Object cluster.Ref `json:"object"`
	Cause  string      `json:"cause"`
	Remedy string      `json:"remedy"`
	// Nodes are all the nodes concerned; Cause names only a few.
	Nodes []string `json:"nodes,omitempty"`
	// Blocks is set if the finding refuses the run, and Allowed if it would have.
	Blocks  bool `json:"blocks"`
	Allowed bool `json:"allowed,omitempty"`
}

// A Move is where a workload's pods were, and where they are or can go.
type Move struct {
	Workload cluster.Ref `json:"workload"`
	// From holds the node of each pod before.
	From []string `json:"from"`
	// To holds the node of each pod afterwards, or, if Possible, every node that
	// one of them may be on.
	To       []string `json:"to"`
	Possible bool     `json:"possible,omitempty"`
	// ToSet stands in for a long To, and is a key of the plan's NodeSets.
	ToSet string `json:"toSet,omitempty"`
	// Replaced counts the pods that go, and Pending those left without a node.
	Replaced int `json:"replaced"`
	Pending  int `json:"pending,omitempty"`
}

// A Plan is what a rehearsal learnt.
type Plan struct {
	Findings []Finding           `json:"findings,omitempty"`
	Moves    []Move              `json:"moves,omitempty"`
	NodeSets map[string][]string `json:"nodeSets,omitempty"`
	// Evictions are those predicted.
	Evictions []Eviction `json:"evictions,omitempty"`
	// Assumed says what the rehearsal took for granted.
	Assumed []string `json:"assumed,omitempty"`
	// Unchecked says what it could not check, and why.
	Unchecked []string `json:"unchecked,omitempty"`
	// Warnings are other things to know, such as hooks that will run.
	Warnings []string `json:"warnings,omitempty"`
	// Missing lists the permissions that the run or its rollback would lack.
	Missing []cluster.Access `json:"missingPermissions,omitempty"`
	// Unverified counts the steps whose result cannot be known.
	Unverified int `json:"unverified"`
	// Claim is what the run and its rollback keep other runs out of.
	Claim *Claim `json:"claim,omitempty"`
	// Barriers are the points of no return and the checkpoints, in order.
	Barriers []Barrier `json:"barriers,omitempty"`
	// Rollback is how undoing the whole run would go.
	Rollback *RollbackForecast `json:"rollback,omitempty"`

	// Binding is set if the run may make the Approved changes, take the ApprovedActions, and do no more.
	Binding         bool     `json:"binding,omitempty"`
	Approved        []Change `json:"approved,omitempty"`
	ApprovedActions []Action `json:"approvedActions,omitempty"`
	// SecretDigest binds a saved plan to the secret values that it leaves out.
	SecretDigest string `json:"secretDigest,omitempty"`
}

// A RollbackForecast is the result of rehearsing a run's rollback.
type RollbackForecast struct {
	// Status is Passed, Unverified or Failed.
	Status Status   `json:"status"`
	Notes  []string `json:"notes,omitempty"`
}
