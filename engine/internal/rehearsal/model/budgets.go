package model

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/rehearsal/store"
	"github.com/runbook/runbook/engine/internal/text"
	"github.com/runbook/runbook/engine/internal/workload"
)

// disruptionBudgets finds, when a wait is stuck, the budgets that can never open.
func disruptionBudgets() Model {
	return Model{
		Reads: []cluster.Resource{cluster.Budgets},
		Stuck: func(ctx context.Context, w *World, on []types.UID) bool { return w.Budgets.reviewDenials(ctx, on) },
	}
}

// Budgets is the Eviction API, and the disruption controller behind it.
type Budgets struct {
	world *World
	// byNamespace holds each namespace's budgets, until more than a pod's end changes there.
	byNamespace map[string][]*budget
	// selectors holds each budget's, compiled; nil if it is invalid.
	selectors map[*policyv1.PodDisruptionBudget]labels.Selector
	denials   map[types.UID]denial
}

// A denial is a budget's refusal to let a pod go, at some version of the copy.
type denial struct {
	pod     *corev1.Pod
	budget  *budget
	version int
}

// A budget is a PodDisruptionBudget as the disruption controller would count it.
type budget struct {
	*policyv1.PodDisruptionBudget
	selector labels.Selector
	counted  bool
	pods     []*corev1.Pod
	// healthy pods are Ready, of expected; needed must stay so.
	healthy, expected, needed int
	// uncountable says why the disruption controller cannot compute it, or "".
	uncountable string
}

func (b *budget) ref() cluster.Ref { return cluster.Budgets.Ref(b) }

func (b *budget) covers(pod *corev1.Pod) bool { return b.selector.Matches(labels.Set(pod.Labels)) }

