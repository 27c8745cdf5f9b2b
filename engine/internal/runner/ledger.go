package runner

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/workload"
)

// A ledger is what the journal's records come to. The runner knows nothing of a
// run that is not in it, which is what lets any process take the run over.
type ledger struct {
	start    journal.Record
	allowed  []string
	approved *journal.Plan // nil unless the run is bound to a plan
	// reversed is set once a rollback has begun, and requested if it was asked for.
	reversed, requested bool
	reason              string
	end                 *journal.End

	steps  []*stepEntry
	byKey  map[string]*stepEntry
	trails []*trail
	byName map[cluster.Key]*trail

	// open holds the intents that have no result yet, and evicting the same of pods.
	open     map[cluster.Key]journal.Change
	evicting map[types.UID]journal.Eviction
	// inDoubtUntil is when a write that had no answer can no longer be stored.
	inDoubtUntil time.Time
	// evicted is false for a pod that a taint will delete, but has not yet.
	evicted map[types.UID]bool
}

// A stepEntry is all that one step did.
type stepEntry struct {
	journal.Step
	changes   []journal.Change
	restores  []journal.Change
	baselines []workload.Baseline
	evictions int
	undone    bool
}

func newLedger(records []journal.Record) *ledger {
	l := &ledger{
		byKey: map[string]*stepEntry{}, byName: map[cluster.Key]*trail{}, open: map[cluster.Key]journal.Change{},
		evicting: map[types.UID]journal.Eviction{}, evicted: map[types.UID]bool{},
	}
	for _, record := range records {
		l.apply(record)
	}
	return l
}

func (l *ledger) step(key string) *stepEntry {
	if l.byKey[key] == nil {
		l.byKey[key] = &stepEntry{Step: journal.Step{Key: key}}
		l.steps = append(l.steps, l.byKey[key])
	}
	return l.byKey[key]
}

func (l *ledger) apply(r journal.Record) {
	switch r.Type {
	case journal.Started:
		l.start, l.allowed = r, r.Actor.Allowed
	case journal.TookOver:
		l.end, l.requested = nil, l.requested && l.reversed || r.Actor.Action == "rollback"
		l.allowed = slices.Concat(l.allowed, r.Actor.Allowed)
	case journal.Rehearsed:
		if r.Plan.Binding {
			l.approved = r.Plan
		}
	case journal.StepBegan, journal.StepEnded:
		if r.Step.Undo {
			l.step(r.StepKey).undone = r.Step.Status == journal.Undone
		} else {
			l.step(r.StepKey).Step = *r.Step
		}
	case journal.Surveyed:
		l.step(r.StepKey).baselines = append(l.step(r.StepKey).baselines, r.Baselines...)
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
			entry := l.step(c.Step)
			entry.restores = append(slices.DeleteFunc(entry.restores, func(old journal.Change) bool { return old.Object == c.Object }), c)
		}
	case journal.Evicting:
		for _, e := range r.Evictions {
			l.evicting[e.UID] = e
		}
	case journal.Evicted:
		for _, e := range r.Evictions {
			delete(l.evicting, e.UID)
			l.evicted[e.UID] = l.evicted[e.UID] || !e.Possible
			l.step(e.Step).evictions++
		}
	case journal.Reversed:
		l.reversed, l.reason = true, r.Reason
	case journal.Ended:
		// After a crash the lease has to run out; after an end, the next process can come at once.
		if l.end = r.End; len(l.open) > 0 {
			l.inDoubtUntil = time.Now().Add(inFlight - max(time.Since(r.Time), 0))
		}
	}
}

func (l *ledger) wrote(c journal.Change) {
	key := c.Object.Key()
	intent := l.open[key]
	if delete(l.open, key); len(c.Fields) == 0 {
		return
	}
	if !c.Undo {
		l.step(c.Step).changes = append(l.step(c.Step).changes, c)
	}
	if l.byName[key] == nil {
		l.byName[key] = &trail{}
		l.trails = append(l.trails, l.byName[key])
	}
	l.byName[key].ref, l.byName[key].writes = c.Object, append(l.byName[key].writes, c)
	if c.Op == journal.Update && !c.Undo {
		l.byName[key].noteDropped(intent, c)
	}
}

func (l *ledger) openIntents() []journal.Change {
	return slices.SortedFunc(maps.Values(l.open), func(a, b journal.Change) int { return cmp.Compare(a.Object.String(), b.Object.String()) })
}

// untouched reports whether the run has not changed, nor tried to change, anything.
func (l *ledger) untouched() bool { return len(l.trails)+len(l.open)+len(l.evicted) == 0 }

// baselines returns each workload as it was before the first step that affected it.
func (l *ledger) baselines() []workload.Baseline {
	var first []workload.Baseline
	seen := map[cluster.Key]bool{}
	for _, entry := range l.steps {
		for _, b := range entry.baselines {
			if !seen[b.Workload.Key()] {
				first, seen[b.Workload.Key()] = append(first, b), true
			}
		}
	}
	return first
}

func refsOf[T any](items []T, ref func(T) cluster.Ref) []cluster.Ref {
	refs := make([]cluster.Ref, len(items))
	for i, item := range items {
		refs[i] = ref(item)
	}
	return refs
}

func objectOf(c journal.Change) cluster.Ref      { return c.Object }
func workloadOf(b workload.Baseline) cluster.Ref { return b.Workload }
