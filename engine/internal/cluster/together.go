package cluster

import (
	"context"
)

// A Batch is the queries that one goroutine is about to ask, one after the other. None picks by node.
type Batch struct {
	// Queries is called only by a source that is far away.
	Queries func() []Query
	// Answers is for that source to keep them in.
	Answers any
}

type batchKey struct{}

// Together returns a context in which a source that is far away may answer all the queries at
// once, when it is asked the first. Their answers are then as old as that. It is only a hint, so
// it passes through whatever wraps the source, and a source in memory ignores it.
func Together(ctx context.Context, queries func() []Query) context.Context {
	return context.WithValue(ctx, batchKey{}, &Batch{Queries: queries})
}

// BatchOf returns the batch of a context, or nil.
func BatchOf(ctx context.Context) *Batch {
	batch, _ := ctx.Value(batchKey{}).(*Batch)
	return batch
}
