package runner

import (
	"context"
	"errors"
	"fmt"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/step"
	"github.com/runbook/runbook/engine/internal/text"
)

// readTrails reads what now has the name of each object that the run has written.
// A Helm release is read as its values.
func (s *session) readTrails(ctx context.Context) (map[*trail]*cluster.Object, error) {
	objects := map[*trail]*cluster.Object{}
	var plain []*trail
	for _, t := range s.trails {
		if t.ref.Resource != helmRelease {
			plain = append(plain, t)
			continue
		}
		last := t.writes[len(t.writes)-1]
		latest, err := s.releases.GetBase(ctx, releaseOf(last), s.mark(last.Step))
		if err != nil {
			return nil, err
		}
		objects[t] = &cluster.Object{Object: map[string]any{"values": latest.Values}}
	}
	found, err := cluster.GetAll(ctx, s.reader(s.cluster, false), refsOf(plain, func(t *trail) cluster.Ref { return t.ref }), cluster.NoStatus)
	for i, object := range found {
		objects[plain[i]] = object
	}
	return objects, err
}

// recheck reads each field's last intended value again. A controller that has
// put its own back makes the run no success.
func (s *session) recheck(ctx context.Context) error {
	objects, err := s.readTrails(ctx)
	if s.watcher != nil && errors.Is(err, cluster.ErrUnknowable) {
		return nil
	} else if err != nil {
		return fmt.Errorf("checking that the changes still hold: %w", err)
	}
	var faults []string
	for _, t := range s.trails {
		if faults = s.recheckTrail(ctx, t, objects[t], faults); t.ref.Resource == helmRelease {
			if faults, err = s.recheckRendered(ctx, t, faults); err != nil {
				return fmt.Errorf("checking that the changes to %s still hold: %w", t.ref, err)
			}
		}
	}
	if faults != nil {
		return fmt.Errorf("a change did not hold: %s\nMake the change where that writer takes its values from, or stop it first", text.Fold(faults, "\n"))
	}
	return nil
}

// recheckTrail adds to faults what does not hold of the changes to one object.
func (s *session) recheckTrail(ctx context.Context, t *trail, named *cluster.Object, faults []string) []string {
	live, last := t.own(named), t.writes[len(t.writes)-1]
	switch {
	case last.Op == journal.Delete && named != nil && live == nil && !last.Replaced:
		return append(faults, fmt.Sprintf("%s was created again by %s after step %s deleted it (if that is meant, set replaced: true)",
			t.ref, s.culprit(ctx, t.ref, change.Keys("metadata"), len(faults)), last.Step))
	case last.Op == journal.Delete, live == nil && s.sweptAway(t):
		return faults
	case live == nil:
		return append(faults, fmt.Sprintf("%s was deleted or created anew after step %s changed it", t.ref, last.Step))
	}
	for _, w := range t.latest() {
		for _, f := range w.Fields {
			value := f.Path.Get(live.Object)
			// Controllers go on filling in what was created.
			if change.Equal(value, f.After) || w.Op == journal.Create && change.Covers(value, f.After) || w.Op == journal.Delete {
				continue
			}
			shown := show(t.ref, f.Path, value)
			if w.Op == journal.Upgrade {
				shown = "something else"
			}
			faults = append(faults, fmt.Sprintf("%s: %s is %s, not %s as step %s left it; it was changed by %s",
				t.ref, f.Path, shown, show(t.ref, f.Path, f.After), w.Step, s.culprit(ctx, t.ref, f.Path, len(faults))))
		}
	}
	// A step that is resumed may take an object for done of which only a part was stored.
	for _, d := range t.dropped {
		if value := d.Path.Get(live.Object); !change.Covers(value, d.After) && s.step(d.step).Status != journal.Warned {
			faults = append(faults, fmt.Sprintf("%s: %s is %s, not %s as step %s asked; an admission webhook or a default overrides it",
				t.ref, d.Path, show(t.ref, d.Path, value), show(t.ref, d.Path, d.After), d.step))
		}
	}
	return faults
}

// recheckRendered adds to faults each field of a workload that upgrades have set, and
// that is as before them again. It shows no value, since Helm's may be secret.
func (s *session) recheckRendered(ctx context.Context, t *trail, faults []string) ([]string, error) {
	first := t.writes[0]
	before, after, err := s.releases.Since(ctx, releaseOf(first), first.Release.From)
	if err != nil || t.writes[len(t.writes)-1].Release.Partial {
		return faults, err
	}
	for _, edit := range step.Rerendered(before, after) {
		live, err := cluster.Get(ctx, s.cluster, edit.Workload)
		if err != nil {
			return faults, err
		}
		for _, f := range edit.Fields {
			if live != nil && f.After != nil && change.Equal(f.Path.Get(live.Object), f.Before) && s.byName[edit.Workload.Key()] == nil {
				faults = append(faults, fmt.Sprintf("%s: %s is as it was before step %s upgraded %s; it was changed by %s",
					edit.Workload, f.Path, first.Step, t.ref, s.culprit(ctx, edit.Workload, f.Path, len(faults))))
			}
		}
	}
	return faults, nil
}

// sweptAway reports whether the run itself explains that an object is gone.
func (s *session) sweptAway(t *trail) bool {
	namespace := s.byName[cluster.Ref{Resource: cluster.Namespaces, Name: t.ref.Namespace}.Key()]
	if namespace != nil && namespace.writes[len(namespace.writes)-1].Op == journal.Delete {
		return true
	}
	_, evicted := s.evicted[t.ref.UID]
	return evicted || t.writes[0].Generated != ""
}

// culprit names who changed a field. It costs a request, so only the first few
// of many are named.
func (s *session) culprit(ctx context.Context, ref cluster.Ref, path change.Path, already int) string {
	if already < 20 && ref.Resource != helmRelease {
		if object, err := cluster.Get(ctx, s.cluster, ref); err == nil && object != nil {
			return change.Culprit(object, path, cluster.FieldManager)
		}
	}
	return "another writer"
}
