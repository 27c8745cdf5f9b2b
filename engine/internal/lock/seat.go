package lock

import (
	"fmt"
	"time"

	"github.com/runbook/runbook/engine/internal/journal"
)

// A Seat is one process's row in the table.
type Seat struct {
	// ID is the process's own. StateNamespace and Run say which run it works on.
	ID             string `json:"id"`
	StateNamespace string `json:"stateNamespace"`
	Run            string `json:"run"`
	Runbook        string `json:"runbook,omitempty"`
	User           string `json:"user,omitempty"`
	Host           string `json:"host,omitempty"`
	InJob          bool   `json:"inJob,omitempty"`

	State State         `json:"state"`
	Claim journal.Claim `json:"claim,omitzero"`
	// Ticket is its place in the queue.
	Ticket int64 `json:"ticket,omitempty"`
	// Renewed is on the API server's clock, and Beat counts the renewals.
	Renewed time.Time `json:"renewed"`
	Beat    int64     `json:"beat"`
	Doing   Activity  `json:"doing,omitzero"`

	// lapsed is set if its process can no longer write, and alive if that has been seen to renew.
	lapsed, alive bool
	// foreign is set on what stands for a holder that keeps no table.
	foreign bool
}

// A State is how far a process has come with the lock.
type State string

// The states of a seat.
const (
	Idle    State = "idle" // it only shows that the run exists, and holds nobody back
	Queued  State = "queued"
	Holding State = "holding"
	Left    State = "left" // the process has gone, and its run is not settled
	Done    State = "done" // the run has ended, and the seat only says how
)

// An Activity is what a process is doing, for whoever asks for the run's status.
type Activity struct {
	// Summary is a copy of the journal's, for those who may not read Secrets.
	Summary *journal.Summary `json:"summary,omitempty"`
	Step    *journal.Place   `json:"step,omitempty"`
	// For is set if the process waits for something other than the cluster.
	For     Awaited  `json:"for,omitempty"`
	Waiting []string `json:"waiting,omitempty"`
	Ready   int      `json:"ready,omitempty"`
	Total   int      `json:"total,omitempty"`
	// Deadline is when the wait is over, and Cutoff when the window's time for changes is.
	Deadline time.Time `json:"deadline,omitzero"`
	Cutoff   time.Time `json:"cutoff,omitzero"`
	// Alone is set if no other run of its state namespace was open when it began. While its seat is in
	// the table, every open run therefore has one too.
	Alone bool `json:"alone,omitempty"`
	// Deaf is set if the process may not read the requests to stop it.
	Deaf bool `json:"deaf,omitempty"`
}

// Awaited is something that a whole run waits for.
type Awaited string

// What a run can wait for.
const (
	Window   Awaited = "window"
	Turn     Awaited = "lock"
	Approval Awaited = "approval"
)

// Present reports whether the seat's process may still be at work.
func (s Seat) Present() bool { return s.State != Left && s.State != Done && !s.lapsed }

// Deaf reports whether the process would not hear a request to stop.
func (s Seat) Deaf() bool { return s.foreign || s.Doing.Deaf }

func (s Seat) holds() bool { return s.State == Holding && !s.lapsed }

// Dormant reports whether the seat stands for a run that no process looks after.
func (s Seat) Dormant() bool { return s.State == Left || s.State == Holding && s.lapsed }

func (s Seat) sameRun(other Seat) bool {
	return s.Run == other.Run && s.StateNamespace == other.StateNamespace
}

func (s Seat) excludes(other Seat) bool {
	return s.ID != other.ID && (s.sameRun(other) || s.Claim.Overlaps(other.Claim))
}

// A Rival is a process that is in the way.
type Rival struct {
	Seat
	// Alive is set once it has been seen to renew, and Twin if it works on the same run.
	Alive, Twin bool
}

// Error says who it is.
func (r *Rival) Error() string {
	if r.State == Queued {
		return fmt.Sprintf("run %s (%s on %s) is first in the queue for %s", r.Run, r.User, r.Host, r.Claim)
	}
	return fmt.Sprintf("the lock is held by run %s (%s on %s), which claims %s", r.Run, r.User, r.Host, r.Claim)
}
