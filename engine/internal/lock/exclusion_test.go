package lock

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
)

// A server keeps one Lease in memory, on a clock of its own.
type server struct {
	mu      sync.Mutex
	lease   *coordinationv1.Lease
	version int
	skew    time.Duration
}

func (s *server) ReadLease(context.Context, string) (*coordinationv1.Lease, time.Time, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lease.DeepCopy(), s.now(), nil
}

func (s *server) now() time.Time { return time.Now().Add(s.skew).Truncate(time.Second) }

func (s *server) WriteLease(_ context.Context, lease *coordinationv1.Lease) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if ptr.Deref(s.lease, coordinationv1.Lease{}).ResourceVersion != lease.ResourceVersion {
		return apierrors.NewConflict(cluster.Leases.GVR().GroupResource(), Name, errors.New("stale"))
	}
	s.version++
	s.lease = lease.DeepCopy()
	s.lease.ResourceVersion = strconv.Itoa(s.version)
	return nil
}

// A link is one process's way to the server. It is slow, loses answers, and can be frozen or cut.
type link struct {
	server *server
	mu     sync.Mutex
	random *rand.Rand
	// The process stands still from frozenAt to thawedAt, and is dead from killedAt on.
	frozenAt, thawedAt, killedAt time.Time
}

var errCut = errors.New("the connection was cut")

func (l *link) draw(n int) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.random.IntN(n)
}

// travel takes a while, and reports whether the process is still alive then.
func (l *link) travel() bool {
	time.Sleep(time.Duration(l.draw(40)) * time.Millisecond)
	if now := time.Now(); now.After(l.frozenAt) && now.Before(l.thawedAt) {
		time.Sleep(time.Until(l.thawedAt))
	}
	return time.Now().Before(l.killedAt)
}

func (l *link) ReadLease(ctx context.Context, namespace string) (*coordinationv1.Lease, time.Time, error) {
	if !l.travel() {
		return nil, time.Time{}, errCut
	}
	lease, now, err := l.server.ReadLease(ctx, namespace)
	l.travel()
	return lease, now, err
}

func (l *link) WriteLease(ctx context.Context, lease *coordinationv1.Lease) error {
	if !l.travel() || l.draw(30) == 0 {
		return errCut
	}
	err := l.server.WriteLease(ctx, lease)
	if !l.travel() || l.draw(30) == 0 {
		return errCut
	}
	return err
}

// A permit is a time in which a process's write may reach the cluster.
type permit struct {
	id       string
	claim    journal.Claim
	from, to time.Time
}

// A crowd is many runners on one server.
type crowd struct {
	server   server
	mu       sync.Mutex
	permits  []permit
	outcomes map[string]int
}

func (c *crowd) count(outcome string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.outcomes[outcome]++
}

func drawClaim(draw func(int) int) (claim journal.Claim) {
	if draw(8) == 0 {
		return journal.WholeCluster()
	}
	for range 1 + draw(2) {
		claim = claim.With(journal.ClaimOf(string(rune('a' + draw(6)))))
	}
	return claim
}

// run takes a drawn claim, and writes, sometimes to more than that.
func (c *crowd) run(t *testing.T, id string, random *rand.Rand) {
	seconds := func(n int) time.Duration { return time.Duration(random.IntN(1000*n)) * time.Millisecond }
	time.Sleep(seconds(60))
	way := &link{server: &c.server, frozenAt: time.Now().Add(seconds(60)), killedAt: time.Now().Add(24 * time.Hour)}
	switch random.IntN(4) {
	case 0, 2:
		way.thawedAt = way.frozenAt.Add(seconds(60))
	case 1:
		way.killedAt = way.frozenAt
	}
	way.random = random
	l, claim := New(way, "locks", Seat{ID: id, Run: id}), drawClaim(way.draw)
	defer l.Release(Settled)
	giveUp := time.Now().Add(time.Hour)
	err := l.Take(t.Context(), claim, Terms{InTurn: true, Queue: true, Wait: func(error) bool { return time.Now().Before(giveUp) }})
	if Obstructed(err) {
		t.Errorf("%s never had its turn: %v", id, err)
	}
	for writes := way.draw(20); err == nil && writes > 0 && way.travel(); writes-- {
		if more := drawClaim(way.draw); way.draw(6) == 0 && !claim.Covers(more) && l.Grow(t.Context(), more, Terms{}) == nil {
			claim = claim.With(more)
			c.count("grown")
		}
		var until time.Time
		if until, err = l.Hold(t.Context()); err == nil {
			c.write(way, permit{id: id, claim: claim, from: time.Now(), to: until})
		}
	}
	switch {
	case !way.travel():
		c.count("killed")
	case err != nil:
		c.count("lost")
	default:
		c.count("finished")
	}
}

// write takes its time. One that is under way in a process that dies may land until its deadline.
func (c *crowd) write(way *link, p permit) {
	time.Sleep(time.Duration(way.draw(2000)) * time.Millisecond)
	if way.travel() && time.Now().Before(p.to) {
		p.to = time.Now()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.permits = append(c.permits, p)
}

func TestNoTwoRunnersEverWriteToOneClaim(t *testing.T) {
	outcomes := map[string]int{}
	for seed := range uint64(30) {
		synctest.Test(t, func(t *testing.T) {
			c := &crowd{outcomes: outcomes, server: server{skew: time.Duration(seed%5-2) * time.Hour}}
			var runners sync.WaitGroup
			for i := range uint64(10) {
				runners.Go(func() { c.run(t, fmt.Sprint("run-", i), rand.New(rand.NewPCG(seed, i))) })
			}
			runners.Wait()
			for i, a := range c.permits {
				for _, b := range c.permits[:i] {
					if a.id == b.id || !a.from.Before(b.to) || !b.from.Before(a.to) {
						continue
					}
					outcomes["side by side"]++
					if a.claim.Overlaps(b.claim) {
						t.Fatalf("seed %d: %+v beside %+v", seed, a, b)
					}
				}
			}
		})
	}
	for _, outcome := range []string{"finished", "killed", "lost", "grown", "side by side"} {
		if outcomes[outcome] == 0 {
			t.Errorf("no schedule had a run that was %s: %v", outcome, outcomes)
		}
	}
	t.Log(outcomes)
}
