package rehearsal

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/schedule"
	"github.com/runbook/runbook/engine/internal/workload"
)

// A reconciler is one controller's look at one workload. It goes as far as the
// real one would, given that a pod which gets a node becomes Ready.
type reconciler struct {
	*Cluster
	ctx     context.Context
	group   *group
	pods    []*corev1.Pod
	desired int
}

func (r *reconciler) count(matches func(*corev1.Pod) bool) (n int) {
	for _, pod := range r.pods {
		if matches(pod) {
			n++
		}
	}
	return n
}

func (r *reconciler) remove(pod *corev1.Pod) {
	r.pods = slices.DeleteFunc(r.pods, func(p *corev1.Pod) bool { return p == pod })
	r.retire(r.group, pod)
}

// add makes a pod, unless admission refuses it.
func (r *reconciler) add(pod *corev1.Pod) bool {
	if err := r.admit(r.ctx, pod); err != nil {
		r.group.refusal = err.Error()
		return false
	}
	r.pods = append(r.pods, r.launch(r.ctx, r.group, pod))
	return true
}

// retry gives the pods that are waiting the room that others have left.
func (r *reconciler) retry() {
	for i, pod := range r.pods {
		if pod.Spec.NodeName == "" && Imagined(pod.UID) {
			if r.pods[i] = r.place(r.ctx, r.group, pod); r.pods[i].Spec.NodeName == "" {
				return
			}
		}
	}
}

// worstFirst orders pods as a ReplicaSet gives them up.
func worstFirst(a, b *corev1.Pod) int {
	rank := func(pod *corev1.Pod) int {
		if workload.Ready(pod) {
			return 2
		}
		return min(len(pod.Spec.NodeName), 1)
	}
	return rank(a) - rank(b)
}

func (r *reconciler) status(current func(*corev1.Pod) bool) map[string]any {
	ready := int64(r.count(workload.Ready))
	status := map[string]any{"replicas": int64(len(r.pods)), "updatedReplicas": int64(r.count(current)), "readyReplicas": ready, "availableReplicas": ready}
	maps.DeleteFunc(status, func(_ string, n any) bool { return n == int64(0) })
	return status
}

func (c *Cluster) setsOf(ctx context.Context, deployment cluster.Ref) (sets []*appsv1.ReplicaSet) {
	if c.load(ctx, cluster.ReplicaSets, deployment.Namespace) != nil {
		return nil
	}
	for _, object := range c.table(cluster.ReplicaSets).byNamespace[deployment.Namespace] {
		if owner := metav1.GetControllerOfNoCopy(object); owner != nil && owner.UID == deployment.UID {
			sets = append(sets, object.(*appsv1.ReplicaSet))
		}
	}
	cluster.Sort(sets)
	return sets
}

// replicaSet returns the set that makes a Deployment's new pods.
func (r *reconciler) replicaSet(d *appsv1.Deployment, w *workload.Workload) *appsv1.ReplicaSet {
	for _, pod := range r.pods {
		if w.IsCurrent(pod) || d.Spec.Paused {
			return get[*appsv1.ReplicaSet](&r.store, cluster.ReplicaSets, d.Namespace, metav1.GetControllerOfNoCopy(pod).Name)
		}
	}
	uid := r.newUID()
	set := &appsv1.ReplicaSet{Spec: appsv1.ReplicaSetSpec{Template: *d.Spec.Template.DeepCopy()}}
	metav1.SetMetaDataLabel(&set.Spec.Template.ObjectMeta, appsv1.DefaultDeploymentUniqueLabelKey, string(uid))
	set.ObjectMeta = metav1.ObjectMeta{
		Namespace: d.Namespace, Name: d.Name + "-" + string(uid), UID: uid, Labels: set.Spec.Template.Labels,
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(d, cluster.Deployments.GVK())},
	}
	r.put(cluster.ReplicaSets, nameOf(set), set)
	return set
}

