package step

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/workload"
)

// A scaler says where the objects of a resource keep their number of pods.
type scaler struct {
	wanted change.Path
	// actual and selector are set only for a custom resource, which may lack the second.
	actual, selector change.Path
}

var scalableKinds = []string{cluster.Deployments.Kind, cluster.StatefulSets.Kind, cluster.ReplicaSets.Kind, "ReplicationController"}

// scalersOf fails unless every one of the objects can be scaled.
func scalersOf(ctx context.Context, r cluster.Source, objects []found) (map[cluster.Resource]scaler, error) {
	scalers := map[cluster.Resource]scaler{}
	for _, object := range objects {
		if err := checkOwner(object); err != nil {
			return nil, err
		}
		resource := object.ref.Resource
		switch _, known := scalers[resource]; {
		case known:
		case resource.IsCustom():
			custom, err := customScaler(ctx, r, resource)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", object.ref, err)
			}
			scalers[resource] = custom
		case slices.Contains(scalableKinds, resource.Kind):
			scalers[resource] = scaler{wanted: change.Keys("spec", "replicas")}
		default:
			return nil, fmt.Errorf("%s has no replicas; scale fits Deployments, StatefulSets, ReplicaSets and custom resources with a scale subresource", object.ref)
		}
	}
	return scalers, nil
}

// customScaler reads the paths of a scale subresource from its CRD.
func customScaler(ctx context.Context, r cluster.Source, resource cluster.Resource) (scaler, error) {
	const instead = "set its number of pods with a patch step, and follow that with a wait step"
	crd, err := cluster.Get(ctx, r, cluster.Ref{Resource: cluster.Definitions, Name: resource.Name()})
	if err != nil {
		return scaler{}, fmt.Errorf("reading its CRD, which says where its number of pods is: %w", err)
	}
	if crd == nil {
		return scaler{}, fmt.Errorf("there is no CRD %s to say where its number of pods is; %s", resource.Name(), instead)
	}
	versions, _ := change.Keys("spec", "versions").Get(crd.Object).([]any)
	for _, entry := range versions {
		version, _ := entry.(map[string]any)
		path := func(name string) change.Path {
			dotted, _, _ := unstructured.NestedString(version, "subresources", "scale", name)
			if dotted == "" {
				return nil
			}
			return change.Keys(strings.Split(strings.TrimPrefix(dotted, "."), ".")...)
		}
		s := scaler{wanted: path("specReplicasPath"), actual: path("statusReplicasPath"), selector: path("labelSelectorPath")}
		if version["name"] == resource.Version && s.wanted != nil && s.actual != nil {
			return s, nil
		}
	}
	return scaler{}, fmt.Errorf("its CRD has no scale subresource in %s; %s", resource.Version, instead)
}

// followed waits until a custom resource's operator reports the count that is wanted,
// and then for the pods.
func (s scaler) followed(ref cluster.Ref, baselines []workload.Baseline) cluster.Condition {
	return func(ctx context.Context, r cluster.Reader) (p cluster.Progress, _ error) {
		object, err := cluster.Get(ctx, r, ref)
		if err != nil || object == nil {
			return p, err // the run's last check reports that it has gone
		}
		wanted, _ := s.wanted.Get(object.Object).(int64)
		actual, _ := s.actual.Get(object.Object).(int64)
		observed, says, _ := unstructured.NestedInt64(object.Object, "status", "observedGeneration")
		if actual != wanted || says && observed < object.GetGeneration() {
			p.WaitForOthers(ref.UID, "%s: its operator has not finished scaling it to %d; %s is %d", ref, wanted, s.actual, actual)
			return p, nil
		}
		owned, err := workload.Owned(ctx, r, ref, "")
		if err != nil {
			return p, err
		}
		p, err = scaled(owned, baselines)(ctx, r)
		if err != nil {
			return p, err
		}
		pods, err := s.otherPods(ctx, r, ref, object, owned)
		p.Add(settled(pods, int(wanted), ref))
		return p, err
	}
}

// otherPods returns the pods of a custom resource that none of its workloads accounts for.
func (s scaler) otherPods(ctx context.Context, r cluster.Reader, ref cluster.Ref, object *cluster.Object, owned []cluster.Ref) ([]*corev1.Pod, error) {
	selector := labels.Nothing()
	if s.selector != nil {
		written, _ := s.selector.Get(object.Object).(string)
		if parsed, err := labels.Parse(written); err == nil && written != "" {
			selector = parsed
		}
	}
	pods, err := cluster.List[*corev1.Pod](ctx, r, cluster.Query{Resource: cluster.Pods, Namespace: ref.Namespace})
	if err != nil {
		return nil, err
	}
	pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool {
		return workload.Finished(pod) || !metav1.IsControlledBy(pod, object) && !selector.Matches(labels.Set(pod.Labels))
	})
	controllers, err := workload.Of(ctx, r, pods)
	return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return slices.Contains(owned, controllers[pod.UID]) }), err
}

// settled waits while one of the pods is on its way in or out, or any is left where none is wanted.
func settled(pods []*corev1.Pod, wanted int, owner cluster.Ref) (p cluster.Progress) {
	for _, pod := range pods {
		switch {
		case workload.Terminating(pod) || !workload.Ready(pod):
			p.WaitForOthers(owner.UID, "%s", workload.Trouble(pod))
		case wanted == 0:
			p.WaitForOthers(owner.UID, "%s still has %s", owner, cluster.Pods.Ref(pod))
		}
	}
	return p
}
