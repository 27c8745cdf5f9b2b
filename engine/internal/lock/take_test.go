package lock

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/engine/internal/journal"
)

// A room is one table, on a fake clock.
type room struct {
	*testing.T
	server *server
}

func inRoom(t *testing.T, test func(room)) {
	synctest.Test(t, func(t *testing.T) { test(room{t, &server{}}) })
}

func (r room) enter(run string) *Lock {
	l := New(r.server, "locks", Seat{ID: NewID("host"), StateNamespace: "team", Run: run, User: "user", Host: "host"})
	r.Cleanup(func() { l.Release(Untouched) })
	return l
}

func (r room) holder(run string, claim journal.Claim) *Lock {
	r.Helper()
	l := r.enter(run)
	r.want(l.Take(r.Context(), claim, Terms{InTurn: true}), "")
	return l
}

func (r room) want(err error, words string) {
	r.Helper()
	if (err == nil) != (words == "") || err != nil && !strings.Contains(err.Error(), words) {
		r.Fatalf("got %v, want %q", err, words)
	}
}

// edit writes the Lease as another program would.
func (r room) edit(manager string, edit func(*coordinationv1.Lease)) {
	lease, now, _ := r.server.ReadLease(r.Context(), "")
	lease = cmp.Or(lease, &coordinationv1.Lease{})
	edit(lease)
	lease.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: manager, Time: &metav1.Time{Time: now}}}
	r.want(r.server.WriteLease(r.Context(), lease), "")
}

var (
	shop, bank = journal.ClaimOf("shop"), journal.ClaimOf("bank")
	patient    = Terms{InTurn: true, Queue: true, Wait: func(error) bool { return true }}
)

func TestWhichClaimsExcludeEachOther(t *testing.T) {
	for _, c := range []struct {
		first, second journal.Claim
		want          string
	}{
		{shop, bank, ""},
		{shop, journal.Claim{}, ""},
		{shop, shop.With(bank), "held by run first (user on host), which claims namespace shop"},
		{shop, journal.WholeCluster(), "held by run first"},
		{journal.WholeCluster(), journal.Claim{}, "claims the whole cluster"},
	} {
		inRoom(t, func(r room) {
			r.holder("first", c.first)
			r.want(r.enter("second").Take(r.Context(), c.second, Terms{}), c.want)
		})
	}
}

func TestTwoProcessesOfOneRunExcludeEachOtherWhateverTheyClaim(t *testing.T) {
	inRoom(t, func(r room) {
		r.holder("same", journal.Claim{})
		r.want(r.enter("same").Take(r.Context(), journal.Claim{}, Terms{}), "held by run same")
	})
}

func TestTheQueueIsServedInOrderOfArrival(t *testing.T) {
	inRoom(t, func(r room) {
		first := r.holder("first", shop)
		served := make(chan string, 3)
		for i, claim := range []journal.Claim{journal.WholeCluster(), bank, bank.With(shop)} {
			l := r.enter(fmt.Sprint(i))
			go func() {
				if l.Take(r.Context(), claim, patient) == nil {
					served <- l.Seat().Run
					l.Release(Settled)
				}
			}()
			time.Sleep(110 * time.Millisecond)
		}
		r.want(r.enter("late").Take(r.Context(), bank, Terms{InTurn: true}), "run 0 (user on host) is first in the queue")
		r.want(first.Grow(r.Context(), bank, Terms{}), "") // the queue is waiting for it
		first.Release(Settled)
		if order := <-served + <-served + <-served; order != "012" {
			r.Errorf("they were served in the order %s", order)
		}
	})
}

func TestAHolderThatCannotGrowKeepsWhatItHad(t *testing.T) {
	inRoom(t, func(r room) {
		a, b := r.holder("a", shop), r.holder("b", bank)
		r.want(a.Grow(r.Context(), bank, Terms{}), "held by run b")
		r.want(b.Grow(r.Context(), shop, Terms{}), "held by run a")
		refusing := Terms{Check: func(context.Context, journal.Claim) error { return errors.New("a journal is open") }}
		r.want(a.Grow(r.Context(), journal.ClaimOf("third"), refusing), "a journal is open")
		r.holder("c", journal.ClaimOf("third"))
		_, err := a.Hold(r.Context())
		r.want(err, "")
	})
}

func TestAnUnsettledRunKeepsItsClaimAndNoMore(t *testing.T) {
	inRoom(t, func(r room) {
		r.holder("suspended", shop).Release(Unsettled)
		wary := Terms{Dormant: func(_ context.Context, s Seat) error { return errors.New(s.Run + " is open") }}
		r.want(r.enter("beside").Take(r.Context(), bank, wary), "")
		r.want(r.enter("over").Take(r.Context(), shop, wary), "suspended is open")
		resumed := r.enter("suspended")
		r.want(resumed.Take(r.Context(), shop, wary), "")
		resumed.Release(Settled)
		r.want(r.enter("over").Take(r.Context(), shop, wary), "")
	})
}

func TestAReleaseWithoutATableExcludesAndIsExcluded(t *testing.T) {
	inRoom(t, func(r room) {
		a, b := r.holder("a", shop), r.holder("b", bank)
		a.Release(Settled)
		if lease, _, _ := r.server.ReadLease(r.Context(), ""); *lease.Spec.HolderIdentity != b.Seat().ID || lease.Annotations[runAnnotation] != "b" {
			r.Errorf("while b holds, the Lease is %+v", lease)
		}
		b.Release(Settled)
		r.edit("runbook", func(lease *coordinationv1.Lease) {
			if lease.Spec.HolderIdentity != nil {
				r.Errorf("the Lease is still held by %s", *lease.Spec.HolderIdentity)
			}
			lease.Annotations, lease.Spec.HolderIdentity = map[string]string{runAnnotation: "old"}, new("elsewhere")
		})
		r.want(r.enter("new").Take(r.Context(), shop, Terms{}), "held by run old")
		began := time.Now()
		r.want(r.enter("new").Take(r.Context(), shop, patient), "")
		if waited := time.Since(began); waited < duration || waited > duration+3*time.Second {
			r.Errorf("a holder that never renewed was waited for for %s", waited)
		}
	})
}

func TestAHolderStopsWhenTheLeaseIsTakenFromIt(t *testing.T) {
	for name, c := range map[string]struct {
		holder *string
		want   string
	}{"taken": {new("elsewhere"), "has taken it"}, "freed": {nil, "taken it or freed it"}} {
		t.Run(name, func(t *testing.T) {
			inRoom(t, func(r room) {
				l := r.holder("a", shop)
				r.edit("kubectl", func(lease *coordinationv1.Lease) { lease.Spec.HolderIdentity = c.holder })
				<-l.Held().Done()
				_, err := l.Hold(r.Context())
				r.want(err, c.want)
			})
		})
	}
}

func TestTheTableKeepsOnlyTheLatestRunsThatHaveEnded(t *testing.T) {
	inRoom(t, func(r room) {
		for i := range 3 * maxDone {
			r.holder(fmt.Sprint(i), shop).Release(Settled)
		}
		seats, err := Seats(r.Context(), r.server, "locks")
		if err != nil || len(seats) != maxDone || seats[0].Run != fmt.Sprint(2*maxDone) {
			r.Errorf("the table has %+v: %v", seats, err)
		}
	})
}
