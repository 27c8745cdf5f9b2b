package journal

import (
	"cmp"
	"fmt"
	"time"
)

// A Question is what an approval step asks.
type Question struct {
	Step    string `json:"step"`
	Message string `json:"message"`
	// Token is what a yes must name, so that it counts for no other question.
	Token string `json:"token"`
}

// An InterventionKind is what a person asks of a run that another process carries out.
type InterventionKind string

// The kinds of intervention.
const (
	Stop    InterventionKind = "stop"
	Suspend InterventionKind = "suspend"
	Approve InterventionKind = "approve"
	Decline InterventionKind = "decline" // the answer on the terminal was no
)

// An Intervention is a person's word to a run.
type Intervention struct {
	Kind InterventionKind `json:"kind"`
	// Step is the approval step that is answered.
	Step string `json:"step,omitempty"`
	// User and Groups are who the API server takes the person for.
	User   string    `json:"user,omitempty"`
	Groups []string  `json:"groups,omitempty"`
	Host   string    `json:"host,omitempty"`
	Reason string    `json:"reason,omitempty"`
	Time   time.Time `json:"time"`
}

// By says who it was, and why.
func (i Intervention) By() string {
	by := "by " + cmp.Or(i.User, "an unknown user")
	if i.Reason != "" {
		by += ": " + i.Reason
	}
	return by
}

// A Signer is the holder of a key.
type Signer struct {
	// Fingerprint is the SHA-256 of the public key in DER.
	Fingerprint string `json:"fingerprint"`
	// Name is what the file of approvers calls the key.
	Name string `json:"name,omitempty"`
}

func (s Signer) String() string {
	const short = len("sha256:") + 16
	if s.Name == "" {
		return fmt.Sprintf("key %.*s", short, s.Fingerprint)
	}
	return fmt.Sprintf("%s (key %.*s)", s.Name, short, s.Fingerprint)
}

// A Signoff is one approval of a saved plan. Its record follows the plan's end, and is signed by its Key.
type Signoff struct {
	Signer
	// Key is the Ed25519 public key, in base64.
	Key string `json:"key"`
	// Plan is the digest of the plan's lines, their signatures included.
	Plan string `json:"plan"`
	// Login is the account on the approver's machine. Only the key vouches for it.
	Login  string    `json:"login,omitempty"`
	Reason string    `json:"reason,omitempty"`
	Time   time.Time `json:"time"`
	// ByAuthor is set if the key is the one that signed the plan.
	ByAuthor bool `json:"byAuthor,omitempty"`
	// Counted is set by a run that has checked the key against its approvers.
	Counted bool `json:"counted,omitempty"`
}

// A Review is the saved plan that a run was held to, and who approved it.
type Review struct {
	// PlanID, PlannedAt and PlannedBy are the id, the time and the user of its rehearsal.
	PlanID    string    `json:"planId"`
	PlannedAt time.Time `json:"plannedAt"`
	PlannedBy string    `json:"plannedBy,omitempty"`
	// Digest is that of the plan's lines.
	Digest string `json:"digest"`
	// Author and Required are set if the run demanded approvals.
	Author   *Signer   `json:"author,omitempty"`
	Required int       `json:"required,omitempty"`
	Signoffs []Signoff `json:"approvals,omitempty"`
	// Plan, Steps, Changes and Actions are the rehearsal as it was shown to the approvers.
	Plan    *Plan    `json:"plan,omitempty"`
	Steps   []Step   `json:"steps,omitempty"`
	Changes []Change `json:"changes,omitempty"`
	Actions []Action `json:"actions,omitempty"`
}
