package ledger

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
)

// Evict is the Op of a deed that removes a pod. The journal has record types of
// its own for those, so no stored change has it.
const Evict journal.Op = "evict"

// Act is, in the same way, the Op of a deed that runs something.
const Act journal.Op = "act"

// A Deed is one thing that a run does to a cluster: first an intent, then a result.
type Deed struct {
	journal.Change
	// Eviction is set if the Op is Evict. So is Pod, unless the deed was read from a journal.
	Eviction *journal.Eviction
	Pod      *corev1.Pod
	// Action is set if the Op is Act.
	Action *journal.Action
}

// ActionDeed returns an action as a deed.
func ActionDeed(a journal.Action) Deed {
	return Deed{Change: journal.Change{Step: a.Step, Op: Act, Object: a.Object}, Action: &a}
}

// EvictionDeed returns an eviction as a deed.
func EvictionDeed(e journal.Eviction) Deed {
	pod := cluster.Ref{Resource: cluster.Pods, Namespace: e.Namespace, Name: e.Pod, UID: e.UID}
	return Deed{Change: journal.Change{Step: e.Step, Op: Evict, Object: pod}, Eviction: &e}
}

// Unmade returns the result of an intent that came to nothing. An eviction has no
// such result: its intent stays open, and may be tried again.
func (d Deed) Unmade() Deed {
	if d.Action != nil {
		d.Action = new(*d.Action)
		d.Action.State = journal.ActionNotBegun
	}
	d.Fields, d.Objects, d.ResourceVersion, d.Eviction = nil, nil, "", nil
	return d
}

// Made reports whether a result changed anything.
func (d Deed) Made() bool { return len(d.Fields) > 0 || d.Eviction != nil || d.Action.MayHaveActed() }

// Intents returns the records that announce the deeds.
func Intents(deeds []Deed) []journal.Record {
	return records(deeds, journal.Intended, journal.Evicting, journal.Acting)
}

// Results returns the records that say what became of intents.
func Results(deeds []Deed) []journal.Record {
	return records(deeds, journal.Wrote, journal.Evicted, journal.Acted)
}

func records(deeds []Deed, ofChanges, ofEvictions, ofActions journal.Type) []journal.Record {
	changes, evictions := journal.Record{Type: ofChanges}, journal.Record{Type: ofEvictions}
	var actions []journal.Record
	for _, d := range deeds {
		switch {
		case d.Op == Act:
			actions = append(actions, journal.Record{Type: ofActions, StepKey: d.Action.Step, Action: d.Action})
		case d.Op != Evict:
			changes.StepKey = cmp.Or(changes.StepKey, d.Step)
			changes.Changes = append(changes.Changes, d.Change)
		case d.Eviction != nil:
			evictions.StepKey = cmp.Or(evictions.StepKey, d.Step)
			evictions.Evictions = append(evictions.Evictions, *d.Eviction)
		}
	}
	isEmpty := func(r journal.Record) bool { return r.Changes == nil && r.Evictions == nil }
	return append(slices.DeleteFunc([]journal.Record{evictions, changes}, isEmpty), actions...)
}
