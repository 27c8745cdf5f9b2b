package txntest

import (
	"context"
	"errors"
	"strconv"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/runbook/runbook/engine/internal/cluster"
)

// ReadLease implements lock.Leases.
func (p *Process) ReadLease(_ context.Context, namespace string) (*coordinationv1.Lease, time.Time, error) {
	c := p.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.leases[namespace].DeepCopy(), time.Now().Truncate(time.Second), context.Cause(p.alive)
}

// WriteLease implements lock.Leases. Intercept does not see it.
func (p *Process) WriteLease(_ context.Context, lease *coordinationv1.Lease) error {
	if err := context.Cause(p.alive); err != nil {
		return err
	}
	c := p.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	if stored := c.leases[lease.Namespace]; ptr.Deref(stored, coordinationv1.Lease{}).ResourceVersion != lease.ResourceVersion {
		return apierrors.NewConflict(cluster.Leases.GVR().GroupResource(), lease.Name, errors.New("the object has been modified"))
	}
	c.version++
	c.leases[lease.Namespace] = lease.DeepCopy()
	c.leases[lease.Namespace].ResourceVersion = strconv.Itoa(c.version)
	return nil
}

// BreakLocks deletes every Lease, which saves the wait for a killed process's seat to lapse.
func (c *Cluster) BreakLocks() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.leases)
}

// Post stores a request to a run.
func (p *Process) Post(_ context.Context, request *corev1.ConfigMap) (cluster.Ref, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(request)
	if err != nil {
		return cluster.Ref{}, err
	}
	c, object := p.cluster, &cluster.Object{Object: fields}
	c.mu.Lock()
	defer c.mu.Unlock()
	object.SetKind(cluster.ConfigMaps.Kind)
	object.SetName(request.GenerateName + strconv.Itoa(c.version))
	object.SetCreationTimestamp(metav1.Now())
	c.put(keyOf(object), object)
	return cluster.ConfigMaps.Ref(object), nil
}

// Withdraw removes one.
func (p *Process) Withdraw(_ context.Context, request cluster.Ref) error {
	c := p.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	c.put(request.Key(), nil)
	return nil
}
