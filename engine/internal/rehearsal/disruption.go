package rehearsal

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/text"
	"github.com/runbook/runbook/engine/internal/workload"
)

const forever = time.Duration(math.MaxInt64)

// disruption is the model of evictions, disruption budgets and NoExecute taints.
type disruption struct {
	// budgets holds each namespace's, until a pod comes or becomes Ready.
	budgets map[string][]*budget
	// denied holds the pods that a budget has just refused to let go.
	denied map[*corev1.Pod]*budget
	// timers holds the pods that tolerate a taint only for a while.
	timers map[types.UID]timer
}

type timer struct {
	node, step string
	left       time.Duration
}

func newDisruption() disruption {
	return disruption{budgets: map[string][]*budget{}, denied: map[*corev1.Pod]*budget{}, timers: map[types.UID]timer{}}
}

// A budget is a PodDisruptionBudget as the disruption controller would count it.
type budget struct {
	*policyv1.PodDisruptionBudget
	selector labels.Selector
	counted  bool
	pods     []*corev1.Pod
	// healthy pods are Ready, of expected; needed must stay so.
	healthy, expected, needed int
}

func (b *budget) ref() cluster.Ref { return cluster.Budgets.Ref(b) }

func (c *Cluster) budgetsOf(ctx context.Context, pod *corev1.Pod) (matching []*budget) {
	if _, known := c.budgets[pod.Namespace]; !known {
		c.tolerate(c.load(ctx, cluster.Budgets, ""), "disruption budgets")
		c.budgets[pod.Namespace] = nil
		for _, object := range c.table(cluster.Budgets).byNamespace[pod.Namespace] {
			if pdb, exists := object.(*policyv1.PodDisruptionBudget); exists {
				if selector, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector); err == nil {
					c.budgets[pod.Namespace] = append(c.budgets[pod.Namespace], &budget{PodDisruptionBudget: pdb, selector: selector})
				}
			}
		}
		cluster.Sort(c.budgets[pod.Namespace])
	}
	for _, b := range c.budgets[pod.Namespace] {
		if b.selector.Matches(labels.Set(pod.Labels)) {
			c.count(ctx, b)
			matching = append(matching, b)
		}
	}
	return matching
}

func (c *Cluster) count(ctx context.Context, b *budget) {
	if b.counted {
		return
	}
	b.counted = true
	b.pods, _ = cluster.List[*corev1.Pod](ctx, raw{c}, cluster.Query{Resource: cluster.Pods, Namespace: b.Namespace, Selector: b.selector}) // loaded
	scaled := map[*group]bool{}
	for _, pod := range b.pods {
		if workload.Ready(pod) {
			b.healthy++
		}
		g := c.groupOf(ctx, pod)
		if replicas, has := c.scaleOf(ctx, g.ref); !has {
			b.expected++
		} else if !scaled[g] {
			scaled[g], b.expected = true, b.expected+replicas
		}
	}
	scale := func(value *intstr.IntOrString) int {
		n, _ := intstr.GetScaledValueFromIntOrPercent(value, b.expected, true) // the server has checked it
		return n
	}
	if b.Spec.MaxUnavailable != nil {
		b.needed = max(0, b.expected-scale(b.Spec.MaxUnavailable))
	} else if b.Spec.MinAvailable != nil {
		b.needed = scale(b.Spec.MinAvailable)
	}
}

func (c *Cluster) scaleOf(ctx context.Context, ref cluster.Ref) (int, bool) {
	if !ref.IsWorkload() || c.load(ctx, ref.Resource, ref.Namespace) != nil {
		return 0, false
	}
	switch object := c.table(ref.Resource).byNamespace[ref.Namespace][ref.Name].(type) {
	case *appsv1.Deployment:
		return int(ptr.Deref(object.Spec.Replicas, 1)), true
	case *appsv1.StatefulSet:
		return int(ptr.Deref(object.Spec.Replicas, 1)), true
	}
	return 0, false
}

