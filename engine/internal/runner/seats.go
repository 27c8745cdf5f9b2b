package runner

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/lock"
)

// seats are a process's places in the lock. One whose lock namespace is not its state namespace
// also has a seat at home. That is where `status` looks first, and where an earlier release
// takes its lock.
type seats struct {
	id   string
	main *lock.Lock
	// held ends, with the reason, when either seat is lost.
	held context.Context
	lose context.CancelCauseFunc

	mu sync.Mutex
	// home is nil if there is no need or no right to have it.
	home  *lock.Lock
	doing lock.Activity
}

func newSeats(leases lock.Leases, namespace string, as lock.Seat) *seats {
	as.ID = lock.NewID(as.Host)
	s := &seats{id: as.ID, main: lock.New(leases, namespace, as)}
	if namespace != as.StateNamespace {
		s.home = lock.New(leases, as.StateNamespace, as)
	}
	s.held, s.lose = context.WithCancelCause(context.Background())
	for _, l := range s.all() {
		context.AfterFunc(l.Held(), func() { s.lose(context.Cause(l.Held())) })
	}
	return s
}

func (s *seats) all() []*lock.Lock {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.home == nil {
		return []*lock.Lock{s.main}
	}
	return []*lock.Lock{s.main, s.home}
}

// atHome does something with the seat at home, if there is one to be had.
func (s *seats) atHome(do func(*lock.Lock) error) error {
	all := s.all()
	if len(all) == 1 {
		return nil
	}
	err := do(all[1])
	if !apierrors.IsForbidden(err) {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.home = nil
	s.main.Show(s.doing)
	return nil
}

// sit shows that the run exists, and gives up any claim.
func (s *seats) sit(ctx context.Context) error {
	return cmp.Or(s.main.Sit(ctx), s.sitAtHome(ctx))
}

func (s *seats) sitAtHome(ctx context.Context) error {
	return s.atHome(func(home *lock.Lock) error { return home.Sit(ctx) })
}

// takeHome follows the main seat. It waits only for a rival that is about to go.
func (s *seats) takeHome(ctx context.Context) error {
	return s.atHome(func(home *lock.Lock) error {
		return home.Take(ctx, s.main.Seat().Claim, lock.Terms{Wait: waitFor{deadHolder: true}.covers})
	})
}

func (s *seats) grow(ctx context.Context, claim journal.Claim, terms lock.Terms) error {
	if err := s.main.Grow(ctx, claim, terms); err != nil {
		return err
	}
	return s.atHome(func(home *lock.Lock) error { return home.Grow(ctx, claim, lock.Terms{}) })
}

// show changes what others are told of the process. Other teams are told nothing, if it has a seat at home.
func (s *seats) show(edit func(*lock.Activity)) {
	all := s.all()
	s.mu.Lock()
	defer s.mu.Unlock()
	edit(&s.doing)
	all[len(all)-1].Show(s.doing)
}

// Hold implements live.Gate.
func (s *seats) Hold(ctx context.Context) (earliest time.Time, _ error) {
	for _, l := range s.all() {
		until, err := l.Hold(ctx)
		if err != nil {
			return time.Time{}, err
		}
		if earliest.IsZero() || until.Before(earliest) {
			earliest = until
		}
	}
	return earliest, nil
}

// Held implements live.Gate.
func (s *seats) Held() context.Context { return s.held }

// release gives up the main seat last, so that whoever gets that finds the other free.
func (s *seats) release(parting lock.Parting) {
	for _, l := range slices.Backward(s.all()) {
		l.Release(parting)
	}
}
