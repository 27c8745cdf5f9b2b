package plan

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/rehearsal"
)

// A guesser is a server whose dry runs do not hold the rehearsal up. It takes a plain update to
// be stored as it is sent, and asks the server meanwhile. If that was wrong, the rehearsal is
// played again without guessing, so no verdict ever rests on a guess.
type guesser struct {
	rehearsal.Server
	asking errgroup.Group
	// life outlasts the step that asks, and wrong ends it once the rehearsal has been misled.
	life  context.Context
	wrong context.CancelCauseFunc
}

var errMisled = errors.New("the server does not store an edit as it was sent")

// guessing has the rehearsal played with guesses and, if one was wrong, again without.
func (s Stage) guessing(ctx context.Context, j *journal.Journal, play func(context.Context, Stage, *journal.Journal) *Rehearsal) *Rehearsal {
	if s.Server == nil {
		return play(ctx, s.remembering(), j)
	}
	const atOnce = 16
	spare := j.Fork()
	spare.Key = j.Key
	hopeful, wrong := context.WithCancelCause(ctx)
	defer wrong(nil)
	g := &guesser{Server: s.Server, life: hopeful, wrong: wrong}
	g.asking.SetLimit(atOnce)
	hasty := s
	hasty.Server = g
	hasty = hasty.remembering()
	r := play(hopeful, hasty, j)
	if g.asking.Wait() == nil {
		return r
	}
	return play(ctx, s.remembering(), spare)
}

func (g *guesser) DryRun(ctx context.Context, w cluster.Write) (*cluster.Object, error) {
	if !isPlain(w) {
		return g.Server.DryRun(ctx, w)
	}
	w.Before, w.After = w.Before.DeepCopy(), w.After.DeepCopy()
	guess := w.After.DeepCopy()
	guess.SetResourceVersion(w.Before.GetResourceVersion())
	guess.SetManagedFields(nil)
	g.asking.Go(func() error {
		if g.isStoredAsSent(g.life, w) {
			return nil
		}
		g.wrong(errMisled)
		return errMisled
	})
	return guess, nil
}

// isPlain reports whether a write is an update that no default and no generation is likely to add to.
func isPlain(w cluster.Write) bool {
	if w.Before == nil || w.After == nil {
		return false
	}
	if w.Ref.Resource == cluster.Nodes || w.Ref.Resource == cluster.ConfigMaps {
		return true
	}
	return !slices.ContainsFunc(change.Diff(w.Before.Object, w.After.Object), func(f change.Field) bool {
		annotates := f.Path.Under(change.Keys("metadata", "annotations")) && w.Ref.Resource != cluster.Deployments
		return !annotates && !f.Path.Under(change.Keys("metadata", "labels"))
	})
}

func (g *guesser) isStoredAsSent(ctx context.Context, w cluster.Write) bool {
	warned := false
	w.Warn = func(string) { warned = true }
	stored, err := g.Server.DryRun(ctx, w)
	if apierrors.IsConflict(err) { // it has changed since it was read, so only a refusal can be told
		w.Before.SetResourceVersion("")
		_, err = g.Server.DryRun(ctx, w)
		return err == nil && !warned
	}
	return err == nil && !warned && len(change.Diff(w.After.Object, stored.Object)) == 0 && stored.GetGeneration() == w.Before.GetGeneration()
}
