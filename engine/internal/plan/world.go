package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/rehearsal"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/step"
	"github.com/runbook/runbook/engine/internal/txn"
)

// A world is the txn.World of a rehearsal. It follows the steps, and tells what they did
// show from what they could not.
type world struct {
	*rehearsal.Cluster
	rights   Rights
	releases effect.Releases
	allowed  []string
	// strict has every kind of finding block.
	strict  bool
	targets *Targets
	// rules holds what each step allows and denies, and unverified why some are that.
	rules      map[string]rules
	unverified map[string]string
	// earlier is, in a rollback, what was unverified on the way forward.
	earlier map[string]string
	// acted is the key of the latest action, which may have changed anything.
	acted string
	// hopes holds the steps that would change something, and fail unless an action has made way for them.
	hopes []journal.Step
	// playing is the kind of the step that is being played.
	playing string
	// forbidden is set if a step could not even read.
	forbidden bool
}

type rules struct{ allow, deny []string }

// newWorld copies the stage's source. Findings of the allowed kinds block no step.
func newWorld(s Stage, allowed []string) *world {
	copied := rehearsal.New(s.Source, s.Server)
	w := &world{
		Cluster: copied, rights: s.Rights, releases: copied.Releases(s.Helm), allowed: allowed, strict: s.terms.Strict,
		rules: map[string]rules{}, unverified: map[string]string{}, targets: newTargets(),
	}
	copied.Accepts = w.accepts
	return w
}

func (w *world) Releases() effect.Releases { return w.releases }

func (w *world) May(ctx context.Context, access cluster.Access) bool {
	return w.rights.May(ctx, access)
}

// Excuses lets a rehearsal go on where it may not, or cannot, look. Its plan says so.
func (w *world) Excuses(err error) bool { return cluster.Unreadable(err) }

// Follow finds nothing, since no pod comes to a copy by itself.
func (w *world) Follow(context.Context, cluster.Query) (func() []*corev1.Pod, error) {
	return func() []*corev1.Pod { return nil }, nil
}

// Patience is as good as endless: how long a rehearsal takes says nothing about the run.
func (w *world) Patience(time.Duration) time.Duration { return 24 * time.Hour }

// ReadsNodeOf makes the step doubtful if the pod may be elsewhere. Verify is the one
// kind that asks of every node that the pod may be on.
func (w *world) ReadsNodeOf(pod types.UID) {
	if w.playing != "verify" {
		w.DoubtNode(pod)
	}
}

func (w *world) Begin(task *spec.Task) {
	w.playing = task.Kind
	w.Cluster.Begin(task.Key)
	if _, known := w.rules[task.Key]; !known {
		w.rules[task.Key] = rules{allow: task.Allow, deny: task.Deny}
	}
}

func (w *world) End(ctx context.Context, task *spec.Task, result error) string {
	w.playing = ""
	doubts := w.Cluster.End(ctx)
	doubt := w.doubt(task, doubts, result)
	// A plan that calls itself verified binds every step.
	if doubt != "" || doubts.Absent != "" && len(w.unverified) > 0 {
		w.targets.open[groupOf(task)] = true
	}
	if task.Role == spec.Runs && !task.ReadOnly && doubt != "" {
		w.acted = task.Key
	}
	if doubt != "" {
		w.unverified[task.Key] = doubt
	}
	return doubt
}

func (w *world) doubt(task *spec.Task, doubts rehearsal.Doubts, err error) string {
	for _, key := range task.Needs {
		if w.unverified[key]+w.earlier[key] != "" {
			return fmt.Sprintf("it depends on step %s, which is unverified", key)
		}
	}
	stuck, isStuck := errors.AsType[*cluster.StuckError](err)
	_, notServed := errors.AsType[*cluster.NotServedError](err)
	switch {
	case isStuck && stuck.Certain:
		return ""
	case isStuck:
		doubt := strings.Replace(err.Error(), stuck.Error(), "only the run can show whether this comes about", 1)
		if task.Role != spec.Checks {
			doubt += "\nThe plan lacks whatever the step would change after that."
		}
		return doubt
	case errors.Is(err, cluster.ErrUnknowable):
		return err.Error()
	case cluster.LacksPermission(err):
		w.forbidden = true
		return err.Error()
	case err == nil && doubts.Accepted != "":
		return doubts.Accepted
	case err == nil && task.Key == txn.HealthKey && len(w.unverified) > 0:
		return "" // the plan is known to be open already
	case err == nil && (task.Role == spec.Checks || task.Kind == ""):
		return doubts.Present
	case errors.Is(err, step.ErrUnmet), notServed:
		if w.acted != "" && task.Role != spec.Checks {
			w.hopes = append(w.hopes, journal.Step{Key: task.Key, Name: task.Name, Message: err.Error()})
		}
		if why := cmp.Or(doubts.Present, doubts.Absent, w.unseenWork()); why != "" {
			return fmt.Sprintf("%v\nThat may change, since %s", err, why)
		}
	}
	return ""
}

func (w *world) unseenWork() string {
	if w.acted == "" {
		return ""
	}
	return fmt.Sprintf("what step %s runs is not rehearsed", w.acted)
}

// judged returns the findings, each saying whether it blocks.
func (w *world) judged(found []journal.Finding) []journal.Finding {
	findings := slices.Clone(found)
	for i, f := range findings {
		step, kind := w.rules[f.Step], string(f.Kind)
		blocking := f.Kind.Blocks() || w.strict || slices.Contains(step.deny, kind)
		findings[i].Allowed = blocking && (slices.Contains(w.allowed, kind) || slices.Contains(step.allow, kind))
		findings[i].Blocks = blocking && !findings[i].Allowed
	}
	return findings
}

// accepts reports whether the user has allowed what keeps a wait from ending. Such a user
// knows something that the rehearsal does not, such as that a node will arrive.
func (w *world) accepts(found []journal.Finding) bool {
	accepted := false
	for _, f := range w.judged(found) {
		if f.Blocks {
			return false
		}
		accepted = accepted || f.Allowed && f.Kind != journal.Unmanaged && f.Kind.Blocks()
	}
	return accepted
}
