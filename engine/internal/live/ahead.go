package live

import (
	"context"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/engine/internal/cluster"
)

// freshFor is how long after its answer a read that was made ahead stands in for a new one.
// That is no longer than an answer may be on its way from a distant server.
const freshFor = 100 * time.Millisecond

// A lookahead reads the object of a loop's next round while this round's write is under way.
type lookahead struct {
	mu   sync.Mutex
	next map[cluster.Key]cluster.Ref
	// latest is the read that the latest write has started, or nil.
	latest *earlyRead
}

type earlyRead struct {
	feed feed
	done chan struct{}
	// The rest is set once it is done.
	object metav1.Object
	err    error
	at     time.Time
}

// Expect says, by the object that a step writes, which one the step after it is likely to read.
func (c *Cluster) Expect(next map[cluster.Key]cluster.Ref) {
	c.ahead.mu.Lock()
	defer c.ahead.mu.Unlock()
	c.ahead.next = next
}

func (c *Cluster) readAheadOf(ctx context.Context, written cluster.Ref) {
	c.ahead.mu.Lock()
	defer c.ahead.mu.Unlock()
	c.ahead.latest = nil
	ref, expected := c.ahead.next[written.Key()]
	if !expected {
		return
	}
	read := &earlyRead{feed: c.feedsFor(ref.Query(), asWhole)[0], done: make(chan struct{})}
	c.ahead.latest = read
	go func() {
		defer close(read.done)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		read.object, read.err = c.get(ctx, read.feed)
		read.at = time.Now()
	}()
}

// getSoonest is get, unless that very object has just been read ahead.
func (c *Cluster) getSoonest(ctx context.Context, f feed) (metav1.Object, error) {
	c.ahead.mu.Lock()
	read := c.ahead.latest
	c.ahead.latest = nil
	c.ahead.mu.Unlock()
	if read != nil && read.feed == f {
		<-read.done
		if read.err == nil && time.Since(read.at) < freshFor {
			return read.object, nil
		}
	}
	return c.get(ctx, f)
}
