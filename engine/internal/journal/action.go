package journal

import "github.com/runbook/runbook/engine/internal/cluster"

// An Action is a Job, a command or a request: something that a step runs, and whose effects
// the run cannot see.
type Action struct {
	Step string `json:"step"`
	Kind string `json:"kind"`
	// What says in one line what is run, and where.
	What string `json:"what"`
	// Spec is all that decides what is run. A saved plan binds it.
	Spec map[string]any `json:"spec,omitempty"`
	// Object is the Job, the pod or the Service of this attempt, if there is one.
	Object   cluster.Ref `json:"object,omitzero"`
	ReadOnly bool        `json:"readOnly,omitempty"`
	// Attempt counts from 1, and grows each time that the step runs its action anew.
	Attempt int         `json:"attempt"`
	State   ActionState `json:"state"`
	// Message says how it ended, such as with which exit code.
	Message string `json:"message,omitempty"`
	// Outputs are what it gave. They are always sealed.
	Outputs map[string]any `json:"outputs,omitempty"`
}

// An ActionState is how far an action has come.
type ActionState string

// The states of an action.
const (
	ActionNotBegun ActionState = "not-begun" // nothing of it has run
	// ActionBegun is stored before it starts. If no other state follows, its outcome is unknown.
	ActionBegun     ActionState = "begun"
	ActionSucceeded ActionState = "succeeded"
	ActionFailed    ActionState = "failed"
	ActionPlanned   ActionState = "planned" // a rehearsal came to it
)

// MayHaveActed reports whether there is an action, and it may have changed something.
func (a *Action) MayHaveActed() bool { return a != nil && !a.ReadOnly && a.State != ActionNotBegun }
