package live

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/utils/ptr"

	"github.com/runbook/runbook/engine/internal/backoff"
	"github.com/runbook/runbook/engine/internal/cluster"
)

const (
	// LockName is the Lease's name in the state namespace.
	LockName = "runbook"

	// A successor waits leaseDuration. The holder stops writing sooner, after
	// validity, which leaves time for a request that is under way to end.
	leaseDuration = 24 * time.Second
	validity      = 19 * time.Second
	renewEvery    = 3 * time.Second
	// minRequest is the least time that a write is given.
	minRequest = 3 * time.Second
	// maxLapse is how long a write waits for a lease that cannot be renewed.
	maxLapse = 90 * time.Second

	runAnnotation  = "runbook.dev/run"
	userAnnotation = "runbook.dev/user"
)

// A Holder is who has the lock, or wants it.
type Holder struct {
	Run, User, Host string
	// Alive is set once the holder has been seen to renew.
	Alive bool
}

// Error says who holds the lock.
func (h *Holder) Error() string {
	return fmt.Sprintf("the lock is held by run %s (%s on %s)", h.Run, h.User, h.Host)
}

// A Lock lets one run at a time write to the cluster.
type Lock struct {
	c         *Cluster
	namespace string
	leases    coordinationclient.LeaseInterface
	identity  string
	// held ends, with the reason, when the lock is no longer ours.
	held context.Context
	lose context.CancelCauseFunc
	kept sync.WaitGroup

	mu      sync.Mutex
	lease   *coordinationv1.Lease
	until   time.Time // on the monotonic clock
	renewed chan struct{}
}

// HolderOf returns who holds the lock in a namespace, or nil.
func (c *Cluster) HolderOf(ctx context.Context, namespace string) (*Holder, error) {
	lease, err := c.clients.CoordinationV1().Leases(namespace).Get(ctx, LockName, metav1.GetOptions{})
	if err != nil {
		return nil, ignore(err, apierrors.IsNotFound)
	}
	return c.holder(lease), nil
}

// holder is nil for a lease that is free or has run out. That is judged by the
// server's clock alone, since the holder's and ours may disagree.
func (c *Cluster) holder(lease *coordinationv1.Lease) *Holder {
	var written time.Time
	for _, entry := range lease.ManagedFields {
		if entry.Time != nil && entry.Time.After(written) {
			written = entry.Time.Time
		}
	}
	identity := ptr.Deref(lease.Spec.HolderIdentity, "")
	if identity == "" || !written.IsZero() && c.transport.serverTime().Sub(written) > leaseDuration+time.Second {
		return nil
	}
	return &Holder{Run: lease.Annotations[runAnnotation], User: lease.Annotations[userAnnotation], Host: identity}
}

// Acquire takes the lock, creating its namespace if need be. While another holds
// it, wait says whether to keep trying; if not, the error is that *Holder.
func (c *Cluster) Acquire(ctx context.Context, namespace string, as Holder, wait func(*Holder) bool) (*Lock, error) {
	l := &Lock{
		c: c, namespace: namespace, leases: c.clients.CoordinationV1().Leases(namespace),
		identity: as.Host + "/" + rand.Text()[:8], renewed: make(chan struct{}),
	}
	var seen struct {
		version, identity string
		at                time.Time
	}
	for ctx, failures := unguarded(ctx), 0; ; {
		lease, err := l.leases.Get(ctx, LockName, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			lease, err = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: LockName}}, nil
		}
		if err != nil {
			return nil, fmt.Errorf("reading the lock in namespace %s: %w", namespace, err)
		}
		holder := c.holder(lease)
		if holder != nil && lease.ResourceVersion != seen.version {
			holder.Alive = seen.identity != ""
			seen.version, seen.identity, seen.at = lease.ResourceVersion, holder.Host, time.Now()
		}
		if holder == nil || holder.Host == l.identity || time.Since(seen.at) > leaseDuration {
			err := l.take(ctx, lease, as)
			if err == nil {
				break
			}
			failures++
			if failures > 10 || !Transient(err) && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
				return nil, fmt.Errorf("taking the lock in namespace %s: %w", namespace, err)
			}
		} else if !wait(holder) {
			return nil, holder
		}
		if err := backoff.Sleep(ctx, 250*time.Millisecond); err != nil {
			return nil, err
		}
	}
	l.held, l.lose = context.WithCancelCause(unguarded(context.Background()))
	l.kept.Go(l.keep)
	c.transport.lock.Store(l)
	return l, nil
}

func (l *Lock) take(ctx context.Context, lease *coordinationv1.Lease, as Holder) error {
	lease.Annotations = map[string]string{runAnnotation: as.Run, userAnnotation: as.User}
	lease.Spec = coordinationv1.LeaseSpec{
		HolderIdentity: &l.identity, LeaseDurationSeconds: new(int32(leaseDuration.Seconds())), AcquireTime: new(metav1.NowMicro()),
	}
	err := l.store(ctx, lease)
	if apierrors.IsNotFound(err) && lease.ResourceVersion == "" {
		err = l.c.CreateStateNamespace(ctx, l.namespace)
		if err == nil {
			err = l.store(ctx, lease)
		}
	}
	return err
}