func (b *budget) grants(pod *corev1.Pod) bool {
	switch unready := !workload.Ready(pod); {
	case unready && ptr.Deref(b.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow:
		return true
	case b.uncountable != "":
		return false
	case unready && b.needed > 0:
		return b.healthy >= b.needed
	}
	return b.healthy > b.needed
}

// shortfall says why the budget grants nothing.
func (b *budget) shortfall() string {
	return cmp.Or(b.uncountable, fmt.Sprintf("the budget needs %s to stay healthy, and there can be only %d in all", text.Count(b.needed, "pod"), b.healthy))
}

// goesByScale reports whether the budget is relative to its workloads' replicas.
func (b *budget) goesByScale() bool {
	return b.Spec.MaxUnavailable != nil || b.Spec.MinAvailable != nil && b.Spec.MinAvailable.Type == intstr.String
}

// whyUncountable says why a budget that goes by scale cannot be computed. Only its status
// shows whether a custom controller has a scale.
func (b *budget) whyUncountable() string {
	condition := meta.FindStatusCondition(b.Status.Conditions, policyv1.DisruptionAllowedCondition)
	failing := condition != nil && condition.Reason == policyv1.SyncFailedReason
	controlled := false
	for _, pod := range b.pods {
		owner := metav1.GetControllerOfNoCopy(pod)
		if owner == nil {
			continue
		}
		controlled = true
		scalable := slices.Contains([]string{cluster.ReplicaSets.Kind, cluster.StatefulSets.Kind, "ReplicationController"}, owner.Kind)
		if owner.Kind == cluster.Jobs.Kind || workload.Daemon(pod) || failing && !scalable {
			return fmt.Sprintf("it cannot be computed (%s), since %s %s has no replica count", policyv1.SyncFailedReason, owner.Kind, owner.Name)
		}
	}
	if !controlled {
		return "it cannot be computed, since none of its pods has a controller"
	}
	return ""
}

func newBudgets(w *World) *Budgets {
	bs := &Budgets{
		world: w, byNamespace: map[string][]*budget{}, selectors: map[*policyv1.PodDisruptionBudget]labels.Selector{}, denials: map[types.UID]denial{},
	}
	w.Store.Watch(bs.follow)
	return bs
}

// follow keeps the counts up with the copy. A drain ends many pods in a row, so an
// end is subtracted, and only other changes have the namespace counted again.
func (bs *Budgets) follow(was, is metav1.Object) {
	pod, wasPod := was.(*corev1.Pod)
	switch {
	case is != nil:
		delete(bs.byNamespace, is.GetNamespace())
	case !wasPod:
		clear(bs.byNamespace)
	case workload.Ready(pod):
		for _, b := range bs.byNamespace[pod.Namespace] {
			if b.counted && b.covers(pod) {
				b.healthy--
			}
		}
	}
}

// over returns the budgets that cover a pod.
func (bs *Budgets) over(ctx context.Context, pod *corev1.Pod) (matching []*budget) {
	for _, b := range bs.in(ctx, pod.Namespace) {
		if b.covers(pod) {
			bs.count(ctx, b)
			matching = append(matching, b)
		}
	}
	return matching
}

func (bs *Budgets) in(ctx context.Context, namespace string) []*budget {
	budgets, known := bs.byNamespace[namespace]
	if known {
		return budgets
	}
	bs.world.loadAround(ctx, cluster.Budgets, namespace, "disruption budgets")
	for pdb := range store.In[*policyv1.PodDisruptionBudget](bs.world.Store, cluster.Budgets, namespace) {
		if _, compiled := bs.selectors[pdb]; !compiled {
			bs.selectors[pdb], _ = metav1.LabelSelectorAsSelector(pdb.Spec.Selector)
		}
		if selector := bs.selectors[pdb]; selector != nil {
			budgets = append(budgets, &budget{PodDisruptionBudget: pdb, selector: selector})
		}
	}
	cluster.Sort(budgets)
	bs.byNamespace[namespace] = budgets
	return budgets
}

func (bs *Budgets) count(ctx context.Context, b *budget) {
	if b.counted {
		return
	}
	b.counted = true
	b.pods, _ = cluster.List[*corev1.Pod](ctx, bs.world.Store, cluster.Query{Resource: cluster.Pods, Namespace: b.Namespace, Selector: b.selector}) // loaded
	if b.goesByScale() {
		b.uncountable = b.whyUncountable()
	}
	scaled := map[*group]bool{}
	for _, pod := range b.pods {
		if workload.Ready(pod) {
			b.healthy++
		}
		g := bs.world.groups.of(ctx, pod)
		if g.ref.Resource == cluster.Pods && b.goesByScale() {
			continue
		}
		if replicas, has := bs.scaleOf(ctx, g.ref); !has {
			b.expected++
		} else if !scaled[g] {
			scaled[g], b.expected = true, b.expected+replicas
		}
	}
	scale := func(value *intstr.IntOrString) int {
		n, _ := intstr.GetScaledValueFromIntOrPercent(value, b.expected, roundUp) // the server has checked it
		return n
	}
	if b.Spec.MaxUnavailable != nil {
		b.needed = max(0, b.expected-scale(b.Spec.MaxUnavailable))
	} else if b.Spec.MinAvailable != nil {
		b.needed = scale(b.Spec.MinAvailable)
	}
}

// How intstr rounds a percentage.
const roundUp, roundDown = true, false

func (bs *Budgets) scaleOf(ctx context.Context, ref cluster.Ref) (int, bool) {
	if !ref.IsWorkload() || bs.world.Store.Load(ctx, ref.Resource, ref.Namespace) != nil {
		return 0, false
	}
	switch object := store.Get[metav1.Object](bs.world.Store, ref.Resource, ref.Namespace, ref.Name).(type) {
	case *appsv1.Deployment:
		return int(ptr.Deref(object.Spec.Replicas, 1)), true
	case *appsv1.StatefulSet:
		return int(ptr.Deref(object.Spec.Replicas, 1)), true
	}
	return 0, false
}

// Evict does what cluster.Cluster's Evict promises.
func (bs *Budgets) Evict(ctx context.Context, removal cluster.Removal) error {
	w := bs.world
	if err := w.Store.Load(ctx, cluster.Pods, removal.Pod.Namespace); err != nil {
		return err
	}
	pod := store.Get[*corev1.Pod](w.Store, cluster.Pods, removal.Pod.Namespace, removal.Pod.Name)
	if pod == nil || pod.UID != removal.Pod.UID {
		return cluster.ErrGone
	}
	if w.isEnding(ctx, pod.Namespace) {
		w.Pods.remove(pod, Retired)
		return nil
	}
	if removal.Cause != cluster.ByStuck && pod.Status.Phase != corev1.PodPending {
		switch budgets := bs.over(ctx, pod); {
		case len(budgets) > 1:
			w.Report.Find(journal.Budget, budgets[0].ref(), fmt.Sprintf("%s is under %s too, so it can never be evicted", cluster.Pods.Ref(pod), budgets[1].ref()),
				"make the budgets' selectors distinct")
			return cluster.ErrTwoBudgets
		case len(budgets) == 1 && !budgets[0].grants(pod):
			b := budgets[0]
			bs.denials[pod.UID] = denial{pod, b, w.Store.Version()}
			return &cluster.BudgetError{Reason: fmt.Sprintf("The disruption budget %s needs %d healthy pods and has %d currently", b.Name, b.needed, b.healthy)}
		}
	}
	w.Pods.take(ctx, pod, Evicted)
	return nil
}

func (bs *Budgets) reviewDenials(ctx context.Context, on []types.UID) (certain bool) {
	w := bs.world
	waiting := map[*budget][]string{}
	for _, uid := range slices.Compact(slices.Sorted(slices.Values(on))) {
		d, denied := bs.denials[uid]
		if !denied || d.version != w.Store.Version() {
			continue
		}
		b := d.budget
		replacementStuck := slices.ContainsFunc(b.pods, func(p *corev1.Pod) bool { return store.Imagined(p.UID) && p.Spec.NodeName == "" })
		if (b.uncountable != "" || b.expected <= b.needed || replacementStuck) && !w.Doubts.Has(w.groups.of(ctx, d.pod).ref.UID) && !w.Scheduler.HasChoice(uid) {
			waiting[b] = append(waiting[b], d.pod.Name)
		}
	}
	for _, b := range slices.SortedFunc(maps.Keys(waiting), func(a, b *budget) int { return compareRefs(a.ref(), b.ref()) }) {
		slices.Sort(waiting[b])
		remedy := "add a replica or room for one, or relax the budget"
		if b.uncountable != "" {
			remedy = "give the budget a whole number as minAvailable, or narrow its selector"
		}
		w.Report.Find(journal.Budget, b.ref(), fmt.Sprintf("the eviction of %s can never be granted: %s", text.Fold(waiting[b], ", "), b.shortfall()), remedy)
	}
	return len(waiting) > 0
}
