// Package status says where runs stand, from their journals' summaries and their seats in the
// lock. It is pure.
package status

import (
	"cmp"
	"slices"
	"time"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/lock"
)

// A State is where a run stands.
type State string

// The states.
const (
	Waiting   State = "waiting" // for its window, the lock or an approval
	Running   State = "running"
	Suspended State = "suspended"
	Lost      State = "lost" // its process has died
	Ended     State = "ended"
)

// A Run is the status of one.
type Run struct {
	RunID   string `json:"runId"`
	Runbook string `json:"runbook"`
	State   State  `json:"state"`
	// Outcome and Reason are those of a run that has ended or is suspended.
	Outcome journal.Outcome `json:"outcome,omitempty"`
	Reason  string          `json:"reason,omitempty"`
	// User and Host are those of its process. Without one, User is who began it.
	User      string         `json:"user,omitempty"`
	Host      string         `json:"host,omitempty"`
	Ticket    string         `json:"ticket,omitempty"`
	StartedAt time.Time      `json:"startedAt,omitzero"`
	UpdatedAt time.Time      `json:"updatedAt,omitzero"`
	Claim     *journal.Claim `json:"claim,omitempty"`

	Step        *journal.Place `json:"step,omitempty"`
	RollingBack bool           `json:"rollingBack,omitempty"`
	// WaitingFor is set in the state Waiting. Waiting says in words what any wait is for.
	WaitingFor lock.Awaited      `json:"waitingFor,omitempty"`
	Waiting    []string          `json:"waiting,omitempty"`
	Question   *journal.Question `json:"question,omitempty"`
	Ready      int               `json:"ready,omitempty"`
	Total      int               `json:"total,omitempty"`
	// Deadline is when that wait is over, and Cutoff when the window's time for changes is.
	// SecondsLeft counts to the earlier of them.
	Deadline    time.Time `json:"deadline,omitzero"`
	Cutoff      time.Time `json:"cutoff,omitzero"`
	SecondsLeft *int64    `json:"secondsLeft,omitempty"`
	// Next holds the commands that take the run on. Whoever prints a status fills it in.
	Next []string `json:"next,omitempty"`

	processes []lock.Seat
	awaitsJob bool
	approved  string
	address   string
}

// Of returns the status of the run with that id, if there is one, or without an id those of
// all runs that have not ended.
func Of(runs []journal.Summary, seats []lock.Seat, id string, now time.Time) []Run {
	runs = slices.Clone(runs)
	add := func(s journal.Summary) {
		if !slices.ContainsFunc(runs, func(r journal.Summary) bool { return r.RunID == s.RunID }) {
			runs = append(runs, s)
		}
	}
	for _, seat := range seats {
		if seat.Present() {
			add(journal.Summary{RunID: seat.Run, Runbook: seat.Runbook})
		}
	}
	for _, seat := range seats {
		if seat.State == lock.Idle || seat.State == lock.Queued { // which may have lapsed
			add(journal.Summary{RunID: seat.Run, Runbook: seat.Runbook, User: seat.User})
		}
	}
	for _, summary := range Summaries(seats) {
		if summary.Outcome == journal.Refused { // which has left no journal
			add(summary)
		}
	}
	all := []Run{}
	for _, summary := range runs {
		r := fromJournal(summary)
		r.attend(processesOf(summary.RunID, seats), now)
		if r.RunID == id || id == "" && r.State != Ended {
			all = append(all, r)
		}
	}
	return all
}

// Summaries returns the latest that the seats have of each run. They can be a second behind the
// journals'. A process writes its seat after those before it, whatever its own clock says.
func Summaries(seats []lock.Seat) (runs []journal.Summary) {
	byRenewal := func(a, b lock.Seat) int { return a.Renewed.Compare(b.Renewed) }
	for _, seat := range slices.SortedStableFunc(slices.Values(seats), byRenewal) {
		summary := seat.Doing.Summary
		if summary == nil {
			continue
		}
		i := slices.IndexFunc(runs, func(r journal.Summary) bool { return r.RunID == summary.RunID })
		if i < 0 {
			runs = append(runs, *summary)
		} else {
			runs[i] = *summary
		}
	}
	return runs
}

