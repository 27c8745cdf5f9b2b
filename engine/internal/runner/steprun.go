package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/step"
	"github.com/runbook/runbook/engine/internal/text"
	"github.com/runbook/runbook/engine/internal/workload"
)

// A stepRun is the step.Runner of one step, or of its undoing.
type stepRun struct {
	reader
	*session
	entry *stepEntry

	timer    *time.Timer
	deadline time.Time
	// waited is set once the step has paused, waited or lost a reply, and unpaused if
	// it has changed something since its last pause.
	waited, unpaused bool
	// written holds the objects as the step's writes have left them.
	written map[cluster.Key]*cluster.Object
	stores  map[string][]ownedStore
}

var _ step.Runner = (*stepRun)(nil)

// runStep calls do under a timeout, and words its failure if that runs out.
func (s *session) runStep(ctx context.Context, key string, timeout time.Duration, do func(context.Context, *stepRun) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if s.watcher != nil {
		timeout = 24 * time.Hour // how long a rehearsal takes says nothing about the run
	}
	r := &stepRun{
		reader: s.reader(s.cluster, false), session: s, entry: s.step(key), deadline: time.Now().Add(timeout),
		written: map[cluster.Key]*cluster.Object{}, stores: map[string][]ownedStore{},
	}
	r.timer = time.AfterFunc(timeout, func() { cancel(fmt.Errorf("timed out after %s", timeout)) })
	defer r.timer.Stop()
	err := do(ctx, r)
	cause, unfinished := context.Cause(ctx), (*waitError)(nil)
	switch {
	case err == nil || cause == nil:
		return err
	case errors.Is(err, step.ErrHalfDone):
		return fmt.Errorf("%w: %w", cause, err)
	case errors.Is(cause, errInterrupted):
		return cause // what it was waiting for is not at fault
	case errors.As(err, &unfinished):
		return &waitError{cause, unfinished.waiting}
	case errors.Is(err, context.Canceled) || errors.Is(err, cause):
		return cause
	}
	return fmt.Errorf("%w: %w", cause, err)
}

// A waitError says what a wait that did not end was waiting for.
type waitError struct {
	cause   error
	waiting []string
}

func (e *waitError) Unwrap() error { return e.cause }

func (e *waitError) Error() string {
	return strings.TrimSuffix(e.cause.Error()+": "+text.Fold(e.waiting, "\n"), ": ")
}

// A reader is a cluster as a step reads it. It keeps secrets secret and, in a
// rehearsal, notes the permissions that are used.
type reader struct {
	cluster.Reader
	s        *session
	watching bool
}

func (s *session) reader(from cluster.Reader, watching bool) reader { return reader{from, s, watching} }

func (r reader) Objects(ctx context.Context, q cluster.Query) ([]*cluster.Object, error) {
	r.s.needs().read(q, r.watching)
	objects, err := r.Reader.Objects(ctx, q)
	if w := r.s.watcher; w != nil && cluster.LacksPermission(err) && w.playing.Role == spec.Updates {
		// The step gets no further, but what it was reading is what it would edit.
		w.needs.require(q.Resource.Access("patch", q.Namespace, q.Name))
	}
	for _, object := range objects {
		r.s.conceal(object.Object)
	}
	return objects, err
}

func (r reader) Typed(ctx context.Context, q cluster.Query) ([]metav1.Object, error) {
	r.s.needs().read(q, r.watching)
	return r.Reader.Typed(ctx, q)
}

func (r reader) Admit(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
	r.s.needs().require(cluster.Pods.Access("create", pod.Namespace, ""))
	return r.Reader.Admit(ctx, pod)
}

func (r *stepRun) Namespace() string { return r.start.Start.Namespace }

func (r *stepRun) IsSelf(pod *corev1.Pod) bool { return pod.UID == r.opts.OwnPod }

func (r *stepRun) Touched() []cluster.Ref { return refsOf(journal.Net(r.entry.changes), objectOf) }

func (r *stepRun) Patched(uid types.UID) bool {
	patched := false
	for _, entry := range r.steps {
		for _, c := range entry.changes {
			if c.Object.UID == uid && c.Op == journal.Update && c.Object.IsCustom() && touchesSpec(c.Fields) {
				patched = entry.Kind != "place"
			}
		}
	}
	return patched
}

func touchesSpec(fields []change.Field) bool {
	return slices.ContainsFunc(fields, func(f change.Field) bool { return f.Path[0].Name != "metadata" })
}

func (r *stepRun) Pause(ctx context.Context, d time.Duration) error {
	if !r.unpaused {
		return nil
	}
	r.waited, r.unpaused, r.deadline = true, false, r.deadline.Add(d)
	if r.timer.Stop() {
		r.timer.Reset(time.Until(r.deadline))
	}
	if err := r.flush(); err != nil {
		return err
	}
	r.report(cluster.Progress{Waiting: []string{fmt.Sprintf("pausing for %s before the next batch", d)}})
	return r.cluster.Pause(ctx, d)
}

func (r *stepRun) report(p cluster.Progress) {
	const shown = 100
	waiting := make([]string, min(len(p.Waiting), shown))
	for i := range waiting {
		waiting[i] = r.journal.Secrets.Mask(p.Waiting[i])
	}
	r.opts.Observe(Event{Progress: &Progress{StepKey: r.entry.Key, Ready: p.Ready, Total: p.Total, Waiting: waiting}})
}

func (r *stepRun) Affects(ctx context.Context, refs []cluster.Ref) ([]workload.Baseline, error) {
	known := map[cluster.Key]bool{}
	for _, b := range r.entry.baselines {
		known[b.Workload.Key()] = true
	}
	fresh := slices.DeleteFunc(slices.Clone(refs), func(ref cluster.Ref) bool {
		was := known[ref.Key()]
		known[ref.Key()] = true
		return was
	})
	workloads, err := workload.Survey(ctx, r.reader, fresh)
	if errors.Is(err, cluster.ErrUnknowable) {
		err = nil // a snapshot without pods can still show the edit
	}
	var baselines []workload.Baseline
	for _, w := range workloads {
		if w.Object != nil {
			baselines = append(baselines, w.Baseline())
		}
	}
	if baselines != nil {
		r.record(journal.Record{Type: journal.Surveyed, StepKey: r.entry.Key, Baselines: baselines})
	}
	return r.entry.baselines, err
}

func (r *stepRun) MayEvict(cause cluster.Cause, workloads ...cluster.Ref) {
	r.needs().evictions(workloads)
	if r.watcher != nil && cause == cluster.ByDeadlock {
		for _, ref := range workloads {
			r.watcher.mayFree[ref.Key()] = r.entry.Key
		}
	}
}

func (r *stepRun) Asserted(that string, passed bool, saw []step.Observation) {
	assertion := &journal.Assertion{That: that, Passed: passed}
	for _, o := range saw {
		assertion.Saw = append(assertion.Saw, journal.Observation(o))
	}
	r.record(journal.Record{Type: journal.Checked, StepKey: r.entry.Key, Assertion: assertion})
}
