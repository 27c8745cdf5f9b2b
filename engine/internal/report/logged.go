package report

import (
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/charmbracelet/log"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/text"
)

// NewLogged returns the Progress for a pipe or a Job's log: a line when a step
// begins, writes, evicts, runs something and ends, and when its wait changes or drags on.
// It gives the reason for a failure once.
func NewLogged(logger *log.Logger) Progress { return &logged{logger: logger, causes: causes{}} }

// NewStructured is NewLogged for a program, which reads each line by itself, and so finds the
// reason in each that has one.
func NewStructured(logger *log.Logger) Progress {
	return &logged{logger: logger, causes: causes{}, repeats: true}
}

const (
	// newsEvery is the least time between two lines about a wait that keeps changing.
	newsEvery = 10 * time.Second
	// pulseEvery is how often a step that has no news says that it is still there.
	pulseEvery = time.Minute
)

type logged struct {
	mu     sync.Mutex
	logger *log.Logger
	causes causes
	// repeats is set if the causes that have been logged are logged again.
	repeats bool
	// stage is that of the action that was logged last.
	stage stage
	// step is the one under way, and began is when it did.
	step  journal.Step
	began time.Time
	// wait is its latest update, and told is the one that was logged last.
	wait, told Wait
	// newsFrom is when news is next worth a line, and pulseAt is when no news is.
	newsFrom, pulseAt time.Time
	timer             *time.Timer
}

// A stage is how far an attempt at an action has come.
type stage struct {
	step    string
	attempt int
	state   journal.ActionState
	message string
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
		l.follow(*record.Step)
		l.log(log.InfoLevel, "step started", "step", record.Step.Key, "name", stepName(*record.Step))
	case journal.StepEnded:
		l.hush()
		l.ended(*record.Step)
	case journal.Wrote:
		l.wrote(record)
	case journal.Evicted:
		var pods []string
		for _, e := range record.Evictions {
			pods = append(pods, e.Namespace+"/"+e.Pod)
		}
		l.log(log.InfoLevel, "evicted", "step", record.StepKey, "pods", text.Fold(pods, ", "))
	case journal.Reversed:
		l.log(log.WarnLevel, "rolling back", "reason", l.reason(record.Reason))
	case journal.Ended:
		l.hush()
		t := caution
		switch record.End.Outcome {
		case journal.Succeeded:
			t = good
		case journal.RolledBack, journal.Refused, journal.NeedsAttention:
			t = bad
		}
		l.log(t.level(), "run ended", "run", record.RunID, "outcome", string(record.End.Outcome), "reason", l.reason(record.End.Reason))
	}
}

// ended logs a step's end. Its action may just have given the same message.
func (l *logged) ended(s journal.Step) {
	if s.Status == journal.Failed {
		l.causes.add(s.Message)
	}
	if !l.repeats && l.stage.step == s.Key && l.stage.message == s.Message {
		s.Message = ""
	}
	_, t := statusLook(s.Status)
	l.log(t.level(), "step "+string(s.Status), "step", s.Key, "name", stepName(s), "took", took(s.StartedAt, s.EndedAt), "detail", s.Message)
}

func (l *logged) reason(reason string) string {
	if l.repeats {
		return reason
	}
	return l.causes.news(reason)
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
	now := stage{a.Step, a.Attempt, a.State, a.Message}
	switch {
	case now == l.stage: // a Job is being stopped or deleted
	case record.Type == journal.Acting && a.State == journal.ActionBegun:
		l.stage = now
		l.log(log.InfoLevel, "action started", pairs...)
	case record.Type == journal.Acting && a.State == journal.ActionSucceeded: // an earlier process's is being deleted
		l.stage = now
	case record.Type == journal.Acted && (a.State == journal.ActionSucceeded || a.State == journal.ActionFailed || a.Message != ""):
		l.stage = now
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
		l.log(log.InfoLevel, "wrote", "step", g.change.Step, "objects", g.title(screenLimits()), "fields", text.Fold(fields, "; "))
	}
	if rest := groups[len(shown.Items):]; len(rest) > 0 {
		l.log(log.InfoLevel, "wrote", "step", record.StepKey, "objects", moreChanges(rest))
	}
}

func (l *logged) follow(step journal.Step) {
	l.step, l.began, l.wait, l.told = step, time.Now(), Wait{}, Wait{}
	l.newsFrom, l.pulseAt = l.began.Add(time.Second), l.began.Add(pulseEvery)
	l.schedule()
}

func (l *logged) Update(wait Wait) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if wait.StepKey != l.step.Key { // its beginning was shown elsewhere, before a question
		l.follow(journal.Step{Key: wait.StepKey})
	}
	wait.Waiting = slices.Clone(wait.Waiting)
	l.wait = wait
	l.schedule()
}

// schedule has the next line about the step logged when it is due, since a wait that is stuck sends no update.
func (l *logged) schedule() {
	l.hush()
	due := l.pulseAt
	same := l.wait.Ready == l.told.Ready && l.wait.Total == l.told.Total && slices.Equal(l.wait.Waiting, l.told.Waiting)
	if !same && !l.wait.isOver() {
		due = l.newsFrom
	}
	if !time.Now().Before(due) {
		l.speak()
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(time.Until(due), func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.timer == timer {
			l.speak()
		}
	})
	l.timer = timer
}

func (l *logged) speak() {
	if w, age := l.wait, elapsed(time.Since(l.began)); w.isOver() {
		l.log(log.InfoLevel, "still running", "step", l.step.Key, "name", stepName(l.step), "elapsed", age)
	} else {
		ready := fmt.Sprintf("%d/%d", w.Ready, w.Total)
		l.log(log.InfoLevel, "waiting", "step", w.StepKey, "ready", ready, "for", text.Fold(w.Waiting, "; "), "elapsed", age, "left", w.left())
	}
	l.told, l.newsFrom, l.pulseAt = l.wait, time.Now().Add(newsEvery), time.Now().Add(pulseEvery)
	l.schedule()
}

func (l *logged) hush() {
	if l.timer != nil {
		l.timer.Stop()
		l.timer = nil
	}
}

func (l *logged) Notice(notice string) { l.log(log.InfoLevel, notice) }

func (l *logged) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hush()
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
