package txn

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/step"
)

var errUnasked = fmt.Errorf("what the person will answer is %w", cluster.ErrUnknowable)

// Ask implements step.Runner. A step that is taken up again keeps its question, so that a yes
// which was given while no process was listening counts.
func (r stepRunner) Ask(ctx context.Context, message string) (step.Consent, error) {
	t := r.txn
	t.Needs.Answers = true
	if t.settings.Ask == nil {
		return step.Consent{User: effect.NotKnownYet, Reason: effect.NotKnownYet}, errUnasked
	}
	if r.entry.Question == nil {
		question := &journal.Question{Step: r.entry.Key, Message: message, Token: rand.Text()}
		t.Record(journal.Record{Type: journal.Asked, StepKey: question.Step, Question: question})
	}
	question := *r.entry.Question
	question.Message = t.run.Secrets.Mask(question.Message)
	waiting := "waiting for an approval: " + question.Message
	if err := r.loop.Waiting(waiting); err != nil {
		return step.Consent{}, err
	}
	answer, err := t.settings.Ask(ctx, question)
	if err != nil && ctx.Err() != nil {
		return step.Consent{}, &waitError{err, []string{waiting}}
	}
	if err != nil {
		return step.Consent{}, err
	}
	answer.Step = question.Step
	t.Record(journal.Record{Type: journal.Intervened, StepKey: question.Step, Intervention: &answer})
	if answer.Kind != journal.Approve {
		return step.Consent{}, errors.New("it was declined " + answer.By())
	}
	return step.Consent{User: answer.User, Reason: answer.Reason}, nil
}
