// Package ledger folds a journal's records into the state of a run. It is pure: it
// reads no cluster and no clock. A process knows nothing of a run that is not in the
// ledger, which is what lets any process take the run over.
package ledger

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
)

// A Ledger is what a run's records come to.
type Ledger struct {
	Start journal.Record
	// Allowed holds the kinds of finding that any of the run's processes accepted.
	Allowed []string
	// Plan is the latest rehearsal, and Approved the one that the run is bound to.
	Plan, Approved *journal.Plan
	// Claim is what the run has claimed, and nil if it has no such record.
	Claim *journal.Claim
	// Reversed is set once the whole run is being undone, for that Reason, and
	// Requested if a person asked for that.
	Reversed, Requested bool
	Reason              string
	// StoppedAt is the barrier at which that has ended, until the run goes forward again.
	StoppedAt *journal.Barrier
	// End is nil while a process is at work, or after one has died.
	End *journal.End
	// LeftOpenAt is when a process last ended while a write had no result.
	LeftOpenAt time.Time

	// Progress grows with all that makes a difference to a rollback.
	Progress int

	// Steps and Trails are in the order of their first record.
	Steps  []*Entry
	Trails []*Trail

	byKey    map[string]*Entry
	byScope  map[Scope][]*Entry
	byName   map[cluster.Key]*Trail
	open     map[cluster.Key]journal.Change
	evicting map[types.UID]journal.Eviction
	// evicted is false for a pod that a taint will delete, but has not yet.
	evicted map[types.UID]bool
	// reprieves holds the evictions of those pods.
	reprieves []journal.Eviction
	// surveys counts the records that hold baselines.
	surveys int
	// acted is set once an action is known to have run.
	acted bool
	// lifted holds the groups whose steps are over, so that their measures are not due again.
	lifted      map[string]bool
	checkpoints []journal.Barrier
}

// Fold returns the ledger of the records.
func Fold(records []journal.Record) *Ledger {
	l := &Ledger{
		byKey: map[string]*Entry{}, byScope: map[Scope][]*Entry{}, byName: map[cluster.Key]*Trail{}, open: map[cluster.Key]journal.Change{},
		evicting: map[types.UID]journal.Eviction{}, evicted: map[types.UID]bool{}, lifted: map[string]bool{},
	}
	for _, record := range records {
		l.Apply(record)
	}
	return l
}

// Apply takes in the next record.
func (l *Ledger) Apply(r journal.Record) {
	switch r.Type {
	case journal.Started:
		l.Start, l.Allowed = r, r.Actor.Allowed
	case journal.TookOver:
		l.End = nil
		l.Requested = l.Requested && l.Reversed || r.Actor.Command() == journal.RollbackCommand
		l.Allowed = slices.Concat(l.Allowed, r.Actor.Allowed)
		for _, entry := range l.Steps {
			entry.orphaned = entry.orphaned || entry.Status == journal.Running
		}
	case journal.Rehearsed:
		l.Plan = r.Plan
		if r.Plan.Binding {
			l.Approved = r.Plan
		}
	case journal.StepBegan, journal.StepEnded:
		l.take(*r.Step)
	case journal.Surveyed:
		entry := l.Step(r.StepKey)
		entry.Baselines = append(entry.Baselines, r.Baselines...)
		entry.surveys = append(entry.surveys, survey{l.surveys, r.Baselines})
		l.surveys++
	case journal.Intended:
		for _, c := range r.Changes {
			l.open[c.Object.Key()] = c
		}
	case journal.Wrote:
		for _, c := range r.Changes {
			l.wrote(c)
		}
	case journal.Noted:
		for _, c := range r.Changes {
			l.Step(c.Step).note(c)
		}
	case journal.Evicting:
		for _, e := range r.Evictions {
			l.evicting[e.UID] = e
		}
	case journal.Evicted:
		for _, e := range r.Evictions {
			delete(l.evicting, e.UID)
			l.evicted[e.UID] = l.evicted[e.UID] || !e.Possible
			l.Step(e.Step).evicted(e)
			l.Progress++
			if e.Possible {
				l.reprieves = append(l.reprieves, e)
			}
		}
	case journal.Acting, journal.Acted:
		entry := l.Step(r.StepKey)
		entry.Action, entry.Attempts, entry.orphaned = r.Action, r.Action.Attempt, false
		if r.Type == journal.Acted && r.Action.MayHaveActed() {
			l.acted = true
			l.Progress++
		}
	case journal.Claimed:
		l.Claim = r.Claim
	case journal.Asked:
		l.Step(r.StepKey).Question = r.Question
	case journal.Cared:
		l.Step(r.StepKey).care(*r.Care)
	case journal.Lifting:
		l.lifted[r.StepKey] = true
		l.withdraw(r.StepKey)
	case journal.Lapsed:
		l.withdraw(r.StepKey)
	case journal.Reached:
		l.checkpoints = append(l.checkpoints, journal.Barrier{Step: r.StepKey, Name: r.Name, Kind: journal.Checkpoint})
		l.Progress++
	case journal.Resumed:
		l.resume(r.StepKey)
	case journal.Reversed:
		l.Reversed, l.Reason = true, r.Reason
	case journal.Ended:
		l.End, l.StoppedAt = r.End, r.End.StoppedAt
		if len(l.open) > 0 {
			l.LeftOpenAt = r.Time
		}
	}
}

