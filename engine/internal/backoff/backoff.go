// Package backoff spaces out the attempts at something. Whether it is safe to try
// again is left to the caller.
package backoff

import (
	"context"
	"time"
)

const first, longest = 50 * time.Millisecond, 2 * time.Second

// A Backoff gives pauses that double from 50 ms up to 2 s. The zero value is at the start.
type Backoff struct{ last time.Duration }

// Wait takes the next pause. It fails if ctx ends first.
func (b *Backoff) Wait(ctx context.Context) error {
	b.last = min(max(2*b.last, first), longest)
	return Sleep(ctx, b.last)
}

// Sleep pauses for d. It fails if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return ctx.Err()
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
