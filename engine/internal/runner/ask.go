package runner

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/request"
)

// ask waits for the first answer to a question, be that a request or the person at hand.
func (p *process) ask(ctx context.Context, question journal.Question) (journal.Intervention, error) {
	p.notice(fmt.Sprintf("step %s asks: %s\n`%s` says yes", question.Step, question.Message, p.approveCommand(question)))
	p.tellQuestion(question)
	ctx, cancel := context.WithCancel(ctx)
	var asking sync.WaitGroup
	defer asking.Wait()
	defer cancel()

	type reply struct {
		journal.Intervention
		err error
	}
	ways := []func() (journal.Intervention, error){
		func() (journal.Intervention, error) {
			return request.Await(ctx, p.site, p.requests(), func(r request.Request) bool { return r.Kind == journal.Approve && r.To == question.Token })
		},
		func() (journal.Intervention, error) { return p.askAtHand(ctx, question) },
	}
	replies := make(chan reply, len(ways))
	for _, way := range ways {
		asking.Go(func() {
			answer, err := way()
			replies <- reply{answer, err}
		})
	}
	var failures []error
	for range ways {
		r := <-replies
		if r.err == nil {
			return r.Intervention, nil
		}
		failures = append(failures, r.err)
	}
	return journal.Intervention{}, fmt.Errorf("no answer can be had: %w", errors.Join(failures...))
}

func (p *process) askAtHand(ctx context.Context, question journal.Question) (journal.Intervention, error) {
	if p.opts.Answer == nil {
		return journal.Intervention{}, errors.New("there is no terminal to ask on")
	}
	yes, err := p.opts.Answer(ctx, question)
	answer := p.intervention(journal.Decline)
	if yes {
		answer.Kind = journal.Approve
	}
	answer.Reason = "answered on the terminal"
	return answer, err
}

func (p *process) intervention(kind journal.InterventionKind) journal.Intervention {
	return journal.Intervention{Kind: kind, User: p.actor.User, Groups: p.actor.Groups, Host: p.actor.Host, Reason: p.opts.Reason, Time: journal.Now()}
}

func (p *process) approveCommand(question journal.Question) string {
	return p.command("approve") + " --step " + question.Step
}

// command spells one that is about this run.
func (p *process) command(name string) string { return p.commandOn(p.id, name) }

func (p *process) commandOn(run, name string) string {
	if p.opts.StateNamespace == DefaultStateNamespace {
		return fmt.Sprintf("runbook %s %s", name, run)
	}
	return fmt.Sprintf("runbook %s %s --state-namespace %s", name, run, p.opts.StateNamespace)
}
