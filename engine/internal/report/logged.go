package report

import (
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/charmbracelet/log"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/text"
)

// NewLogged returns the Progress for a pipe or a Job's log: a line when a step
// begins, writes, evicts, runs something and ends, and one now and then while it waits.
func NewLogged(logger *log.Logger) Progress { return &logged{logger: logger} }

// waitLineEvery is the least time between two lines about the same wait.
const waitLineEvery = 10 * time.Second

type logged struct {
	mu     sync.Mutex
	logger *log.Logger
	// quietUntil is when a wait is next worth a line.
	quietUntil time.Time
	// heldBack logs the latest update once the quiet is over, since a wait that is
	// stuck sends no other.
	heldBack *time.Timer
}

func (l *logged) Record(record journal.Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch record.Type {
	case journal.Started:
		l.log(log.InfoLevel, "run started", "run", record.RunID, "runbook", record.Start.Runbook, "ticket", record.Start.Ticket)
	case journal.TookOver:
		l.log(log.InfoLevel, "run taken over", "run", record.RunID, "action", record.Actor.Action)
	case journal.Rehearsed:
		l.announce(foldedPoints(plannedPoints(record.Plan), documentLimits()))
	case journal.Acting, journal.Acted:
		l.action(record)
	case journal.Reached:
		l.log(log.InfoLevel, "checkpoint reached", "step", record.StepKey, "name", record.Name)
	case journal.Asked:
		l.log(log.WarnLevel, "approval needed", "step", record.Question.Step, "question", record.Question.Message)
	case journal.Intervened:
		i := record.Intervention
		l.log(interventionTone(i.Kind).level(), interventionVerb(i.Kind), "step", i.Step, "user", i.User, "host", i.Host, "reason", i.Reason)
	case journal.Resumed:
		l.log(log.InfoLevel, "going on", "from", record.StepKey)
	case journal.StepBegan:
		l.quietUntil = time.Now().Add(time.Second)
		l.log(log.InfoLevel, "step started", "step", record.Step.Key, "name", stepName(*record.Step))
	case journal.StepEnded:
		l.dropHeldBack()
		s := record.Step
		_, t := statusLook(s.Status)
		l.log(t.level(), "step "+string(s.Status), "step", s.Key, "name", stepName(*s), "took", took(s.StartedAt, s.EndedAt), "detail", s.Message)
	case journal.Wrote:
		l.wrote(record)
	case journal.Evicted:
		var pods []string
		for _, e := range record.Evictions {
			pods = append(pods, e.Namespace+"/"+e.Pod)
		}
		l.log(log.InfoLevel, "evicted", "step", record.StepKey, "pods", text.Fold(pods, ", "))
	case journal.Reversed:
		l.log(log.WarnLevel, "rolling back", "reason", record.Reason)
	case journal.Ended:
		t := caution
		switch record.End.Outcome {
		case journal.Succeeded:
			t = good
		case journal.RolledBack, journal.Refused, journal.NeedsAttention:
			t = bad
		}
		l.log(t.level(), "run ended", "run", record.RunID, "outcome", string(record.End.Outcome), "reason", record.End.Reason)
	}
}

func (l *logged) announce(points list[point]) {
	for _, p := range points.Items {
		l.log(log.WarnLevel, "point of no return", "step", p.Step, "name", p.Name, "detail", joined("; ", p.Why, p.Effect()))
	}
	if points.More != "" {
		l.log(log.WarnLevel, "point of no return", "detail", points.More)
	}
}

// action logs an attempt's start and its end, but not the stages of a Job in between.
func (l *logged) action(record journal.Record) {
	a, v := record.Action, viewAction(*record.Action)
	pairs := []string{"step", a.Step, "kind", a.Kind, "what", a.What, "object", objectName(a.Object), "readOnly", strconv.FormatBool(a.ReadOnly)}
	switch {
	case record.Type == journal.Acting && a.State == journal.ActionBegun:
		l.log(log.InfoLevel, "action started", pairs...)
	case record.Type == journal.Acted && (a.State == journal.ActionSucceeded || a.State == journal.ActionFailed || a.Message != ""):
		l.log(v.Tone.level(), "action "+v.Result, append(pairs, "detail", v.Detail)...)
	}
}

func (l *logged) wrote(record journal.Record) {
	groups := groupChanges(journal.Net(record.Changes))
	shown := folded(groups, screenLimits().items)
	for _, g := range shown.Items {
		var fields []string
		for _, f := range g.change.Fields {
			fields = append(fields, fmt.Sprintf("%s: %s -> %s", f.Path, change.Show(f.Before), change.Show(f.After)))
		}
		l.log(log.InfoLevel, "wrote", "step", g.change.Step, "objects", g.title(), "fields", text.Fold(fields, "; "))
	}
	if rest := groups[len(shown.Items):]; len(rest) > 0 {
		l.log(log.InfoLevel, "wrote", "step", record.StepKey, "objects", moreChanges(rest))
	}
}

func (l *logged) Update(stepKey string, ready, total int, waiting []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.dropHeldBack()
	if ready == total && len(waiting) == 0 {
		return
	}
	say := func() {
		l.quietUntil = time.Now().Add(waitLineEvery)
		l.log(log.InfoLevel, "waiting", "step", stepKey, "ready", fmt.Sprintf("%d/%d", ready, total), "for", text.Fold(waiting, "; "))
	}
	if !time.Now().Before(l.quietUntil) {
		say()
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(time.Until(l.quietUntil), func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.heldBack == timer {
			say()
		}
	})
	l.heldBack = timer
}

func (l *logged) dropHeldBack() {
	if l.heldBack != nil {
		l.heldBack.Stop()
		l.heldBack = nil
	}
}

func (l *logged) Notice(notice string) { l.log(log.InfoLevel, notice) }

func (l *logged) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.dropHeldBack()
}

// log takes keys and values in turn, and leaves out the values that are empty.
func (l *logged) log(level log.Level, message string, pairs ...string) {
	var fields []any
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			fields = append(fields, pairs[i], oneLine(pairs[i+1]))
		}
	}
	l.logger.Log(level, oneLine(message), fields...)
}

func (t tone) level() log.Level {
	switch t {
	case bad:
		return log.ErrorLevel
	case caution:
		return log.WarnLevel
	}
	return log.InfoLevel
}
