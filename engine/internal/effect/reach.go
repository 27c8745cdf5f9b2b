package effect

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/workload"
)

// lookAhead records what an undo of the writes, and the check for harm, will need to know.
func (s *Step) lookAhead(ctx context.Context, due []*write, doomed []doom) error {
	if err := s.noteDependents(ctx, due); err != nil {
		return err
	}
	if err := s.noteLosses(ctx, due); err != nil {
		return err
	}
	pods := make([]*corev1.Pod, len(doomed))
	for i, d := range doomed {
		pods[i] = d.pod
	}
	affected, err := workload.Behind(ctx, s.Reader, pods)
	if err != nil {
		return err
	}
	struck, err := s.workloadsOfPods(ctx, due)
	if err != nil {
		return err
	}
	s.Needs.Recovery(struck...)
	affected = append(affected, struck...)
	for _, w := range due {
		reached, err := s.reachedBy(ctx, w)
		if err != nil {
			return err
		}
		s.Needs.Recovery(reached...)
		affected = append(append(affected, reached...), w.Steers...)
	}
	_, err = s.Affects(ctx, affected)
	return err
}

// reachedBy returns the workloads whose pods a write may replace or remove.
func (s *Step) reachedBy(ctx context.Context, w *write) ([]cluster.Ref, error) {
	switch {
	case w.before == nil, !change.TouchesSpec(w.intent.Fields) && !w.Consumed:
		return nil, nil
	case w.Ref.Resource == cluster.ReplicaSets, w.Ref.Kind == "ReplicationController":
		return []cluster.Ref{controllerOrSelf(w.Ref.Resource, w.before)}, nil
	case w.Ref.IsWorkload():
		return []cluster.Ref{w.intent.Object}, nil
	case w.Reactions != nil:
		return reacting(w.reactions()), nil
	case w.Ref.IsCustom():
		return s.operandsOf(ctx, w.intent.Object)
	}
	return nil, nil
}

// operandsOf returns the workloads that a custom resource owns. Most own none, so the
// right to look is not demanded.
func (s *Step) operandsOf(ctx context.Context, owner cluster.Ref) ([]cluster.Ref, error) {
	s.Needs.MayLook(owner.Namespace)
	owned, err := workload.Owned(ctx, s.Aside, owner, "")
	if apierrors.IsForbidden(err) {
		return nil, nil
	}
	return owned, err
}

// controllerOrSelf returns the Deployment that controls an object, or else the object.
func controllerOrSelf(resource cluster.Resource, object *cluster.Object) cluster.Ref {
	if owner := metav1.GetControllerOf(object); owner != nil && owner.Kind == cluster.Deployments.Kind {
		return cluster.Ref{Resource: cluster.Deployments, Namespace: object.GetNamespace(), Name: owner.Name, UID: owner.UID}
	}
	return resource.Ref(object)
}

// workloadsOfPods returns those whose pods the writes edit or delete, directly or with a
// node. A run that may not look at them does without.
func (s *Step) workloadsOfPods(ctx context.Context, due []*write) ([]cluster.Ref, error) {
	var pods []*corev1.Pod
	var nodes []string
	for _, w := range due {
		switch {
		case w.Ref.Resource == cluster.Nodes && w.Verb == Remove:
			nodes = append(nodes, w.Ref.Name)
		case w.Ref.Resource == cluster.Pods && w.before != nil:
			pods = append(pods, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
				Namespace: w.Ref.Namespace, UID: w.before.GetUID(), OwnerReferences: w.before.GetOwnerReferences(),
			}})
		}
	}
	var err error
	if nodes != nil {
		s.Needs.MayLook("")
		slices.Sort(nodes)
		pods, err = cluster.List[*corev1.Pod](ctx, s.Aside, cluster.Query{Resource: cluster.Pods, Nodes: nodes})
	}
	var refs []cluster.Ref
	if err == nil {
		refs, err = workload.Behind(ctx, s.Aside, pods)
	}
	if err == nil {
		_, err = workload.Survey(ctx, s.Aside, refs)
	}
	if cluster.Unreadable(err) {
		return nil, nil
	}
	return refs, err
}

func reacting(reactions []cluster.Reaction) []cluster.Ref {
	return cluster.RefsOf(reactions, func(r cluster.Reaction) cluster.Ref { return r.Workload })
}
