// Package cluster is the narrow view of a cluster that the engine works
// through. The live and rehearsal packages implement it.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/placement"
)

// FieldManager is the name under which every write is made.
const FieldManager = "runbook"

// An Object is a whole object of any kind.
type Object = unstructured.Unstructured

// A Query picks objects of one resource. Each field that is set narrows it.
type Query struct {
	Resource  Resource
	Namespace string
	Name      string
	Selector  labels.Selector
	// Nodes, sorted, picks the pods that are bound to them.
	Nodes []string
	// Controller picks the objects that it controls. It is for a source that Indexes them.
	Controller types.UID
	// NoStatus lets the answer leave the objects' status out.
	NoStatus bool
	// Managers asks for the managedFields of a list's objects.
	Managers bool
	// Optional is set if the run can do without the answer.
	Optional bool
}

// Matches reports whether the query picks object, which is bound to node.
func (q Query) Matches(object metav1.Object, node string) bool {
	if q.Nodes != nil {
		if _, found := slices.BinarySearch(q.Nodes, node); !found {
			return false
		}
	}
	if q.Controller != "" && ControllerOf(object) != q.Controller {
		return false
	}
	return (q.Namespace == "" || q.Namespace == object.GetNamespace()) &&
		(q.Name == "" || q.Name == object.GetName()) &&
		(q.Selector == nil || q.Selector.Matches(labels.Set(object.GetLabels())))
}

// A Source answers queries: a live cluster, a snapshot, or a copy of either.
// Answers are sorted by namespace and name, and must not be modified. A name
// that does not exist is an empty answer, not an error.
type Source interface {
	// Resolve finds a resource by any of kubectl's spellings, or fails with a
	// *NotServedError.
	Resolve(ctx context.Context, name string) (Resource, error)
	// Schema returns the fields that a resource has, or nil if that is not known.
	Schema(ctx context.Context, resource Resource) (*Schema, error)
	// Objects returns whole objects. Only a query by name, or for Managers, gives managedFields.
	Objects(ctx context.Context, q Query) ([]*Object, error)
	// Typed returns built-in objects as their Go types, cut down by Trim.
	Typed(ctx context.Context, q Query) ([]metav1.Object, error)
}

// A Reader is all that a step can ask of a cluster.
type Reader interface {
	Source
	// PossibleNodes returns the nodes that a bound pod may be on, sorted. For a
	// pod that really exists, that is the one it is on.
	PossibleNodes(pod *corev1.Pod) []string
	// Admit returns the pod as admission would store it, and stores nothing.
	Admit(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error)
}

// A Cluster can also be changed and waited on. Only the runner holds one.
type Cluster interface {
	Reader
	// Write stores one change and returns the object as stored; nil for a
	// deletion. It fails with a conflict if the object is no longer w.Before,
	// and with ErrUncertain if the write may or may not have been stored.
	Write(ctx context.Context, w Write) (*Object, error)
	// Evict removes a pod through the Eviction API, unless it is stuck. It fails
	// with a *BudgetError while a disruption budget forbids that, or with ErrGone.
	Evict(ctx context.Context, removal Removal) error
	// Pause lets time pass.
	Pause(ctx context.Context, d time.Duration) error
	// Await calls the condition whenever something that it read has changed,
	// until it is done or fails. It returns the last progress, with ctx's error
	// if time ran out, or a *StuckError if nothing more can happen.
	Await(ctx context.Context, condition Condition) (Progress, error)
}

// A Write creates an object (no Before), deletes it (no After) or updates it.
type Write struct {
	Ref           Ref
	Before, After *Object
	// Orphan has a deletion keep what the object owns. Replaced is set if somebody is
	// meant to create the object again.
	Orphan, Replaced bool
	// Reversible is set if nothing is known that an undo could not bring back.
	Reversible bool
	// Consumed is set if an operator is meant to take the update away again.
	Consumed bool
	// Reactions is what an operator is expected to make of the write; nil if
	// nobody knows.
	Reactions []Reaction
	// Steers holds the workloads that follow the object, though it does not own them.
	Steers []Ref
	// Peers is how many writes are made together with this one, itself included.
	Peers int
	// Warn, if set, is called with each of the server's warnings about the write, or
	// about its dry run, before that returns.
	Warn func(warning string)
}

