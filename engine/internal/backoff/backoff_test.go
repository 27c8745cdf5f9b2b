package backoff

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestPausesDoubleUpToTheLongestAndEndWithTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 8*time.Second)
		defer cancel()
		var pauses Backoff
		var took []int64
		var err error
		for err == nil {
			started := time.Now()
			err = pauses.Wait(ctx)
			took = append(took, time.Since(started).Milliseconds())
		}
		if want := []int64{50, 100, 200, 400, 800, 1600, 2000, 2000, 850}; !slices.Equal(took, want) || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v and %v, want %v", took, err, want)
		}
	})
}
