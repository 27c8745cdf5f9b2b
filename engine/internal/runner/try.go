package runner

import (
	"context"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/plan"
	"github.com/runbook/runbook/engine/internal/snapshot"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/txn"
)

// Try is Run with no cluster. It rehearses on the snapshot and, unless that refuses, carries the
// run out in the world that cast makes of another copy. An error is bad input, or the context's.
func Try(ctx context.Context, on *snapshot.Snapshot, inv *spec.Invocation, opts Options, cast func(*plan.Understudy) txn.World) (*journal.Result, error) {
	p, err := newProcess(journal.RunCommand, inv, opts)
	if err != nil {
		return nil, err
	}
	defer p.close()
	if err := p.open(ctx, Target{Snapshot: on}); err != nil {
		return nil, err
	}
	rehearsed, err := p.rehearse(ctx, plan.Terms{ForRun: true})
	if err != nil {
		return nil, err
	}
	ahead := previewOf(rehearsed)
	if ahead.refused() {
		return ahead.shown, ctx.Err()
	}

	understudy := ahead.rehearsal.Understudy()
	s := newSession(p, &journal.Journal{RunID: p.id, Secrets: p.secrets, AsIfStored: true})
	defer s.close()
	settings := p.settings()
	settings.Concurrency = 1 // a copy takes one request at a time
	s.txn = txn.New(s.life, cast(understudy), s.journal, settings)
	s.txn.Recall(p.inv)
	s.txn.Record(p.start())
	s.txn.Record(ahead.records()...)
	end := s.transact(ahead)(context.WithoutCancel(ctx)) // it waits for nothing, and an interruption is no outcome
	end.Moves = s.txn.Moves(ctx)
	s.txn.Record(journal.Record{Type: journal.Ended, End: &end})
	if err := understudy.Err(); err != nil {
		return nil, err
	}
	result := s.journal.Result()
	result.Rehearsal = true
	return result, ctx.Err()
}
