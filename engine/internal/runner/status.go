package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/lock"
	"github.com/runbook/runbook/engine/internal/status"
)

// statuses returns that of one run or, given no id, those of all that have not ended. A run
// that ends while the lock is read looks lost, so the journals are then read once more.
func (p *process) statuses(ctx context.Context, id string) ([]status.Run, error) {
	before, err := p.summaries(ctx, id)
	for err == nil || apierrors.IsForbidden(err) {
		unreadable := err
		var seats []lock.Seat
		if seats, err = p.seatsOf(ctx, before); err != nil {
			return nil, err
		}
		if unreadable != nil {
			return fromSeatsAlone(seats, id, unreadable)
		}
		runs := status.Of(before, seats, id, time.Now())
		if !slices.ContainsFunc(runs, func(r status.Run) bool { return r.State == status.Lost }) && (id == "" || len(runs) > 0) {
			return runs, nil
		}
		var after []journal.Summary
		after, err = p.summaries(ctx, id)
		if reflect.DeepEqual(before, after) {
			return runs, err
		}
		before = after
	}
	return nil, err
}

var errUnlisted = errors.New("not among the runs that are under way or have lately ended")

// fromSeatsAlone is for a user who may not read the journals.
func fromSeatsAlone(seats []lock.Seat, id string, forbidden error) ([]status.Run, error) {
	runs := status.Of(status.Summaries(seats), seats, id, time.Now())
	if len(runs) == 0 && id != "" {
		return nil, fmt.Errorf("run %s is %w, and older ones are only in the journals: %w", id, errUnlisted, forbidden)
	}
	return runs, nil
}

func (p *process) summaries(ctx context.Context, id string) ([]journal.Summary, error) {
	if id == "" {
		return p.openRuns(ctx)
	}
	run, err := p.store().Run(ctx, id)
	if run == nil {
		return nil, err
	}
	return []journal.Summary{*run}, nil
}

// openRuns returns the summaries of at least the runs that have not ended. If the lock knows
// them all, it spares reading the whole history.
func (p *process) openRuns(ctx context.Context) ([]journal.Summary, error) {
	seats, _ := lock.Seats(ctx, p.site, p.opts.StateNamespace) // without them, the journals say it
	seats = slices.DeleteFunc(seats, func(s lock.Seat) bool { return s.StateNamespace != p.opts.StateNamespace })
	if !slices.ContainsFunc(seats, func(s lock.Seat) bool { return s.Doing.Alone }) {
		return p.store().Runs(ctx)
	}
	var ids []string
	for _, seat := range seats {
		if seat.State != lock.Done {
			ids = append(ids, seat.Run)
		}
	}
	return p.store().RunsOf(ctx, ids...)
}

// seatsOf returns the seats of this state namespace, from every table that they may be in. Of a
// process with two, it takes the one at home, which says what it is doing.
func (p *process) seatsOf(ctx context.Context, runs []journal.Summary) (all []lock.Seat, _ error) {
	namespaces := slices.Compact([]string{p.opts.StateNamespace, p.lockNamespace()})
	for _, run := range runs {
		if run.Standing != nil && run.Standing.LockNamespace != "" && !slices.Contains(namespaces, run.Standing.LockNamespace) {
			namespaces = append(namespaces, run.Standing.LockNamespace)
		}
	}
	var forbidden error
	readable := false
	for _, namespace := range namespaces {
		seats, err := lock.Seats(ctx, p.site, namespace)
		if err != nil && !apierrors.IsForbidden(err) {
			return nil, err
		}
		forbidden, readable = cmp.Or(forbidden, err), readable || err == nil
		all = append(all, slices.DeleteFunc(seats, func(s lock.Seat) bool {
			return s.StateNamespace != p.opts.StateNamespace || slices.ContainsFunc(all, func(home lock.Seat) bool { return home.ID == s.ID })
		})...)
	}
	if !readable {
		return nil, forbidden
	}
	return all, nil
}
