package runner

import (
	"cmp"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/notify"
)

// tell posts a sentence about the run. Its format's verbs are for users' texts.
func (p *process) tell(event notify.Event, outcome journal.Outcome, format string, texts ...string) {
	texts = append([]string{p.id, p.runbook}, texts...)
	for i, each := range texts {
		texts[i] = p.secrets.Mask(each)
	}
	p.notifier.Send(notify.Message{Event: event, RunID: p.id, Outcome: outcome, Text: notify.Compose("Run %s of %s "+format, texts...)})
}

func (p *process) tellStart(start journal.Record) {
	format, texts := "was started by %s on %s.", []string{p.actor.User, p.identity.Server}
	if !start.Time.Equal(p.started) {
		format = "was resumed by %s on %s."
	}
	if ticket := start.Start.Ticket; ticket != "" {
		format, texts = format+" Its ticket is %s.", append(texts, ticket)
	}
	p.tell(notify.Start, "", format+" To follow it: %s", append(texts, p.command("status")+" --follow")...)
}

func (p *process) tellQuestion(question journal.Question) {
	p.tell(notify.Approval, "", "waits for an approval: %s To give it: %s", question.Message, p.approveCommand(question))
}

var endings = map[journal.Outcome]string{
	journal.Succeeded:      "has succeeded.",
	journal.RolledBack:     "has been rolled back.",
	journal.Refused:        "was refused, so this attempt has changed nothing.",
	journal.NeedsAttention: "needs attention: changes remain that should not.",
	journal.Suspended:      "is suspended.",
	journal.Abandoned:      "was abandoned.",
}

func (p *process) tellEnd(outcome journal.Outcome, reason string) {
	event := notify.End
	if outcome == journal.Refused {
		event = notify.Refusal
	}
	if reason == "" {
		p.tell(event, outcome, endings[outcome])
		return
	}
	p.tell(event, outcome, endings[outcome]+" The reason: %s", reason)
}

// undelivered puts the failure of a notification in the log now, and in the journal later.
func (p *process) undelivered(failure error) {
	p.notice(failure.Error())
	p.inbox.add(journal.Record{Type: journal.Remarked, Reason: failure.Error()})
}

// TellRefusal notifies the receivers of a run that was refused before it could be given to Run.
func TellRefusal(runbook string, reason error, opts Options) {
	if opts.DryRun {
		return
	}
	p := &process{opts: opts.withDefaults(), id: cmp.Or(opts.RunID, newRunID()), runbook: runbook}
	p.notifier = notify.New(opts.Notify, func(failure error) { p.notice(failure.Error()) })
	p.tellEnd(journal.Refused, reason.Error())
	p.notifier.Close()
}
