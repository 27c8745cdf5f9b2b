package live

import (
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/lock"
)

// What is in this file is all that can be stored without the lock.

// ReadLease implements lock.Leases. The time is that of this very answer, since the clocks
// of the runners may disagree.
func (c *Cluster) ReadLease(ctx context.Context, namespace string) (*coordinationv1.Lease, time.Time, error) {
	now := time.Now() // which stands unless the answer has a date
	ctx = context.WithValue(unguarded(ctx), dateKey{}, &now)
	lease, err := c.clients.CoordinationV1().Leases(namespace).Get(ctx, lock.Name, metav1.GetOptions{})
	if err != nil {
		return nil, now, ignore(err, apierrors.IsNotFound)
	}
	return lease, now, nil
}

// WriteLease implements lock.Leases. It creates the namespace if need be.
func (c *Cluster) WriteLease(ctx context.Context, lease *coordinationv1.Lease) error {
	stored, err := c.storeLease(unguarded(ctx), lease)
	if err == nil {
		c.leases.Store(stored.Namespace, stored.UID)
	}
	return err
}

func (c *Cluster) storeLease(ctx context.Context, lease *coordinationv1.Lease) (*coordinationv1.Lease, error) {
	leases := c.clients.CoordinationV1().Leases(lease.Namespace)
	if lease.ResourceVersion != "" {
		return leases.Update(ctx, lease, metav1.UpdateOptions{FieldManager: lock.FieldManager})
	}
	stored, err := leases.Create(ctx, lease, metav1.CreateOptions{FieldManager: lock.FieldManager})
	if !apierrors.IsNotFound(err) {
		return stored, err
	}
	if err := c.CreateStateNamespace(ctx, lease.Namespace); err != nil {
		return nil, err
	}
	return leases.Create(ctx, lease, metav1.CreateOptions{FieldManager: lock.FieldManager})
}

// CreateStateNamespace creates the namespace of a lock or of journals, unless it exists.
func (c *Cluster) CreateStateNamespace(ctx context.Context, name string) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	_, err := c.clients.CoreV1().Namespaces().Create(unguarded(ctx), namespace, metav1.CreateOptions{FieldManager: cluster.FieldManager})
	return ignore(err, apierrors.IsAlreadyExists)
}

// Post stores a request to a run.
func (c *Cluster) Post(ctx context.Context, request *corev1.ConfigMap) (cluster.Ref, error) {
	stored, err := c.clients.CoreV1().ConfigMaps(request.Namespace).Create(unguarded(ctx), request, metav1.CreateOptions{FieldManager: cluster.FieldManager})
	if err != nil {
		return cluster.Ref{}, err
	}
	return cluster.ConfigMaps.Ref(stored), nil
}

// Withdraw removes one.
func (c *Cluster) Withdraw(ctx context.Context, request cluster.Ref) error {
	return ignore(c.clients.CoreV1().ConfigMaps(request.Namespace).Delete(unguarded(ctx), request.Name, metav1.DeleteOptions{}), apierrors.IsNotFound)
}

// An Announcement is a Kubernetes Event about a run.
type Announcement struct {
	Namespace, Run, Reason, Message string
	Warning                         bool
}

// Announce records a Kubernetes Event on the namespace's Lease. It is a courtesy: the journal
// is the record.
func (c *Cluster) Announce(ctx context.Context, a Announcement) error {
	known, _ := c.leases.Load(a.Namespace)
	uid, _ := known.(types.UID)
	now := metav1.Now()
	event := &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("runbook-%s.%x", a.Run, now.UnixNano()), Labels: map[string]string{"runbook.dev/run": a.Run}},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: cluster.Leases.APIVersion(), Kind: cluster.Leases.Kind, Namespace: a.Namespace, Name: lock.Name, UID: uid,
		},
		Reason: a.Reason, Message: a.Message, Type: corev1.EventTypeNormal, Source: corev1.EventSource{Component: cluster.FieldManager},
		FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}
	if a.Warning {
		event.Type = corev1.EventTypeWarning
	}
	ctx, cancel := context.WithTimeout(unguarded(ctx), 2*time.Second)
	defer cancel()
	_, err := c.clients.CoreV1().Events(a.Namespace).Create(ctx, event, metav1.CreateOptions{})
	return err
}
