package ledger

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
)

// A Debt is the least work that takes some steps back.
type Debt struct {
	// Changes holds, by step, what its undo has to invert.
	Changes map[string][]journal.Change
	// PutBack holds the fields that one step changed and a later one gave their old value again.
	PutBack []PutBack
	// Shortened is set if that is less than inverting every write.
	Shortened bool
}

// A PutBack is a field that only the steps between two others saw changed.
type PutBack struct {
	Object   cluster.Ref
	Path     change.Path
	From, To string
}

// A link is one step's standing change of one field.
type link struct {
	step   int
	change *journal.Change
	field  *change.Field
}

// drop leaves the field without a path, which tidy then removes.
func (k link) drop() { k.field.Path = nil }

// A reckoning works a Debt out. It edits copies of the steps' changes in place.
type reckoning struct {
	steps   []*Entry
	changes [][]journal.Change
	// shelter returns the precautions under which a step is undone.
	shelter func(*Entry) []string
	debt    Debt
}

// Owed returns the debt of some steps, which are given in order. What the run has itself put
// back is left out. A field that it changed twice goes back at once, unless what lies between
// may need the value that it had then, or the later change has a precaution that the earlier lacks.
func (l *Ledger) Owed(steps []*Entry, shelter func(*Entry) []string) Debt {
	r := &reckoning{steps: steps, shelter: shelter, changes: make([][]journal.Change, len(steps))}
	for i, entry := range steps {
		if entry.UndoneBy == "" {
			r.changes[i] = l.standing(entry)
		}
	}
	r.dropPassing()
	chains := r.chains()
	r.merge(chains)
	r.debt.Changes = map[string][]journal.Change{}
	for i, entry := range steps {
		r.debt.Changes[entry.Key] = tidy(r.changes[i])
	}
	return r.debt
}

// standing returns copies of a step's net changes, as far as they have not been undone. Where
// the step wrote a field again after somebody else had, the value to go back to is theirs.
func (l *Ledger) standing(entry *Entry) []journal.Change {
	var writes []journal.Change
	earlier := map[cluster.Key][]int{}
	for i, made := range entry.Changes {
		c := l.Trail(made.Object).standing(entry.places[i])
		c.Fields = slices.Clone(c.Fields)
		for _, at := range earlier[c.Object.Key()] {
			writes[at].Fields = slices.DeleteFunc(writes[at].Fields, func(old change.Field) bool { return supersedes(c, old) })
		}
		if c.Op == journal.Update {
			earlier[c.Object.Key()] = append(earlier[c.Object.Key()], len(writes))
		}
		writes = append(writes, c)
	}
	return journal.Net(writes)
}

func supersedes(c journal.Change, old change.Field) bool {
	return c.Op == journal.Update && slices.ContainsFunc(c.Fields, func(f change.Field) bool {
		return !f.Document && slices.Equal(f.Path, old.Path) && !change.Equal(f.Before, old.After)
	})
}

// each visits every change that is still owed, in order.
func (r *reckoning) each(visit func(step int, c *journal.Change)) {
	for i := range r.changes {
		for k := range r.changes[i] {
			if c := &r.changes[i][k]; c.Fields != nil {
				visit(i, c)
			}
		}
	}
}

// dropPassing leaves out all of an object that the steps both created and deleted.
func (r *reckoning) dropPassing() {
	created, passing := map[life]bool{}, map[life]bool{}
	r.each(func(_ int, c *journal.Change) {
		of := lifeOf(c.Object)
		created[of] = created[of] || c.Op == journal.Create
		passing[of] = c.Op == journal.Delete && created[of]
	})
	r.each(func(_ int, c *journal.Change) {
		if passing[lifeOf(c.Object)] {
			c.Fields, r.debt.Shortened = nil, true
		}
	})
}

// A life is one object, from its creation to its deletion.
type life struct {
	name cluster.Key
	uid  types.UID
}

func lifeOf(object cluster.Ref) life { return life{object.Key(), object.UID} }

// chains returns, for each field, the changes that each start from the last one's value. It
// drops those that lead back to an earlier value.
func (r *reckoning) chains() map[spot][]link {
	chains := map[spot][]link{}
	r.each(func(step int, c *journal.Change) {
		for k := 0; c.Op == journal.Update && k < len(c.Fields); k++ {
			next := link{step, c, &c.Fields[k]}
			at := spot{lifeOf(c.Object), next.field.Path.String()}
			chains[at] = r.extend(chains[at], next)
		}
	})
	return chains
}

