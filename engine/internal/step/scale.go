package step

import (
	"context"
	"fmt"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/workload"
)

// Scale sets how many pods workloads have.
type Scale struct {
	Target
	Replicas int32 `json:"replicas" required:"true" doc:"How many pods each object is to have."`
	Pacing
}

// Validate refuses a negative count.
func (s *Scale) Validate() error {
	if s.Replicas < 0 {
		return spec.Faultf("replicas", "replicas is %d; give the number of pods to have, which is 0 or more", s.Replicas)
	}
	return s.Target.Validate()
}

// Run implements Action.
func (s *Scale) Run(ctx context.Context, r Runner) (Outputs, error) {
	objects, err := s.findToEdit(ctx, r)
	if err != nil {
		return nil, err
	}
	// These reads go past the runner, which takes a refused read for a target to be edited.
	var scalers map[cluster.Resource]scaler
	err = r.Do(ctx, func(ctx context.Context, at *effect.Step) (err error) {
		scalers, err = scalersOf(ctx, at.Reader, objects)
		if err != nil {
			return err
		}
		return s.warnOfAutoscalers(ctx, at.Run, objects)
	})
	if err != nil {
		return nil, err
	}
	return nil, inBatches(ctx, r, s.Pacing, objects, func(batch []found) error { return s.scale(ctx, r, batch, scalers) })
}

func (s *Scale) scale(ctx context.Context, r Runner, batch []found, scalers map[cluster.Resource]scaler) error {
	edits := s.edits(batch, effect.Edit{})
	for i, object := range batch {
		edits[i].Mutate = func(fields map[string]any) error {
			scalers[object.ref.Resource].wanted.Set(fields, int64(s.Replicas))
			return nil
		}
	}
	if err := r.Do(ctx, effect.Edits(edits...)); err != nil {
		return err
	}
	baselines, err := r.Affects(ctx, nil)
	if err != nil {
		return err
	}
	var conditions []cluster.Condition
	var builtIn []cluster.Ref
	for _, object := range batch {
		if object.ref.IsCustom() {
			conditions = append(conditions, scalers[object.ref.Resource].followed(object.ref, baselines))
		} else {
			builtIn = append(builtIn, object.ref)
		}
	}
	return r.Await(ctx, allOf(append(conditions, scaled(builtIn, baselines))))
}

// scaled waits until the workloads have the pods that they want. One without a baseline
// wanted that many already, and none of its pods is excused.
func scaled(refs []cluster.Ref, baselines []workload.Baseline) cluster.Condition {
	before := make([]workload.Baseline, len(refs))
	for i, ref := range refs {
		before[i].Workload = ref
		if own := baselinesOf(baselines, ref); len(own) > 0 {
			before[i] = own[0]
		}
	}
	return recovery(before, (*workload.Workload).Scaling)
}

// checkOwner refuses a ReplicaSet whose count is not its own to choose.
func checkOwner(object found) error {
	owner := metav1.GetControllerOf(object.Object)
	if object.ref.Resource == cluster.ReplicaSets && owner != nil && owner.Kind == cluster.Deployments.Kind {
		return fmt.Errorf("%s belongs to the Deployment %s, which would scale it back; scale that instead", object.ref, owner.Name)
	}
	return nil
}

var autoscalers = cluster.Resource{
	Group: autoscalingv2.GroupName, Version: "v2", Plural: "horizontalpodautoscalers", Kind: "HorizontalPodAutoscaler", Namespaced: true,
}

// warnOfAutoscalers names those that will set another count, as far as they may be listed.
func (s *Scale) warnOfAutoscalers(ctx context.Context, run *effect.Run, objects []found) error {
	byNamespace := map[string][]found{}
	var namespaces []string
	for _, object := range objects {
		namespace := object.ref.Namespace
		if namespace != "" && byNamespace[namespace] == nil {
			namespaces = append(namespaces, namespace)
		}
		byNamespace[namespace] = append(byNamespace[namespace], object)
	}
	for _, namespace := range namespaces {
		access := autoscalers.Access("list", namespace, "")
		run.Needs.Offer(access)
		if !run.Aside.May(ctx, access) {
			continue
		}
		listed, err := run.Aside.Objects(ctx, cluster.Query{Resource: autoscalers, Namespace: namespace, Optional: true})
		if err != nil && !cluster.Unreadable(err) {
			return err
		}
		for _, object := range listed {
			s.warnOf(run, object, byNamespace[namespace])
		}
	}
	return nil
}

func (s *Scale) warnOf(run *effect.Run, object *cluster.Object, targets []found) {
	typed, _ := cluster.ToTyped(object) // a snapshot may hold another version, or a faulty one
	autoscaler, is := typed.(*autoscalingv2.HorizontalPodAutoscaler)
	if !is {
		return
	}
	aim := autoscaler.Spec.ScaleTargetRef
	key := cluster.Key{Group: schema.FromAPIVersionAndKind(aim.APIVersion, aim.Kind).Group, Kind: aim.Kind, Namespace: autoscaler.Namespace, Name: aim.Name}
	i := slices.IndexFunc(targets, func(target found) bool { return target.ref.Key() == key })
	least, most := ptr.Deref(autoscaler.Spec.MinReplicas, 1), autoscaler.Spec.MaxReplicas
	// An autoscaler rests while its target has no pods, unless it may itself scale to none.
	rests := s.Replicas == 0 && least > 0
	agrees := least == s.Replicas && most == s.Replicas
	if i >= 0 && !rests && !agrees {
		run.Warn("%s keeps %s between %d and %d pods, and the run fails if it sets another number than %d; patch its minReplicas and maxReplicas instead, or first",
			autoscalers.Ref(object), targets[i].ref, least, most, s.Replicas)
	}
}
