package live

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/backoff"
	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
)

// Write implements cluster.Cluster.
func (c *Cluster) Write(ctx context.Context, w cluster.Write) (*cluster.Object, error) {
	c.readAheadOf(ctx, w.Ref)
	for started := time.Now(); ; {
		stored, err := c.send(ctx, w, nil)
		switch {
		case w.Ref.Resource == cluster.Definitions && err == nil:
			c.defined.Store(time.Now().UnixNano())
			c.mu.Lock()
			clear(c.schemas)
			c.mu.Unlock()
		case awaitsServiceAccount(err) && time.Since(started) < publication && backoff.Sleep(ctx, 100*time.Millisecond) == nil:
			continue
		case Transient(err):
			err = fmt.Errorf("%w: %w", cluster.ErrUncertain, err)
		}
		return stored, err
	}
}

// awaitsServiceAccount reports whether a pod came before its new namespace was ready.
func awaitsServiceAccount(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), `serviceaccount "default" not found`)
}

// DryRun is Write through schema validation and admission, storing nothing.
func (c *Cluster) DryRun(ctx context.Context, w cluster.Write) (*cluster.Object, error) {
	return c.send(context.WithValue(ctx, dryRunKey{}, true), w, []string{metav1.DryRunAll})
}

func (c *Cluster) send(ctx context.Context, w cluster.Write, dryRun []string) (*cluster.Object, error) {
	ctx = warning(ctx, w.Warn)
	client := c.dynamic.Resource(w.Ref.GVR()).Namespace(w.Ref.Namespace)
	if w.After == nil {
		policy := metav1.DeletePropagationBackground
		if w.Orphan {
			policy = metav1.DeletePropagationOrphan
		}
		return nil, client.Delete(ctx, w.Ref.Name, metav1.DeleteOptions{
			DryRun: dryRun, PropagationPolicy: &policy,
			Preconditions: &metav1.Preconditions{UID: new(w.Before.GetUID()), ResourceVersion: new(w.Before.GetResourceVersion())},
		})
	}
	f := feed{resource: w.Ref.Resource, noStatus: true}
	var stored runtime.Object
	var err error
	if w.Before == nil {
		stored, err = client.Create(ctx, w.After, metav1.CreateOptions{DryRun: dryRun, FieldManager: cluster.FieldManager, FieldValidation: metav1.FieldValidationStrict})
	} else {
		stored, err = c.patch(ctx, f, w, metav1.PatchOptions{DryRun: dryRun, FieldManager: cluster.FieldManager, FieldValidation: metav1.FieldValidationStrict})
	}
	if err != nil {
		return nil, err
	}
	object, err := f.lean(stored)
	if err != nil {
		return nil, err
	}
	return object.(*cluster.Object), nil
}

// patch sends only what differs, on condition that the object is still as read.
func (c *Cluster) patch(ctx context.Context, f feed, w cluster.Write, options metav1.PatchOptions) (runtime.Object, error) {
	patch := patchBetween(w.Before.Object, w.After.Object)
	delete(patch, "status")
	if version := w.Before.GetResourceVersion(); version != "" {
		change.Keys("metadata", "resourceVersion").Set(patch, version)
	}
	body, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	if !f.binary() {
		return c.dynamic.Resource(w.Ref.GVR()).Namespace(w.Ref.Namespace).Patch(ctx, w.Ref.Name, types.MergePatchType, body, options)
	}
	kind := types.MergePatchType
	if alsoStrategic(patch) {
		kind = types.StrategicMergePatchType // which costs the server a tenth less
	}
	return c.request("PATCH", w.Ref.Resource, w.Ref.Namespace).Name(w.Ref.Name).SetHeader("Content-Type", string(kind)).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).Body(body).Do(ctx).Get()
}

// alsoStrategic reports whether a node's merge patch means the same as a strategic
// one: it has no directive, and no list but the taints, which both replace whole.
func alsoStrategic(patch map[string]any) bool {
	for key, value := range patch {
		inner, _ := value.(map[string]any)
		list, isList := value.([]any)
		if isList && key != "taints" || strings.HasPrefix(key, "$") || !alsoStrategic(inner) {
			return false
		}
		for _, entry := range list {
			if taint, _ := entry.(map[string]any); !alsoStrategic(taint) {
				return false
			}
		}
	}
	return true
}

// patchBetween returns the RFC 7386 patch from before to after.
func patchBetween(before, after map[string]any) map[string]any {
	patch := map[string]any{}
	for key, was := range before {
		if was != nil && after[key] == nil {
			patch[key] = nil
		}
	}
	for key, is := range after {
		if change.Equal(before[key], is) {
			continue
		}
		was, wasMap := before[key].(map[string]any)
		if inner, isMap := is.(map[string]any); isMap && wasMap {
			is = patchBetween(was, inner)
		}
		patch[key] = is
	}
	return patch
}

// evictionRepeats sits out about 13 s of faults.
const evictionRepeats = 11

type denial struct {
	at  time.Time
	err *cluster.BudgetError
}

// Evict implements cluster.Cluster. A pod that was denied is asked for again at
// most once a second, however often this is called.
func (c *Cluster) Evict(ctx context.Context, removal cluster.Removal) error {
	pod := removal.Pod
	ctx = warning(ctx, removal.Warn)
	if last, denied := c.denials.Load(pod.UID); denied && time.Since(last.(denial).at) < time.Second {
		return last.(denial).err
	}
	// With the UID, asking again can never hit a replacement of the same name.
	options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}}
	pods := c.clients.CoreV1().Pods(pod.Namespace)
	var pauses backoff.Backoff
	for attempt := 0; ; attempt++ {
		var err error
		if removal.Cause == cluster.ByStuck {
			err = pods.Delete(ctx, pod.Name, options)
		} else {
			err = pods.EvictV1(ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}, DeleteOptions: &options})
		}
		gone := apierrors.IsNotFound(err) || apierrors.IsConflict(err) && strings.Contains(err.Error(), "UID")
		switch {
		case gone && attempt == 0:
			return cluster.ErrGone
		case gone, err == nil:
			return nil
		case apierrors.IsTooManyRequests(err), apierrors.IsConflict(err):
			return c.deny(pod, budgetReason(err))
		case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
			return c.deny(pod, "its namespace is being deleted, and takes it along")
		case strings.Contains(err.Error(), "more than one PodDisruptionBudget"):
			return cluster.ErrTwoBudgets
		case !Transient(err) || attempt == evictionRepeats || pauses.Wait(ctx) != nil:
			return err
		}
	}
}

func (c *Cluster) deny(pod *corev1.Pod, reason string) error {
	refusal := &cluster.BudgetError{Reason: reason}
	c.denials.Store(pod.UID, denial{time.Now(), refusal})
	return refusal
}

func budgetReason(err error) string {
	if cause, named := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); named {
		return cause.Message
	}
	return err.Error()
}
