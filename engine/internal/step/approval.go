package step

import (
	"context"
	"strings"

	"github.com/runbook/runbook/engine/internal/eval"
	"github.com/runbook/runbook/engine/internal/spec"
)

// ApprovalKind is the name of the kind that waits for a person.
const ApprovalKind = "approval"

// Approval waits for a person's go-ahead.
type Approval struct {
	Message string `json:"message" required:"true" doc:"The question to put to the person."`
}

// A Consent is a person's yes.
type Consent struct{ User, Reason string }

var approvalOutputs = eval.Names{"user": {Kind: eval.String}, "reason": {Kind: eval.String}}

// Validate implements spec.Validator.
func (a *Approval) Validate() error {
	if strings.TrimSpace(a.Message) == "" {
		return spec.Faultf("message", "the message is empty; say what the person is to decide")
	}
	return nil
}

// Run implements Action.
func (a *Approval) Run(ctx context.Context, r Runner) (Outputs, error) {
	consent, err := r.Ask(ctx, a.Message)
	return Outputs{"user": consent.User, "reason": consent.Reason}, err
}