// CreateStateNamespace creates the namespace of the lock and the journals, unless it
// exists. It is the one thing that can be stored without the lock.
func (c *Cluster) CreateStateNamespace(ctx context.Context, name string) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	_, err := c.clients.CoreV1().Namespaces().Create(unguarded(ctx), namespace, metav1.CreateOptions{FieldManager: cluster.FieldManager})
	return ignore(err, apierrors.IsAlreadyExists)
}

// store writes the lease as renewed now. Our time runs from before the request.
func (l *Lock) store(ctx context.Context, lease *coordinationv1.Lease) (err error) {
	started := time.Now()
	lease.Spec.RenewTime = new(metav1.NowMicro())
	if lease.ResourceVersion == "" {
		lease, err = l.leases.Create(ctx, lease, metav1.CreateOptions{FieldManager: cluster.FieldManager})
	} else {
		lease, err = l.leases.Update(ctx, lease, metav1.UpdateOptions{FieldManager: cluster.FieldManager})
	}
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.renewed)
	l.lease, l.until, l.renewed = lease, started.Add(validity), make(chan struct{})
	return nil
}

// keep renews the lease. One that lapsed in an outage is ours again if nobody has
// taken it meanwhile.
func (l *Lock) keep() {
	for delay := renewEvery; backoff.Sleep(l.held, delay) == nil; {
		ctx, cancel := context.WithTimeout(l.held, 2*renewEvery)
		err := l.rewrite(ctx, func(*coordinationv1.Lease) {})
		cancel()
		switch {
		case err == nil:
			delay = renewEvery
		case errors.Is(err, cluster.ErrLockLost):
			l.lose(err)
		default:
			delay = 250 * time.Millisecond
		}
	}
}

// rewrite edits the lease if it is still ours.
func (l *Lock) rewrite(ctx context.Context, edit func(*coordinationv1.Lease)) error {
	lease, err := l.leases.Get(ctx, LockName, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return fmt.Errorf("%w: its Lease was deleted", cluster.ErrLockLost)
	case err != nil:
		return err
	case ptr.Deref(lease.Spec.HolderIdentity, "") != l.identity:
		return fmt.Errorf("%w: run %s has taken it", cluster.ErrLockLost, lease.Annotations[runAnnotation])
	}
	edit(lease)
	return l.store(ctx, lease)
}

// hold waits until the lease is good for a write, and returns when that must end.
func (l *Lock) hold(ctx context.Context) (time.Time, error) {
	if l == nil {
		return time.Time{}, fmt.Errorf("%w: it was never taken", cluster.ErrLockLost)
	}
	for giveUp := time.Now().Add(maxLapse); l.held.Err() == nil; {
		l.mu.Lock()
		until, renewed := l.until, l.renewed
		l.mu.Unlock()
		if time.Until(until) > minRequest {
			return until, nil
		}
		select {
		case <-ctx.Done():
			return time.Time{}, ctx.Err()
		case <-time.After(time.Until(giveUp)):
			l.lose(fmt.Errorf("%w: the API server has not renewed it for %s", cluster.ErrLockLost, maxLapse))
		case <-l.held.Done():
		case <-renewed:
		}
	}
	return time.Time{}, context.Cause(l.held)
}

// Held returns a context that ends, with the reason, when the lock is lost.
func (l *Lock) Held() context.Context { return l.held }

// Release frees the lock. If that fails, it runs out by itself.
func (l *Lock) Release() {
	ours := l.held.Err() == nil
	l.lose(fmt.Errorf("%w: it was released", cluster.ErrLockLost))
	l.kept.Wait()
	ctx, cancel := context.WithTimeout(unguarded(context.Background()), 2*time.Second)
	defer cancel()
	for ours {
		err := l.rewrite(ctx, func(lease *coordinationv1.Lease) { lease.Spec.HolderIdentity = nil })
		ours = err != nil && !errors.Is(err, cluster.ErrLockLost) && backoff.Sleep(ctx, 100*time.Millisecond) == nil
	}
}

// An Announcement is a Kubernetes Event about a run.
type Announcement struct {
	Run, Reason, Message string
	Warning              bool
}

// Announce records a Kubernetes Event on the Lease. It is a courtesy: the journal
// is the record.
func (l *Lock) Announce(ctx context.Context, a Announcement) error {
	l.mu.Lock()
	uid := l.lease.UID
	l.mu.Unlock()
	now := metav1.Now()
	event := &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("runbook-%s.%x", a.Run, now.UnixNano()), Labels: map[string]string{runAnnotation: a.Run}},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: cluster.Leases.APIVersion(), Kind: cluster.Leases.Kind, Namespace: l.namespace, Name: LockName, UID: uid,
		},
		Reason: a.Reason, Message: a.Message, Type: corev1.EventTypeNormal, Source: corev1.EventSource{Component: cluster.FieldManager},
		FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}
	if a.Warning {
		event.Type = corev1.EventTypeWarning
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	_, err := l.c.clients.CoreV1().Events(l.namespace).Create(ctx, event, metav1.CreateOptions{})
	return err
}
