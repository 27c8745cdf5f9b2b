package journal

import (
	"fmt"
	"time"

	"github.com/runbook/runbook/engine/internal/text"
)

// A Summary is a run's row in the history. It is stored beside each part of the journal, so
// that where a run stands is known without reading its records.
type Summary struct {
	RunID     string    `json:"runId"`
	Runbook   string    `json:"runbook"`
	Outcome   Outcome   `json:"outcome"`
	User      string    `json:"user,omitempty"`
	Ticket    string    `json:"ticket,omitempty"`
	StartedAt time.Time `json:"startedAt"`
	UpdatedAt time.Time `json:"updatedAt"`
	Changes   int       `json:"changes"`
	// ActiveSeconds is how long processes worked on the run, without the time
	// between one and the next. It is known once the run has an end.
	ActiveSeconds float64 `json:"activeSeconds,omitzero"`

	// Reason is the start of what the run's end says.
	Reason string `json:"reason,omitempty"`
	// Approved is the token of the last question that had a yes.
	Approved string `json:"approved,omitempty"`
	// Standing is set while the run is Open, unless an earlier release wrote it.
	Standing *Standing `json:"standing,omitempty"`
}

// Standing is where an open run has got to.
type Standing struct {
	Claim Claim `json:"claim"`
	// LockNamespace and InJob are those of its latest Actor.
	LockNamespace string `json:"lockNamespace,omitempty"`
	InJob         bool   `json:"inJob,omitempty"`
	// Step is the one that began last.
	Step    *Place `json:"step,omitempty"`
	Undoing bool   `json:"undoing,omitempty"`
	// Question is what that step has asked, until it has an answer.
	Question *Question `json:"question,omitempty"`
	// Parked is set if a person has suspended the run, so that only a person resumes it.
	Parked bool `json:"parked,omitempty"`
	// Address is what a request to stop the run names. A Job's next process has the same one, and
	// so heeds what its last did not hear. It changes when a person takes the run on.
	Address string `json:"address"`
}

// A Place is a step as a status names it.
type Place struct {
	Key  string `json:"key"`
	Name string `json:"name"`
	Undo bool   `json:"undo,omitempty"`
}

// Place returns the step's.
func (s *Step) Place() *Place { return &Place{Key: s.Key, Name: Brief(s.Name), Undo: s.Undo} }

// Brief shortens a text that is kept in an annotation.
func Brief(message string) string { return text.Shorten(message, 500) }

// Open reports whether the run still has to be finished, undone or abandoned.
func (s Summary) Open() bool { return s.Outcome == Unfinished || s.Outcome == Suspended }

// Claim returns what an open run keeps others out of.
func (s Summary) Claim() Claim {
	if s.Standing == nil {
		return WholeCluster()
	}
	return s.Standing.Claim
}

// Summary returns that of the journal as it is now.
func (j *Journal) Summary() Summary { return summarize(j.lines) }

// Parked reports whether a person has suspended the run, and nobody has taken it on since.
func (s Summary) Parked() bool { return s.Standing != nil && s.Standing.Parked }

func summarize(lines []Line) Summary {
	body := Body(lines)
	first, last := body[0], body[len(body)-1]
	s := Summary{
		RunID: first.RunID, Runbook: first.Start.Runbook, Outcome: Unfinished, User: first.Actor.User,
		Ticket: first.Start.Ticket, StartedAt: first.Time, UpdatedAt: lines[len(lines)-1].Time,
	}
	if last.Type == Ended {
		result := Fold(Records(body))
		s.Outcome, s.Changes, s.ActiveSeconds = result.State(), len(result.Changes), active(body).Seconds()
		s.Reason = Brief(result.Reason)
	}
	if s.Open() {
		s.Standing = standingOf(body)
	}
	s.Approved = lastApproved(body)
	return s
}

func standingOf(lines []Line) *Standing {
	s := &Standing{Claim: WholeCluster()}
	var step *Step
	for i := range lines {
		switch r := &lines[i].Record; r.Type {
		case Started, TookOver:
			if r.Type == Started || r.Actor.Command() != RunCommand || s.Parked {
				s.Address = fmt.Sprintf("%d.%d", lines[0].Time.UnixMilli(), r.Seq)
			}
			s.LockNamespace, s.InJob, s.Parked = r.Actor.LockNamespace, r.Actor.InJob, false
		case Claimed:
			s.Claim = *r.Claim
		case StepBegan:
			step = r.Step
		case StepEnded:
			if s.Question != nil && s.Question.Step == r.StepKey {
				s.Question = nil
			}
		case Reversed, Resumed:
			s.Undoing, s.Question = r.Type == Reversed, nil
		case Asked:
			s.Question = &Question{Step: r.Question.Step, Message: Brief(r.Question.Message), Token: r.Question.Token}
		case Intervened:
			s.Parked = s.Parked || r.Intervention.Kind == Suspend
		}
	}
	if step != nil {
		s.Step = step.Place()
	}
	return s
}

func lastApproved(lines []Line) (approved string) {
	asked := ""
	for i := range lines {
		switch r := &lines[i].Record; {
		case r.Type == Asked:
			asked = r.Question.Token
		case r.Type == Intervened && r.Intervention.Kind == Approve:
			approved = asked
		}
	}
	return approved
}

// active adds up the time from each process's first record to its last.
func active(lines []Line) (total time.Duration) {
	for i, line := range lines[1:] {
		if line.Type != TookOver {
			total += line.Time.Sub(lines[i].Time)
		}
	}
	return total
}
