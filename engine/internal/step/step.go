// Package step holds the kinds of step, one to a file. A step reads the cluster
// and describes what should change and what to wait for. It writes nothing
// itself, and never learns whether it is being run or rehearsed.
package step

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/eval"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/workload"
)

// An Action is a step of some kind, with its fields filled in. Run may be called
// again after a crash, and then carries on.
type Action interface {
	Run(ctx context.Context, r Runner) (Outputs, error)
}

// Outputs are what later steps see of a step, as plain data.
type Outputs = map[string]any

// A Runner carries out what a step describes, and keeps the record.
type Runner interface {
	cluster.Reader
	// Namespace is where targets are that name none.
	Namespace() string

	// Do has work done, such as effect.Edits, under the guards and on the record.
	Do(ctx context.Context, work effect.Work) error
	// Await waits for the condition, and evicts the pods that it asks to remove.
	Await(ctx context.Context, condition cluster.Condition) error
	// Aim fails unless the step may work on the objects that its target has picked.
	Aim(targets []cluster.Ref) error
	// Recover waits until the workloads that the step has affected are as available as they were.
	Recover(ctx context.Context) error
	// Pause waits, if anything was changed since the last pause. The time does not
	// count towards the step's timeout.
	Pause(ctx context.Context, d time.Duration) error
	// Sleep lets time pass, and tells the user why.
	Sleep(ctx context.Context, d time.Duration, why string) error
	// Ask puts a question to a person, and fails unless the answer is yes.
	Ask(ctx context.Context, message string) (Consent, error)
	// Extend adds to the step's timeout.
	Extend(d time.Duration)
	// Helm reads Helm releases.
	Helm() effect.Helm

	// Affects records the workloads as they are, the first time that it is told of
	// each, and returns all that the step has told it of.
	Affects(ctx context.Context, workloads []cluster.Ref) ([]workload.Baseline, error)
	// MayEvict says that the step evicts for that cause if it has to: pods of these
	// workloads or, given none, any pod.
	MayEvict(cause cluster.Cause, workloads ...cluster.Ref)
	// Restores has a rollback put these fields back as they are now.
	Restores(object cluster.Ref, fields []change.Field)
	// Paces, Drains and Outruns say what care the step takes, so that an undo takes it too.
	Paces(batch int, pause time.Duration)
	Drains(nodes []string)
	Outruns(workloads []cluster.Ref)
	// Warn tells the user something, and records it.
	Warn(format string, args ...any)
	// Asserted records a check.
	Asserted(Assertion)

	// Touched returns the objects that this step changed before it was interrupted.
	Touched() []cluster.Ref
	// Patched reports whether the run has changed this custom resource, or an object that
	// steers this workload, without seeing its operator act on that.
	Patched(uid types.UID) bool
	// IsSelf reports whether the run is going on inside this pod.
	IsSelf(pod *corev1.Pod) bool
}

// An Assertion is a check that a step made, and what it saw.
type Assertion struct {
	That   string
	Passed bool
	Saw    []Observation
}

// An Observation is a value that a check read, perhaps while checking one object.
type Observation struct{ Of, Name, Value string }

// ErrUnmet marks a failure that lies in the cluster's state rather than in the
// step, and that a write of unknown effect could therefore mend.
var ErrUnmet = errors.New("the cluster is not as the step expects")

type unmetError struct{ error }

func (unmetError) Is(target error) bool { return target == ErrUnmet }

// ErrHalfDone marks a failure that leaves something behind which must not stay,
// and so can be no mere warning.
var ErrHalfDone = errors.New("the step could not clean up after itself")

func unmet(format string, args ...any) error { return unmetError{fmt.Errorf(format, args...)} }

func kind[T any, P interface {
	*T
	Action
}](name string, role spec.Role, doc string, outputs eval.Names) spec.Kind {
	return spec.Kind{Name: name, Role: role, Doc: doc, Outputs: outputs, New: func() any { return P(new(T)) }, Guards: name == "assert"}
}

var givesObjects = eval.Names{"objects": eval.ListOf(eval.Type{})}

// Kinds is every kind of step, sorted by name.
var Kinds = []spec.Kind{
	kind[Annotate]("annotate", spec.Updates, "Sets or removes annotations.", nil),
	kind[Apply]("apply", spec.Acts, "Creates objects, or merges into those that exist. Undo deletes only what it created.", givesObjects),
	kind[Approval](ApprovalKind, spec.Checks, "Waits for `runbook approve ID`, or for a yes on the terminal. It fails at its timeout.", approvalOutputs),
	kind[Assert]("assert", spec.Checks, "Fails unless an expression holds, now.", nil),
	kind[Confirm]("confirm", spec.Checks, "Reads objects for later steps, and fails if they are not there.", givesObjects),
	kind[Cordon]("cordon", spec.Updates, "Marks nodes unschedulable.", nil),
	kind[Delete]("delete", spec.Acts, "Deletes objects and waits until they are gone. Undo creates them again.", nil),
	kind[Drain]("drain", spec.Acts, "Evicts the pods on nodes within their disruption budgets, and waits until their workloads are Ready elsewhere. It spares DaemonSet and mirror pods, and does not cordon.", nil),
	kind[Exec]("exec", spec.Runs, "Runs a command in one Ready pod of the target.", execOutputs),
	kind[Helm]("helm", spec.Acts, "Merges into a Helm release's values, keeping the others and its chart version.", helmOutputs),
	kind[HTTP]("http", spec.Runs, "Sends one HTTP request, to a URL or to a Service. The names in the answer's headers are spelt as in Content-Type, and its body is cut at 1 MiB.", httpOutputs),
	kind[Job]("job", spec.Runs, "Runs a Job once, and fails as soon as it fails. A Job that failed is kept, and one that succeeded is deleted.", jobOutputs),
	kind[Label]("label", spec.Updates, "Sets or removes labels.", nil),
	kind[Metric]("metric", spec.Checks, "Asks Prometheus or Thanos, and checks each series. No data, NaN, a partial answer or an error is never a pass.", nil),
	kind[Patch]("patch", spec.Updates, "Patches objects, with strict field validation.", nil),
	kind[Pause]("pause", spec.Checks, "Waits. The time does not count towards the timeout.", nil),
	kind[Place]("place", spec.Updates, "Adds placement to a pod template, to a Namespace's defaults, or at a path in a custom resource or a document, where it waits until the workloads' templates carry it. It keeps what is there.", nil),
	kind[Repoint]("repoint", spec.Updates, "Has pod templates that select one pool of nodes select another, in their nodeSelector and required node affinity. It keeps their other rules.", nil),
	kind[Restart]("restart", spec.Acts, "Replaces pods by eviction, one at a time, each Ready before the next.", nil),
	kind[Rollout]("rollout", spec.Checks, "Waits until every pod is of the new template and Ready, and the old ones are gone.", nil),
	kind[Scale]("scale", spec.Updates, "Scales Deployments, StatefulSets, ReplicaSets or custom resources with a scale subresource, and waits until new pods are available and surplus ones are gone.", nil),
	kind[Taint]("taint", spec.Updates, "Adds or removes node taints.", nil),
	kind[Uncordon]("uncordon", spec.Updates, "Marks nodes schedulable.", nil),
	kind[Verify]("verify", spec.Checks, "Checks the nodes that pods are really on. No pod at all is a failure.", nil),
	kind[Wait]("wait", spec.Checks, "Waits until an expression holds for every object. The objects need not exist yet.", givesObjects),
}