// A spot is one field of one object.
type spot struct {
	object life
	path   string
}

func (r *reckoning) extend(chain []link, next link) []link {
	if len(chain) == 0 || r.steps[next.step].Undone || !change.Equal(chain[len(chain)-1].field.After, next.field.Before) {
		return []link{next}
	}
	if r.servedADrain(chain[len(chain)-1], next) {
		return []link{next}
	}
	from := slices.IndexFunc(chain, func(k link) bool { return change.Equal(k.field.Before, next.field.After) })
	if from < 0 {
		return append(chain, next)
	}
	r.debt.PutBack = append(r.debt.PutBack, PutBack{next.change.Object, next.field.Path, r.steps[chain[from].step].Key, r.steps[next.step].Key})
	r.debt.Shortened = true
	for _, k := range append(chain[from:], next) {
		k.drop()
	}
	return chain[:from]
}

// servedADrain reports whether a field says which nodes a DaemonSet is on, and nodes were drained
// between two changes of it. Pods that move back need the DaemonSet where it was then.
func (r *reckoning) servedADrain(earlier, later link) bool {
	choosesNodes := func(s change.Segment) bool { return s.Name == "nodeSelector" || s.Name == "affinity" }
	return later.change.Object.Resource == cluster.DaemonSets && slices.ContainsFunc(later.field.Path, choosesNodes) &&
		slices.ContainsFunc(r.steps[earlier.step:later.step], func(e *Entry) bool { return len(e.Care.Drained) > 0 })
}

// merge moves each change into the one before it in its chain, where that is safe.
func (r *reckoning) merge(chains map[spot][]link) {
	// hurdles counts, up to each step, those that a merged change may not pass.
	hurdles := make([]int, len(r.steps)+1)
	for i, entry := range r.steps {
		hurdles[i+1] = hurdles[i]
		if entry.UndoneBy != "" && entry.Acted() || slices.ContainsFunc(r.changes[i], isStructural) {
			hurdles[i+1]++
		}
	}
	for _, chain := range chains {
		for i := len(chain) - 1; i > 0; i-- {
			earlier, later := chain[i-1], chain[i]
			if earlier.field.Document || later.field.Document {
				continue // each step has settings of its own in it, and workloads of its own to wait for
			}
			if hurdles[later.step] == hurdles[min(earlier.step+1, later.step)] && r.asCareful(r.steps[earlier.step], r.steps[later.step]) {
				*earlier.field = change.Compose([]change.Field{*earlier.field}, []change.Field{*later.field})[0]
				later.drop()
				r.debt.Shortened = true
			}
		}
	}
}

// isStructural reports whether undoing a change may take away what another field's value needs.
func isStructural(c journal.Change) bool {
	return c.Fields != nil && (c.Op != journal.Update || slices.ContainsFunc(c.Fields, func(f change.Field) bool { return IsTaint(c.Object, f) }))
}

// IsTaint reports whether a field is one taint of a node.
func IsTaint(object cluster.Ref, f change.Field) bool {
	return object.Resource == cluster.Nodes && len(f.Path) == 3 && f.Path[1].Name == "taints"
}

// asCareful reports whether undoing one step takes every precaution that undoing a later one does.
func (r *reckoning) asCareful(earlier, later *Entry) bool {
	paced := later.Care.Batch == 0 || later.Care.Batch == earlier.Care.Batch && later.Care.Pause == earlier.Care.Pause
	has := r.shelter(earlier)
	lacks := slices.ContainsFunc(r.shelter(later), func(precaution string) bool { return !slices.Contains(has, precaution) })
	return paced && !lacks && !journal.KeyHas(later.Key, journal.TemporaryPart)
}

func tidy(changes []journal.Change) []journal.Change {
	for i := range changes {
		changes[i].Fields = slices.DeleteFunc(changes[i].Fields, func(f change.Field) bool { return f.Path == nil })
	}
	return slices.DeleteFunc(changes, func(c journal.Change) bool { return len(c.Fields) == 0 })
}