// fromJournal returns the status that a run has without a process.
func fromJournal(s journal.Summary) Run {
	r := Run{RunID: s.RunID, Runbook: s.Runbook, User: s.User, Ticket: s.Ticket, StartedAt: s.StartedAt, UpdatedAt: s.UpdatedAt, approved: s.Approved}
	switch s.Outcome {
	case "":
		r.State, r.Reason = Lost, unbegun
	case journal.Unfinished:
		r.State = Lost
	case journal.Suspended:
		r.State, r.Outcome, r.Reason = Suspended, s.Outcome, s.Reason
	default:
		r.State, r.Outcome, r.Reason = Ended, s.Outcome, s.Reason
	}
	if at := s.Standing; at != nil {
		r.Claim, r.Step, r.RollingBack, r.Question = &at.Claim, at.Step, at.Undoing, at.Question
		r.awaitsJob, r.address = at.InJob && !at.Parked, at.Address
	}
	return r
}

// processesOf returns the one that holds the run's lock or, if none does, those that wait.
func processesOf(run string, seats []lock.Seat) []lock.Seat {
	present := slices.DeleteFunc(slices.Clone(seats), func(s lock.Seat) bool { return s.Run != run || !s.Present() })
	if i := slices.IndexFunc(present, func(s lock.Seat) bool { return s.State == lock.Holding }); i >= 0 {
		return present[i : i+1]
	}
	return present
}

// outlasts reports whether the journal's end stands, although that process is there. One that
// holds the lock of a suspended run is taking it up, unless it is the one that has suspended it.
func (r *Run) outlasts(process lock.Seat) bool {
	if process.State != lock.Holding {
		return false
	}
	own := process.Doing.Summary
	return r.State == Ended || r.State == Suspended && own != nil && own.Outcome != journal.Unfinished
}

// attend adds what the run's process says.
func (r *Run) attend(processes []lock.Seat, now time.Time) {
	if len(processes) == 0 || r.outlasts(processes[0]) {
		return
	}
	seat, doing := processes[0], processes[0].Doing
	r.processes, r.Outcome, r.Reason, r.User, r.Host = processes, "", "", seat.User, seat.Host
	switch {
	case seat.State == lock.Queued:
		r.WaitingFor = lock.Turn
	case seat.State == lock.Idle:
		r.WaitingFor = doing.For
	case r.Question != nil:
		r.WaitingFor, r.Waiting = lock.Approval, []string{r.Question.Message}
	}
	r.State, r.awaitsJob = Running, r.awaitsJob || r.StartedAt.IsZero() && seat.InJob
	if r.WaitingFor != "" {
		r.State = Waiting
	}
	if seat.State != lock.Idle {
		r.Claim = &seat.Claim
	}
	if !r.RollingBack {
		r.Cutoff = doing.Cutoff
	}
	if r.WaitingFor != lock.Approval {
		r.Step, r.Waiting, r.Ready, r.Total = cmp.Or(doing.Step, r.Step), doing.Waiting, doing.Ready, doing.Total
	}
	if doing.Step == nil || *doing.Step == *r.Step {
		r.Deadline = doing.Deadline
	}
	r.countDown(now)
}

func (r *Run) countDown(now time.Time) {
	ends := slices.DeleteFunc([]time.Time{r.Deadline, r.Cutoff}, time.Time.IsZero)
	if len(ends) > 0 {
		r.SecondsLeft = new(max(0, int64(slices.MinFunc(ends, time.Time.Compare).Sub(now).Seconds())))
	}
}

// Processes returns those that a request to stop the run is for.
func (r Run) Processes() []lock.Seat { return r.processes }

// Attended reports whether a process is at work on the run, or waits to be.
func (r Run) Attended() bool { return len(r.processes) > 0 }

// Approved reports whether the last question to have had a yes is that one.
func (r Run) Approved(q journal.Question) bool { return r.approved == q.Token }

// AwaitsJob reports whether a Job should start another process for the run.
func (r Run) AwaitsJob() bool { return r.awaitsJob }

// Addresses returns those that a request to stop the run goes to: the run's own, and that of each
// process which has yet to take the run up.
func (r Run) Addresses() (all []string) {
	if r.address != "" {
		all = append(all, r.address)
	}
	for _, process := range r.processes {
		if process.Doing.Summary == nil {
			all = append(all, process.ID)
		}
	}
	return all
}

const unbegun = "the run had not begun, and nothing was changed; give its command again"

// Unbegun returns the status of a run whose process has gone without leaving a journal.
func (r Run) Unbegun() Run {
	return Run{RunID: r.RunID, Runbook: r.Runbook, User: r.User, State: Lost, Reason: unbegun, awaitsJob: r.awaitsJob}
}