func (r *reconciler) deployment(d *appsv1.Deployment, w *workload.Workload) (metav1.Object, map[string]any) {
	set := r.replicaSet(d, w)
	current := func(pod *corev1.Pod) bool {
		return metav1.GetControllerOfNoCopy(pod).UID == set.UID || d.Spec.Paused || !Imagined(pod.UID) && w.IsCurrent(pod)
	}
	surge, unavailable := limits(d, r.desired)
	for progressed := true; progressed; {
		before := r.version
		slices.SortStableFunc(r.pods, worstFirst)
		// Old pods go, the worst first, while enough are left that are Ready or may become so.
		spare := r.count(func(p *corev1.Pod) bool { return !current(p) || workload.Ready(p) }) - (r.desired - unavailable)
		missing := r.desired - r.count(current)
		for _, pod := range slices.Clone(r.pods) {
			switch {
			case current(pod) && missing < 0:
				missing++
				r.remove(pod)
			case !current(pod) && spare > 0:
				spare--
				r.remove(pod)
			}
		}
		r.retry()
		for missing > 0 && len(r.pods) < r.desired+surge && r.add(r.draft(r.group, &set.Spec.Template, set, cluster.ReplicaSets)) {
			missing--
		}
		progressed = r.version != before && r.group.refusal == ""
	}
	seen, status := *d, r.status(current)
	seen.Status = appsv1.DeploymentStatus{ObservedGeneration: d.Generation}
	available := map[bool]string{true: "True", false: "False"}[r.count(workload.Ready) >= r.desired-unavailable && r.count(workload.Ready) >= min(r.desired, 1)]
	status["conditions"] = []any{map[string]any{"type": "Available", "status": available}, map[string]any{"type": "Progressing", "status": "True"}}
	if r.group.refusal != "" {
		seen.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentReplicaFailure, Status: corev1.ConditionTrue, Message: r.group.refusal}}
	}
	return &seen, status
}

// limits returns how many pods a rollout may have too many, and too few.
func limits(d *appsv1.Deployment, desired int) (surge, unavailable int) {
	if d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		return 0, desired
	}
	rolling, quarter := ptr.Deref(d.Spec.Strategy.RollingUpdate, appsv1.RollingUpdateDeployment{}), new(intstr.FromString("25%"))
	surge, _ = intstr.GetScaledValueFromIntOrPercent(cmp.Or(rolling.MaxSurge, quarter), desired, true) // the server has checked both
	unavailable, _ = intstr.GetScaledValueFromIntOrPercent(cmp.Or(rolling.MaxUnavailable, quarter), desired, false)
	if surge == 0 && unavailable == 0 {
		unavailable = 1
	}
	return surge, unavailable
}

// revisionOf names a template's revision. The original template keeps its own,
// so that pods which never left count as current again after a rollback.
func (r *reconciler) revisionOf(template *corev1.PodTemplateSpec) string {
	if original := r.group.original; r.group.revision != "" && (original == nil || workload.SameTemplate(original, template)) {
		return r.group.revision
	}
	hash := fnv.New32a()
	fmt.Fprint(hash, template.String())
	return fmt.Sprintf("%s%x", imaginedPrefix, hash.Sum32())
}

const revisionLabel = appsv1.ControllerRevisionHashLabelKey

func (r *reconciler) statefulSet(s *appsv1.StatefulSet) (metav1.Object, map[string]any) {
	if r.group.original == nil {
		r.group.revision = cmp.Or(r.group.revision, s.Status.UpdateRevision)
		if len(r.pods) > 0 {
			r.group.revision = cmp.Or(r.group.revision, r.pods[0].Labels[revisionLabel])
		}
	}
	revision := r.revisionOf(&s.Spec.Template)
	current := func(pod *corev1.Pod) bool { return pod.Labels[revisionLabel] == revision }
	first := int(ptr.Deref(s.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)
	at := func(ordinal int) *corev1.Pod {
		return get[*corev1.Pod](&r.store, cluster.Pods, s.Namespace, s.Name+"-"+strconv.Itoa(ordinal))
	}
	for _, pod := range slices.Clone(r.pods) {
		if ordinal := workload.Ordinal(pod); ordinal < first || ordinal >= first+r.desired {
			r.remove(pod)
		}
	}
	healthy := true
	for ordinal := first; ordinal < first+r.desired && (healthy || s.Spec.PodManagementPolicy == appsv1.ParallelPodManagement); ordinal++ {
		healthy = (at(ordinal) != nil || r.add(r.member(s, ordinal, revision))) && workload.Ready(at(ordinal)) && healthy
	}
	if s.Spec.UpdateStrategy.Type != appsv1.OnDeleteStatefulSetStrategyType {
		for ordinal := first + r.desired - 1; healthy && ordinal >= workload.Partition(s); ordinal-- {
			if !current(at(ordinal)) {
				r.remove(at(ordinal))
				healthy = r.add(r.member(s, ordinal, revision)) && workload.Ready(at(ordinal))
			}
		}
	}
	seen, status := *s, r.status(current)
	seen.Status.ObservedGeneration, seen.Status.UpdateRevision = s.Generation, revision
	if r.count(current) == len(r.pods) {
		seen.Status.CurrentRevision = revision
	}
	status["updateRevision"], status["currentRevision"] = revision, seen.Status.CurrentRevision
	return &seen, status
}

// member drafts a StatefulSet's pod. Below the partition it is of the old template.
func (r *reconciler) member(s *appsv1.StatefulSet, ordinal int, revision string) *corev1.Pod {
	template := &s.Spec.Template
	if ordinal < workload.Partition(s) && r.group.original != nil {
		template, revision = r.group.original, r.group.revision
	}
	pod := r.draft(r.group, template, s, cluster.StatefulSets)
	pod.Name = s.Name + "-" + strconv.Itoa(ordinal)
	maps.Copy(pod.Labels, map[string]string{revisionLabel: revision, appsv1.StatefulSetPodNameLabel: pod.Name, appsv1.PodIndexLabel: strconv.Itoa(ordinal)})
	for _, claim := range s.Spec.VolumeClaimTemplates {
		pod.Spec.Volumes = append(slices.Clip(pod.Spec.Volumes), corev1.Volume{Name: claim.Name, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name + "-" + pod.Name},
		}})
	}
	return pod
}

