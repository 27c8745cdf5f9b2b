package effect

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
)

// A standee is an object of the run, as it is now.
type standee struct {
	ref cluster.Ref
	*cluster.Object
}

// A keeper is an object that stays with something of the run in it.
type keeper struct {
	// standee is the object as the undo will leave it.
	standee
	// original is the object as it was before the run, or nil.
	original *cluster.Object
}

func (k keeper) needs(other standee) bool {
	return relies(k.standee, other) && (k.original == nil || !relies(standee{k.ref, k.original}, other))
}

// needers holds, for each created object that has to stay, the kept object that needs it.
type needers map[cluster.Key]cluster.Ref

func (n needers) check(ref cluster.Ref) error {
	if needer, is := n[ref.Key()]; is {
		return fmt.Errorf("it was kept, because %s stays and needs it", needer)
	}
	return nil
}

// findNeeders looks ahead at all that the undo will have to keep, since it may come to what is
// needed first. Besides the run's own objects, it considers those that are given.
func findNeeders(ctx context.Context, run *Run, u *Undoing, besides []standee) (needers, error) {
	trails := slices.DeleteFunc(slices.Clone(run.Ledger.Trails), func(t *ledger.Trail) bool {
		idle := t.First().Op != journal.Create && (t.Ref.Resource == cluster.Nodes || t.Net() == nil)
		return idle || t.First().Op == journal.Upgrade || t.Last().Op == journal.Delete
	})
	named, err := cluster.GetAll(ctx, run.Aside, cluster.RefsOf(trails, func(t *ledger.Trail) cluster.Ref { return t.Ref }), cluster.WithManagers)
	if err != nil && !run.Aside.Excuses(err) {
		return nil, err
	}
	var keepers []keeper
	going := slices.Clone(besides)
	for i, live := range named {
		t := trails[i]
		creation := slices.IndexFunc(t.Writes, func(w ledger.Write) bool { return w.Op == journal.Create && !w.Undo })
		switch {
		case live == nil:
		case creation < 0:
			keepers = append(keepers, halfUndone(u, t, live)...)
		case u.WhyLeft(t.Ref, nil) != "", checkUnedited(t, t.Writes[creation].Change, live) != nil:
			keepers = append(keepers, keeper{standee: standee{t.Ref, live}})
		default:
			going = append(going, standee{t.Ref, live})
		}
	}

	found := needers{}
	for i := 0; i < len(keepers); i++ {
		for _, other := range going {
			if found.check(other.ref) == nil && keepers[i].needs(other) {
				found[other.ref.Key()] = keepers[i].ref
				keepers = append(keepers, keeper{standee: other})
			}
		}
	}
	return found, nil
}

// halfUndone returns an object that the run has updated as a keeper, if some of that will stay.
func halfUndone(u *Undoing, t *ledger.Trail, live *cluster.Object) []keeper {
	net, left := t.Net(), live.DeepCopy()
	if u.WhyLeft(t.Ref, nil) == "" && change.Undo(left.Object, net) == nil {
		return nil
	}
	original := left.DeepCopy()
	for _, f := range net {
		f.Path.Set(original.Object, runtime.DeepCopyJSONValue(f.Before))
	}
	return []keeper{{standee{t.Ref, left}, original}}
}