// A Reaction is the placement that an operator is expected to give a workload's template.
type Reaction struct {
	Workload  Ref
	Placement placement.Placement
	// Operator is what the expectation rests on.
	Operator placement.Operator
}

// A Condition looks at the cluster and says how far something has come.
type Condition func(ctx context.Context, r Reader) (Progress, error)

// Progress is a condition's answer. It is done when nothing is waited for.
type Progress struct {
	// Ready of Total things are as they should be.
	Ready, Total int
	// Waiting says what is not, and why.
	Waiting []string
	// On holds the UIDs of the pods and workloads that are waited for, and Awaits
	// those of the objects that somebody else has yet to change.
	On, Awaits []types.UID
	// Vital holds those of the pods that the wait cannot end without, however their workload began.
	Vital []types.UID
	// Warnings say what is not waited for, though it is not as it should be.
	Warnings []string
	// Remove lists the pods that must go for the wait to get any further.
	Remove []Removal
	// Clearing is set if the wait clears nodes. It concerns pods that only may be
	// on them, and so cannot be in Remove.
	Clearing *Clearing
}

// A Clearing says which pods are leaving which nodes.
type Clearing struct {
	Nodes []string
	// Picks is nil if all pods leave but those of DaemonSets.
	Picks func(*corev1.Pod) bool
}

// Done reports whether the wait is over.
func (p Progress) Done() bool { return len(p.Waiting) == 0 }

// Wait adds something that is waited for.
func (p *Progress) Wait(on types.UID, format string, args ...any) {
	p.Waiting = append(p.Waiting, fmt.Sprintf(format, args...))
	p.On = append(p.On, on)
}

// WaitForOthers adds an object that an operator, or anybody, has yet to change.
func (p *Progress) WaitForOthers(on types.UID, format string, args ...any) {
	p.Waiting = append(p.Waiting, fmt.Sprintf(format, args...))
	p.Awaits = append(p.Awaits, on)
}

// Add takes in the progress of another part of the same wait.
func (p *Progress) Add(other Progress) {
	p.Ready += other.Ready
	p.Total += other.Total
	p.Waiting = append(p.Waiting, other.Waiting...)
	p.Warnings = append(p.Warnings, other.Warnings...)
	p.On = append(p.On, other.On...)
	p.Awaits = append(p.Awaits, other.Awaits...)
	p.Vital = append(p.Vital, other.Vital...)
	p.Remove = append(p.Remove, other.Remove...)
}

// A Removal asks for a pod to be evicted.
type Removal struct {
	Pod   *corev1.Pod
	Cause Cause
	// Warn, if set, is called with each of the server's warnings about the request.
	Warn func(warning string)
}

// A Cause says why a pod is removed.
type Cause string

// The causes of a removal.
const (
	ByDrain    Cause = "drain"    // evicted to clear its node
	ByRestart  Cause = "restart"  // evicted to be replaced
	ByDeadlock Cause = "deadlock" // evicted because its replacement needs its place
	ByStuck    Cause = "stuck"    // deleted: not running, and its StatefulSet will not replace it
	ByTaint    Cause = "taint"    // deleted by Kubernetes, for a NoExecute taint
)

var (
	// ErrUncertain marks a write whose answer was lost.
	ErrUncertain = errors.New("the API server did not say whether the write was stored")
	// ErrLockLost fails every write once the lock is no longer ours.
	ErrLockLost = errors.New("the lock is lost")
	// ErrGone says that a pod was gone before it could be evicted.
	ErrGone = errors.New("the pod is already gone")
	// ErrTwoBudgets is the Eviction API's refusal to choose between budgets.
	ErrTwoBudgets = errors.New("it has more than one PodDisruptionBudget, so it can never be evicted; make their selectors distinct")
	// ErrUnknowable marks a question that a rehearsal has no answer to.
	ErrUnknowable = errors.New("not known before the run")
)

// A BudgetError says why a pod may not be evicted yet.
type BudgetError struct{ Reason string }

func (e *BudgetError) Error() string { return e.Reason }

// A StuckError ends a rehearsed wait that is not met.
type StuckError struct {
	// Certain is false if something that is not modelled may yet meet it.
	Certain bool
}

func (e *StuckError) Error() string { return "it would wait in vain until its timeout" }