// Evict implements cluster.Cluster.
func (c *Cluster) Evict(ctx context.Context, removal cluster.Removal) error {
	if err := c.load(ctx, cluster.Pods, removal.Pod.Namespace); err != nil {
		return err
	}
	pod := get[*corev1.Pod](&c.store, cluster.Pods, removal.Pod.Namespace, removal.Pod.Name)
	if pod == nil || pod.UID != removal.Pod.UID {
		return cluster.ErrGone
	}
	if removal.Cause != cluster.ByStuck && pod.Status.Phase != corev1.PodPending {
		switch budgets := c.budgetsOf(ctx, pod); {
		case len(budgets) > 1:
			c.find(journal.Budget, budgets[0].ref(), fmt.Sprintf("%s is under %s too, so it can never be evicted", cluster.Pods.Ref(pod), budgets[1].ref()),
				"make the budgets' selectors distinct")
			return cluster.ErrTwoBudgets
		case len(budgets) == 1 && !budgets[0].grant(pod):
			b := budgets[0]
			c.denied[pod] = b
			return &cluster.BudgetError{Reason: fmt.Sprintf("The disruption budget %s needs %d healthy pods and has %d currently", b.Name, b.needed, b.healthy)}
		}
	}
	c.lose(ctx, pod, "evicted")
	return nil
}

func (b *budget) grant(pod *corev1.Pod) bool {
	if !workload.Ready(pod) {
		return b.healthy >= b.needed || ptr.Deref(b.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow
	}
	if b.healthy <= b.needed {
		return false
	}
	b.healthy--
	return true
}

// lose removes a pod that was running, and notes what is lost with it.
func (c *Cluster) lose(ctx context.Context, pod *corev1.Pod, how string) {
	g := c.groupOf(ctx, pod)
	if metav1.GetControllerOfNoCopy(pod) == nil {
		c.find(journal.Unmanaged, g.ref, fmt.Sprintf("it would be %s from %s, and no controller would replace it", how, pod.Spec.NodeName),
			"give it a controller or a toleration, or remove it yourself first")
	}
	if i := slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.EmptyDir != nil }); i >= 0 && !Imagined(pod.UID) {
		c.find(journal.Data, g.ref, fmt.Sprintf("%s would be %s, and lose its emptyDir volume %s", cluster.Pods.Ref(pod), how, pod.Spec.Volumes[i].Name),
			"save what it holds first, if that matters")
	}
	c.dismiss(ctx, pod)
}

// dismiss removes a pod, and has its controller replace it.
func (c *Cluster) dismiss(ctx context.Context, pod *corev1.Pod) {
	g := c.groupOf(ctx, pod)
	c.retire(g, pod)
	if c.stir(g); !g.ref.IsWorkload() && g.ref.Resource != cluster.Pods {
		c.orphans = append(c.orphans, pod)
	}
}

// reviewDenials finds, when a wait is stuck, the budgets that can never open.
func (c *Cluster) reviewDenials(ctx context.Context) {
	waiting := map[*budget][]string{}
	for pod, b := range c.denied {
		replacementStuck := slices.ContainsFunc(b.pods, func(p *corev1.Pod) bool { return Imagined(p.UID) && p.Spec.NodeName == "" })
		if (b.expected <= b.needed || replacementStuck) && c.doubtful[c.groupOf(ctx, pod).ref.UID] == "" && len(c.PossibleNodes(pod)) == 1 {
			c.doomed[pod.UID], waiting[b] = true, append(waiting[b], pod.Name)
		}
	}
	for _, b := range slices.SortedFunc(maps.Keys(waiting), func(a, b *budget) int { return cmp.Compare(a.ref().String(), b.ref().String()) }) {
		slices.Sort(waiting[b])
		c.find(journal.Budget, b.ref(), fmt.Sprintf("the eviction of %s can never be granted: it needs %d healthy pods, and there can be %d",
			text.Fold(waiting[b], ", "), b.needed, b.healthy), "add a replica or room for one, or relax the budget")
	}
}