// daemonRevision returns the DaemonSet's latest revision, which it makes if the
// template is new.
func (r *reconciler) daemonRevision(d *appsv1.DaemonSet) string {
	latest := &appsv1.ControllerRevision{}
	for _, object := range r.table(cluster.Revisions).byNamespace[d.Namespace] {
		if revision := object.(*appsv1.ControllerRevision); metav1.IsControlledBy(revision, d) && revision.Revision >= latest.Revision {
			latest = revision
		}
	}
	if !Imagined(latest.UID) {
		r.group.revision = cmp.Or(r.group.revision, latest.Labels[revisionLabel])
	}
	hash := r.revisionOf(&d.Spec.Template)
	if hash != latest.Labels[revisionLabel] {
		uid := r.newUID()
		next := &appsv1.ControllerRevision{Revision: latest.Revision + 1, ObjectMeta: metav1.ObjectMeta{
			Namespace: d.Namespace, Name: string(uid), UID: uid, Labels: maps.Clone(d.Spec.Template.Labels),
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(d, cluster.DaemonSets.GVK())},
		}}
		metav1.SetMetaDataLabel(&next.ObjectMeta, revisionLabel, hash)
		r.put(cluster.Revisions, nameOf(next), next)
	}
	return hash
}

func (r *reconciler) daemonSet(d *appsv1.DaemonSet) (metav1.Object, map[string]any) {
	revision := r.daemonRevision(d)
	current := func(pod *corev1.Pod) bool { return pod.Labels[revisionLabel] == revision }
	onNode := map[string]*corev1.Pod{}
	for _, pod := range r.pods {
		onNode[workload.DaemonNode(pod)] = pod
	}
	r.pods, r.desired = nil, 0
	tolerations := schedule.DaemonTolerations(&d.Spec.Template.Spec)
	for _, node := range r.scheduler.Nodes() {
		if workload.Down(node) {
			continue
		}
		shouldRun, mayStay := schedule.DaemonOn(&d.Spec.Template.Spec, node)
		pod := onNode[node.Name]
		if pod != nil && (!mayStay || !current(pod) && d.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType) {
			r.retire(r.group, pod)
			pod = nil
		}
		if shouldRun {
			r.desired++
		}
		if pod != nil {
			r.pods = append(r.pods, pod)
		} else if shouldRun {
			pod = r.draft(r.group, &d.Spec.Template, d, cluster.DaemonSets)
			pod.Labels[revisionLabel], pod.Spec.Tolerations = revision, tolerations
			pin(pod, node.Name)
			r.add(pod)
		}
	}
	seen, ready := *d, int64(r.count(workload.Ready))
	seen.Status.ObservedGeneration = d.Generation
	return &seen, map[string]any{
		"desiredNumberScheduled": int64(r.desired), "currentNumberScheduled": int64(len(r.pods)),
		"updatedNumberScheduled": int64(r.count(current)), "numberReady": ready, "numberAvailable": ready,
	}
}

// pin ties a DaemonSet's pod to its node, as the controller does.
func pin(pod *corev1.Pod, node string) {
	affinity := ptr.Deref(pod.Spec.Affinity, corev1.Affinity{})
	affinity.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{
			{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}},
		}}},
	}}
	pod.Spec.Affinity = &affinity
}