func (l *Ledger) wrote(c journal.Change) {
	key := c.Object.Key()
	intent := l.open[key]
	delete(l.open, key)
	if len(c.Fields) == 0 {
		return
	}
	if l.byName[key] == nil {
		l.byName[key] = &Trail{}
		l.Trails = append(l.Trails, l.byName[key])
	}
	trail := l.byName[key]
	if !c.Undo {
		entry := l.Step(c.Step)
		entry.Changes = append(entry.Changes, c)
		entry.places = append(entry.places, len(trail.Writes))
	}
	trail.add(intent, c)
	l.Progress++
}

// Step returns a step's entry, which is empty until the step has a record.
func (l *Ledger) Step(key string) *Entry {
	if l.byKey[key] == nil {
		l.byKey[key] = &Entry{Step: journal.Step{Key: key}}
		l.Steps = append(l.Steps, l.byKey[key])
		l.file(l.byKey[key])
	}
	return l.byKey[key]
}

// Known returns a step's entry, or nil if it has no record.
func (l *Ledger) Known(key string) *Entry { return l.byKey[key] }

// Trail returns the writes to the object of that name, or nil if there are none.
func (l *Ledger) Trail(object cluster.Ref) *Trail { return l.byName[object.Key()] }

// Open returns the intents that have no result yet, in a fixed order.
func (l *Ledger) Open() []Deed {
	var open []Deed
	for _, c := range l.open {
		open = append(open, Deed{Change: c})
	}
	for _, e := range l.evicting {
		open = append(open, EvictionDeed(e))
	}
	slices.SortFunc(open, func(a, b Deed) int { return cmp.Compare(a.Object.String(), b.Object.String()) })
	return open
}

// Evicting returns the open intent to remove a pod, if that step has one for that cause.
func (l *Ledger) Evicting(pod types.UID, step string, cause cluster.Cause) (journal.Eviction, bool) {
	open := l.evicting[pod]
	return open, open.Step == step && open.Cause == cause
}

// Announced reports whether an intent is open already, and needs no second record.
func (l *Ledger) Announced(intent Deed) bool {
	if intent.Eviction == nil {
		return false
	}
	_, is := l.Evicting(intent.Object.UID, intent.Step, intent.Eviction.Cause)
	return is
}

// Evicted reports whether the run has removed a pod.
func (l *Ledger) Evicted(pod types.UID) bool { return l.evicted[pod] }

// Doomed reports whether the run has removed a pod, or set a taint that will.
func (l *Ledger) Doomed(pod types.UID) bool {
	_, is := l.evicted[pod]
	return is
}

// Reprieves returns the evictions that taints had yet to make when their steps ended.
func (l *Ledger) Reprieves() []journal.Eviction { return l.reprieves }

// Untouched reports whether the run has not changed, nor tried to change, anything.
func (l *Ledger) Untouched() bool {
	if l.acted || len(l.Trails)+len(l.open)+len(l.evicted) > 0 {
		return false
	}
	return !slices.ContainsFunc(l.Steps, func(e *Entry) bool { return e.Action.MayHaveActed() })
}

// Deleted returns the names of a resource's objects that the run has deleted.
func (l *Ledger) Deleted(resource cluster.Resource) map[string]bool {
	names := map[string]bool{}
	for _, t := range l.Trails {
		if t.Ref.Resource == resource && t.Last().IsDeletion() {
			names[t.Ref.Name] = true
		}
	}
	return names
}
