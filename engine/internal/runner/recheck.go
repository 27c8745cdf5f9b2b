package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/text"
	"github.com/runbook/runbook/engine/internal/workload"
)

// readTrails reads each object that the run has written. A Helm release is read
// as its values.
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
	found, err := cluster.GetAll(ctx, s.reader(s.cluster, false), refsOf(plain, func(t *trail) cluster.Ref { return t.ref }), true)
	for i, object := range found {
		if object != nil && object.GetUID() == plain[i].ref.UID {
			objects[plain[i]] = object
		}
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
		live, last := objects[t], t.writes[len(t.writes)-1]
		if last.Op == journal.Delete || live == nil && s.sweptAway(t) {
			continue
		} else if live == nil {
			faults = append(faults, fmt.Sprintf("%s was deleted or created anew after step %s changed it", t.ref, last.Step))
			continue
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
	}
	if faults != nil {
		return fmt.Errorf("a change did not hold: %s\nMake the change where that writer takes its values from, or stop it first", text.Fold(faults, "\n"))
	}
	return nil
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

// observeRestores records what operators have made of the fields that a rollback
// is to restore, so that it can tell their values from somebody's later edit.
func (s *session) observeRestores(ctx context.Context) error {
	for _, entry := range s.steps {
		for _, noted := range slices.Clone(entry.restores) {
			live, err := cluster.Get(ctx, s.cluster, noted.Object)
			if err != nil {
				return err
			}
			noted.Fields = slices.Clone(noted.Fields)
			for i, f := range noted.Fields {
				noted.Fields[i].After = f.Path.Get(fieldsOf(live))
			}
			noted.ResourceVersion = (&cluster.Object{Object: fieldsOf(live)}).GetResourceVersion()
			s.record(journal.Record{Type: journal.Noted, StepKey: entry.Key, Changes: []journal.Change{noted}})
		}
	}
	return nil
}

// moves says where the pods of the affected workloads were, and where they are.
func (s *session) moves(ctx context.Context) (moves []journal.Move) {
	baselines := s.baselines()
	workloads, _ := workload.Survey(ctx, s.cluster, refsOf(baselines, workloadOf)) // the picture is no reason to fail
	for i, w := range workloads {
		b := baselines[i]
		move := journal.Move{Workload: b.Workload, From: []string{}, To: []string{}, Replaced: len(b.Pods)}
		for _, pod := range b.Pods {
			if pod.Node != "" {
				move.From = append(move.From, pod.Node)
			}
		}
		for _, pod := range slices.DeleteFunc(w.Pods, workload.Terminating) {
			if b.Had(pod) {
				move.Replaced--
			}
			if pod.Spec.NodeName == "" {
				move.Pending++
			} else {
				move.To = append(move.To, pod.Spec.NodeName)
			}
		}
		slices.Sort(move.From)
		if slices.Sort(move.To); move.Replaced > 0 || !slices.Equal(move.From, move.To) {
			moves = append(moves, move)
		}
	}
	return moves
}
