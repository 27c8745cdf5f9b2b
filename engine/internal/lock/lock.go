// Package lock lets runs whose claims do not overlap write to a cluster at once, and no others.
//
// All processes share one Lease, which holds a table with a seat for each. Every change is one
// conditional write of the whole table, so a claim is taken whole or not at all, and a process
// that waits holds nothing. No two can therefore deadlock.
package lock

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/runbook/runbook/engine/internal/backoff"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
)

const (
	// A successor waits duration. A holder stops writing sooner, after validity, which
	// leaves time for a request that is under way to end.
	duration   = 24 * time.Second
	validity   = 19 * time.Second
	renewEvery = 3 * time.Second
	// showEvery is the least time between two writes that only tell of progress.
	showEvery = time.Second
	// minRequest is the least time that a write is given.
	minRequest = 3 * time.Second
	// maxLapse is how long a write waits for a seat that cannot be renewed.
	maxLapse = 90 * time.Second
	// maxDone is how many runs that have ended keep their seats.
	maxDone = 10
)

// A Lock is one process's seat in one table. It is safe for concurrent use.
type Lock struct {
	leases    Leases
	namespace string
	// life ends, with the reason, when the seat is lost or given up.
	life context.Context
	lose context.CancelCauseFunc
	kept sync.WaitGroup
	keep sync.Once
	news chan struct{}

	// turn is held from a read of the table to its write, and guards the two fields after it.
	turn      chan struct{}
	sightings map[string]sighting
	// beats counts the attempts to write, any of which may have been stored.
	beats int64

	mu sync.Mutex
	// seat is as it was last written, and has no State before that.
	seat  Seat
	doing Activity
	// over is the version of the Lease that the last write replaced.
	over    string
	until   time.Time // on the monotonic clock
	renewed chan struct{}
}

// A sighting is when another's seat was first seen as it is now.
type sighting struct {
	beat  int64
	at    time.Time
	alive bool
}

// NewID returns a seat's ID for a process on that host.
func NewID(host string) string { return host + "/" + rand.Text()[:8] }

// New returns the lock of the process that the seat describes. It makes no request.
func New(leases Leases, namespace string, as Seat) *Lock {
	l := &Lock{
		leases: leases, namespace: namespace, seat: as, sightings: map[string]sighting{},
		news: make(chan struct{}, 1), turn: make(chan struct{}, 1), renewed: make(chan struct{}),
	}
	l.life, l.lose = context.WithCancelCause(context.Background())
	return l
}

// Seat returns the process's own.
func (l *Lock) Seat() Seat {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.seat
}

// look reads the table. A seat that has not changed for a whole term has lapsed, whatever
// the server's clock says.
func (l *Lock) look(ctx context.Context) (*table, error) {
	t, err := read(ctx, l.leases, l.namespace)
	if err != nil {
		return nil, err
	}
	for i, seat := range t.seats {
		seen, known := l.sightings[seat.ID]
		if !known || seen.beat != seat.Beat {
			seen = sighting{beat: seat.Beat, at: time.Now(), alive: known}
			l.sightings[seat.ID] = seen
		}
		t.seats[i].alive = seen.alive
		t.seats[i].lapsed = seat.lapsed || time.Since(seen.at) > duration
	}
	return t, nil
}

// errUnchanged is an edit's way to say that there is nothing to write.
var errUnchanged = errors.New("the table is as it should be")

// change edits the table and the process's own seat, and writes both. It starts again if
// somebody else has written first. A seat without a State is taken out.
func (l *Lock) change(ctx context.Context, edit func(t *table, own *Seat) error) error {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	for failures := 0; ; {
		err := l.changeOnce(ctx, edit)
		_, unanswered := errors.AsType[unansweredError](err)
		pause := wait.Jitter(10*time.Millisecond, 4)
		switch {
		case errors.Is(err, errUnchanged):
			return nil
		case unanswered && failures < 10:
			failures, pause = failures+1, pollEvery
		case !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err):
			return err
		}
		if err := backoff.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// An unansweredError is that of a write which may have been stored.
type unansweredError struct{ error }

func (e unansweredError) Unwrap() error { return e.error }

func (l *Lock) write(ctx context.Context, t *table, own Seat) error {
	l.beats++
	own.Beat = l.beats
	if own.State == "" {
		t.remove(func(s Seat) bool { return s.ID == own.ID })
	} else {
		t.put(own)
	}
	err := l.leases.WriteLease(ctx, t.encode(own.ID))
	if err == nil {
		return nil
	}
	err = fmt.Errorf("writing the lock in namespace %s: %w", l.namespace, err)
	if status, answered := errors.AsType[*apierrors.StatusError](err); answered && status.Status().Code < http.StatusInternalServerError {
		return err
	}
	return unansweredError{err}
}

func (l *Lock) changeOnce(ctx context.Context, edit func(*table, *Seat) error) error {
	started := time.Now()
	t, err := l.look(ctx)
	if err != nil {
		return err
	}
	l.mu.Lock()
	own := l.seat
	own.Doing = l.doing
	l.mu.Unlock()
	if err := t.confirm(own); err != nil {
		l.lose(err)
		return err
	}
	if err := edit(t, &own); err != nil {
		return err
	}
	if err := l.write(ctx, t, own); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.renewed)
	l.over = t.lease.ResourceVersion
	l.seat, l.until, l.renewed = own, started.Add(validity), make(chan struct{})
	l.keep.Do(func() { l.kept.Go(l.renew) })
	return nil
}

