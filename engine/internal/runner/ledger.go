package runner

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/change"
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

// A trail is every write to one object, forwards and back, in order.
type trail struct {
	// ref has the UID of the object's latest life.
	ref    cluster.Ref
	writes []journal.Change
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
		l.end, l.requested = nil, l.requested || r.Actor.Action == "rollback"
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
		l.end = r.End
	}
}

func (l *ledger) wrote(c journal.Change) {
	key := c.Object.Key()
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

// net returns what the updates of the object come to.
func (t *trail) net() (fields []change.Field) {
	for _, w := range t.writes {
		if w.Op == journal.Update {
			fields = change.Compose(fields, w.Fields)
		}
	}
	return fields
}

// latest returns, of each field that no later write has touched, its last write.
func (t *trail) latest() (writes []journal.Change) {
	var later []change.Field
	for _, w := range slices.Backward(t.writes) {
		all := w.Fields
		w.Fields = slices.DeleteFunc(slices.Clone(all), func(f change.Field) bool {
			return slices.ContainsFunc(later, func(g change.Field) bool { return f.Path.Under(g.Path) || g.Path.Under(f.Path) })
		})
		if writes, later = append(writes, w), append(later, all...); w.Op == journal.Create || w.Op == journal.Delete {
			break
		}
	}
	return writes
}

// undid reports whether a rollback has written that step's field; with no path,
// anything of that step's.
func (t *trail) undid(step string, path change.Path) bool {
	return slices.ContainsFunc(t.writes, func(w journal.Change) bool {
		partial := w.Release != nil && w.Release.Partial
		return w.Undo && !partial && w.Step == step && (path == nil || hasPath(w.Fields, path))
	})
}

func hasPath(fields []change.Field, path change.Path) bool {
	return slices.ContainsFunc(fields, func(f change.Field) bool { return slices.Equal(f.Path, path) })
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
