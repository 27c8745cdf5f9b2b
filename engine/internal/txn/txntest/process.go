package txntest

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/engine/internal/backoff"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/txn"
)

// A Request is one that would store something.
type Request struct {
	// Object is the one that is written or evicted. For a part of a journal, it is a Secret.
	Object  cluster.Ref
	Journal bool
	// Send carries the request out, now or later.
	Send func() error
}

// A Process is one connection to a Cluster, and its txn.World.
type Process struct {
	txn.Real
	// Intercept, if set, stands between the process and each request that stores. It
	// sees one request at a time.
	Intercept func(Request) error

	cluster *Cluster
	turn    chan struct{}
	alive   context.Context
	die     context.CancelCauseFunc
}

var _ txn.World = (*Process)(nil)

// Connect returns a new process.
func (c *Cluster) Connect() *Process {
	p := &Process{cluster: c, turn: make(chan struct{}, 1)}
	p.alive, p.die = context.WithCancelCause(context.Background())
	return p
}

// Kill fails every later request, so that nothing more is heard of the process.
func (p *Process) Kill() error {
	p.die(fmt.Errorf("%w: the process was killed", cluster.ErrLockLost))
	return context.Cause(p.alive)
}

// Held returns a context that ends when the process is killed.
func (p *Process) Held() context.Context { return p.alive }

func (p *Process) request(r Request) error {
	p.turn <- struct{}{}
	defer func() { <-p.turn }()
	if err := context.Cause(p.alive); err != nil {
		return err
	}
	if p.Intercept == nil {
		return r.Send()
	}
	return p.Intercept(r)
}

// Write implements txn.World.
func (p *Process) Write(_ context.Context, w cluster.Write) (*cluster.Object, error) {
	stored := make(chan *cluster.Object, 1)
	err := p.request(Request{Object: w.Ref, Send: func() error {
		object, err := p.cluster.write(w)
		stored <- object
		return err
	}})
	if err != nil {
		return nil, err
	}
	return <-stored, nil
}

// Evict implements txn.World.
func (p *Process) Evict(_ context.Context, m cluster.Removal) error {
	return p.request(Request{Object: cluster.Pods.Ref(m.Pod), Send: func() error { return p.cluster.evict(m.Pod) }})
}

// Objects implements txn.World.
func (p *Process) Objects(_ context.Context, q cluster.Query) ([]*cluster.Object, error) {
	return p.cluster.list(q), context.Cause(p.alive)
}

// Typed implements txn.World.
func (p *Process) Typed(_ context.Context, q cluster.Query) (all []metav1.Object, _ error) {
	for _, object := range p.cluster.list(q) {
		typed, err := cluster.ToTyped(object)
		if err != nil {
			return nil, err
		}
		all = append(all, typed)
	}
	return all, context.Cause(p.alive)
}

// Await implements txn.World.
func (p *Process) Await(ctx context.Context, condition cluster.Condition) (cluster.Progress, error) {
	for {
		changed := p.cluster.nextChange()
		progress, err := condition(ctx, p)
		if err != nil || progress.Done() {
			return progress, err
		}
		select {
		case <-ctx.Done():
			return progress, ctx.Err()
		case <-changed:
		case <-time.After(time.Second):
		}
	}
}

// Pause implements txn.World.
func (p *Process) Pause(ctx context.Context, d time.Duration) error { return backoff.Sleep(ctx, d) }

// Resolve implements txn.World.
func (*Process) Resolve(_ context.Context, name string) (cluster.Resource, error) {
	return Catalog.Resolve(name)
}

// Schema implements txn.World. No schema is known.
func (*Process) Schema(context.Context, cluster.Resource) (*cluster.Schema, error) { return nil, nil }

// PossibleNodes implements txn.World.
func (*Process) PossibleNodes(pod *corev1.Pod) []string { return []string{pod.Spec.NodeName} }

// Admit implements txn.World. Every pod is admitted as it is.
func (*Process) Admit(_ context.Context, pod *corev1.Pod) (*corev1.Pod, error) { return pod, nil }

// May implements txn.World. Everything is allowed.
func (*Process) May(context.Context, cluster.Access) bool { return true }

// Releases implements txn.World. There is no Helm.
func (*Process) Releases() effect.Releases { return nil }

// Follow implements txn.World. No pod comes by itself.
func (*Process) Follow(context.Context, cluster.Query) (func() []*corev1.Pod, error) {
	return func() []*corev1.Pod { return nil }, nil
}
