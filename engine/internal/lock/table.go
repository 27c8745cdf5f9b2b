package lock

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/runbook/runbook/engine/internal/journal"
)

const (
	// Name is the Lease's.
	Name = "runbook"
	// FieldManager writes the Lease. A release that keeps no table has another, which is how
	// its renewals are told from the writes of those who wait for it.
	FieldManager = "runbook-lock"

	seatsAnnotation = "runbook.dev/seats"
	// Such a release has its run and user in these, and reads ours from them.
	runAnnotation  = "runbook.dev/run"
	userAnnotation = "runbook.dev/user"
)

// Leases are where the tables are kept.
type Leases interface {
	// ReadLease returns a namespace's Lease, or nil, and a time that is not ahead of the server's.
	ReadLease(ctx context.Context, namespace string) (*coordinationv1.Lease, time.Time, error)
	// WriteLease stores it unless somebody else has since it was read, and creates one that is new.
	WriteLease(ctx context.Context, lease *coordinationv1.Lease) error
}

// A table is the Lease as it was read once.
type table struct {
	lease *coordinationv1.Lease
	now   time.Time
	seats []Seat
}

// Seats returns the table of a namespace.
func Seats(ctx context.Context, leases Leases, namespace string) ([]Seat, error) {
	t, err := read(ctx, leases, namespace)
	if err != nil {
		return nil, err
	}
	return t.seats, nil
}

func read(ctx context.Context, leases Leases, namespace string) (*table, error) {
	lease, now, err := leases.ReadLease(ctx, namespace)
	if err != nil {
		return nil, fmt.Errorf("reading the lock in namespace %s: %w", namespace, err)
	}
	if lease == nil {
		lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: Name}}
	}
	t := &table{lease: lease, now: now}
	if json.Unmarshal([]byte(lease.Annotations[seatsAnnotation]), &t.seats) != nil {
		t.seats = nil // its holder, if it has one, then counts as foreign
	}
	t.reconcile()
	for i, seat := range t.seats {
		// The extra second is what the server's time may have been rounded down by.
		t.seats[i].lapsed = !seat.Renewed.IsZero() && now.Sub(seat.Renewed) > duration+time.Second
	}
	return t, nil
}

// reconcile has the Lease's holder overrule the table. If that is none of the seats, somebody
// has taken or freed the whole lock without them.
func (t *table) reconcile() {
	holder := ptr.Deref(t.lease.Spec.HolderIdentity, "")
	if seat := t.seat(holder); seat != nil && seat.State == Holding {
		return
	}
	for i, seat := range t.seats {
		if seat.State == Holding {
			t.seats[i].State = Left
		}
	}
	if holder != "" {
		t.seats = append(t.seats, t.foreignSeat(holder))
	}
}

func (t *table) foreignSeat(holder string) Seat {
	seat := Seat{
		ID: holder, StateNamespace: t.lease.Namespace, Run: t.lease.Annotations[runAnnotation], User: t.lease.Annotations[userAnnotation],
		Host: holder, State: Holding, Claim: journal.WholeCluster(), foreign: true,
	}
	if renewed := t.lease.Spec.RenewTime; renewed != nil {
		seat.Beat = renewed.UnixMicro()
	}
	for _, entry := range t.lease.ManagedFields {
		if entry.Manager != FieldManager && entry.Time != nil && entry.Time.After(seat.Renewed) {
			seat.Renewed = entry.Time.Time
		}
	}
	return seat
}

func (t *table) seat(id string) *Seat {
	if i := slices.IndexFunc(t.seats, func(s Seat) bool { return s.ID == id }); i >= 0 {
		return &t.seats[i]
	}
	return nil
}

func (t *table) remove(unwanted func(Seat) bool) { t.seats = slices.DeleteFunc(t.seats, unwanted) }

// put stores a seat as renewed now.
func (t *table) put(seat Seat) {
	seat.Renewed = t.now
	if earlier := t.seat(seat.ID); earlier != nil {
		*earlier = seat
		return
	}
	t.seats = append(t.seats, seat)
}

// nextTicket comes after all that are in the queue. It goes by the clock, so that those
// who put their seats back in a table that was wiped keep their places.
func (t *table) nextTicket() int64 {
	ticket := t.now.UnixMilli()
	for _, seat := range t.seats {
		ticket = max(ticket, seat.Ticket+1)
	}
	return ticket
}

// evict takes the lock from a holder that has lapsed, which finds that out if it ever wakes.
// A foreign one leaves no seat: its journal is in this very namespace.
func (t *table) evict(id string) {
	t.seat(id).State = Left
	t.remove(func(s Seat) bool { return s.ID == id && s.foreign })
}

// encode returns the Lease that holds the table, as the process with that id writes it.
func (t *table) encode(writer string) *coordinationv1.Lease {
	t.remove(func(s Seat) bool { return s.lapsed && (s.State == Idle || s.State == Queued) })
	lease := t.lease.DeepCopy()
	own := slices.DeleteFunc(slices.Clone(t.seats), func(s Seat) bool { return s.foreign })
	seats, _ := json.Marshal(own) // they are plain data
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, seatsAnnotation, string(seats))

	holder := t.representative(writer)
	switch {
	case holder == nil:
		lease.Spec.HolderIdentity = nil
		return lease
	case holder.foreign:
		return lease
	case holder.ID == writer:
		lease.Spec.RenewTime = new(metav1.NowMicro())
	}
	if holder.ID != ptr.Deref(lease.Spec.HolderIdentity, "") {
		lease.Spec.HolderIdentity, lease.Spec.AcquireTime = new(holder.ID), new(metav1.NowMicro())
	}
	lease.Spec.LeaseDurationSeconds = new(int32(duration.Seconds()))
	lease.Annotations[runAnnotation], lease.Annotations[userAnnotation] = holder.Run, holder.User
	return lease
}

// representative returns the seat that is named as the Lease's holder, or nil if none is Holding.
func (t *table) representative(writer string) *Seat {
	current := t.seat(ptr.Deref(t.lease.Spec.HolderIdentity, ""))
	if current != nil && current.holds() {
		return current
	}
	if own := t.seat(writer); own != nil && own.holds() {
		return own
	}
	if i := slices.IndexFunc(t.seats, func(s Seat) bool { return s.State == Holding }); i >= 0 {
		return &t.seats[i]
	}
	return nil
}