// confirm fails if a seat that was holding no longer is. One that lapsed in an outage is
// still good if nobody has taken its place.
func (t *table) confirm(own Seat) error {
	stored := t.seat(own.ID)
	if own.State != Holding || stored != nil && stored.State == Holding && stored.Claim.Covers(own.Claim) {
		return nil
	}
	if t.lease.ResourceVersion == "" {
		return fmt.Errorf("%w: its Lease was deleted", cluster.ErrLockLost)
	}
	if i := slices.IndexFunc(t.seats, func(s Seat) bool { return s.holds() && s.excludes(own) }); i >= 0 {
		return fmt.Errorf("%w: run %s has taken it", cluster.ErrLockLost, t.seats[i].Run)
	}
	return fmt.Errorf("%w: somebody has taken it or freed it", cluster.ErrLockLost)
}

// renew writes the seat again every so often, and soon after there is news.
func (l *Lock) renew() {
	for rest := showEvery; backoff.Sleep(l.life, rest) == nil; {
		if rest == showEvery {
			select {
			case <-l.life.Done():
				return
			case <-l.news:
			case <-time.After(renewEvery - showEvery):
			}
		}
		ctx, cancel := context.WithTimeout(l.life, 2*renewEvery)
		err := l.change(ctx, func(*table, *Seat) error { return nil })
		cancel()
		rest = showEvery
		if err != nil {
			rest = pollEvery
		}
	}
}

// Sit takes a seat that claims nothing, so that others can see the run and stop it.
func (l *Lock) Sit(ctx context.Context) error {
	return l.change(ctx, func(_ *table, own *Seat) error {
		own.State, own.Claim, own.Ticket = Idle, journal.Claim{}, 0
		return nil
	})
}

// QuietVersion returns the Lease's version, and whether nobody holds it.
func (l *Lock) QuietVersion(ctx context.Context) (version string, quiet bool) {
	t, err := read(ctx, l.leases, l.namespace)
	if err != nil || slices.ContainsFunc(t.seats, func(s Seat) bool { return s.State == Holding }) {
		return "", false
	}
	return t.lease.ResourceVersion, true
}

// Replaced returns the version of the Lease that the process's last write replaced.
func (l *Lock) Replaced() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.over
}

// Show has others told what the process is doing.
func (l *Lock) Show(doing Activity) {
	l.mu.Lock()
	l.doing = doing
	l.mu.Unlock()
	select {
	case l.news <- struct{}{}:
	default:
	}
}

// Hold waits until the seat is good for a write, and returns when that must end.
func (l *Lock) Hold(ctx context.Context) (time.Time, error) {
	for giveUp := time.Now().Add(maxLapse); l.life.Err() == nil; {
		l.mu.Lock()
		state, until, renewed := l.seat.State, l.until, l.renewed
		l.mu.Unlock()
		if state != Holding {
			return time.Time{}, ErrNotTaken
		}
		if time.Until(until) > minRequest {
			return until, nil
		}
		select {
		case <-ctx.Done():
			return time.Time{}, ctx.Err()
		case <-time.After(time.Until(giveUp)):
			l.lose(fmt.Errorf("%w: the API server has not renewed it for %s", cluster.ErrLockLost, maxLapse))
		case <-l.life.Done():
		case <-renewed:
		}
	}
	return time.Time{}, context.Cause(l.life)
}

// ErrNotTaken is the answer to a write of a process that does not hold its lock.
var ErrNotTaken = fmt.Errorf("%w: it was never taken", cluster.ErrLockLost)

// Held returns a context that ends, with the reason, when the lock is lost.
func (l *Lock) Held() context.Context { return l.life }

// A Parting says what a process leaves behind.
type Parting int

// The ways to part.
const (
	Untouched Parting = iota // the run stands as it did
	Settled                  // the run has ended
	Unsettled                // the run keeps its claim until somebody resumes, undoes or abandons it
)

// Release gives the seat up. If that fails, it lapses by itself.
func (l *Lock) Release(parting Parting) {
	ours := l.life.Err() == nil
	l.lose(fmt.Errorf("%w: it was released", cluster.ErrLockLost))
	l.kept.Wait()
	if !ours || l.beats == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	_ = l.change(ctx, func(t *table, own *Seat) error {
		if t.seat(own.ID) == nil {
			return errUnchanged
		}
		t.part(own, parting)
		return nil
	})
}

// part leaves the seat's summary, in place of those of the run's earlier processes.
func (t *table) part(own *Seat, parting Parting) {
	own.State = map[Parting]State{Settled: Done, Unsettled: Left}[parting]
	if own.State == "" {
		return
	}
	own.Doing = Activity{Summary: own.Doing.Summary, Alone: own.Doing.Alone}
	t.remove(func(s Seat) bool { return s.ID == own.ID || s.sameRun(*own) && !s.Present() })
	done := slices.DeleteFunc(slices.Clone(t.seats), func(s Seat) bool { return s.State != Done })
	if len(done) >= maxDone {
		t.remove(func(s Seat) bool { return s.ID == done[0].ID })
	}
}
