package rehearsal

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/schedule"
	"github.com/runbook/runbook/engine/internal/text"
	"github.com/runbook/runbook/engine/internal/workload"
)

// foresight is what the rehearsal has to report.
type foresight struct {
	findings []journal.Finding
	found    map[findingKey]bool
	// provisional holds the groups whose pods have no node yet, at no cost so far.
	// Their finding is withdrawn if a later step finds them one.
	provisional map[cluster.Key]bool
	// reported counts, by group, the pods without a node that have a finding.
	reported          map[cluster.Key]int
	mayEvict          []journal.Eviction
	assumptions, gaps []string
}

type findingKey struct {
	kind   journal.FindingKind
	step   string
	object cluster.Key
}

func newForesight() foresight {
	return foresight{found: map[findingKey]bool{}, provisional: map[cluster.Key]bool{}, reported: map[cluster.Key]int{}}
}

func (f *foresight) assume(assumption string) {
	if !slices.Contains(f.assumptions, assumption) {
		f.assumptions = append(f.assumptions, assumption)
	}
}

func (f *foresight) unchecked(what string) {
	if !slices.Contains(f.gaps, what) {
		f.gaps = append(f.gaps, what)
	}
}

// find reports a harm, once for a step and an object. One that rests on a doubt
// is only something that could not be checked.
func (c *Cluster) find(kind journal.FindingKind, object cluster.Ref, cause, remedy string, nodes ...string) {
	key := findingKey{kind, c.step, object.Key()}
	switch why := c.doubtful[object.UID]; {
	case c.found[key]:
	case why != "" && kind.Blocks() && kind != journal.Unmanaged:
		c.unchecked(fmt.Sprintf("%s in step %s: %s; but %s", object, c.step, cause, why))
	default:
		if Imagined(object.UID) {
			object.UID = ""
		}
		c.findings = append(c.findings, journal.Finding{Kind: kind, Step: c.step, Object: object, Cause: cause, Remedy: remedy, Nodes: nodes})
	}
	c.found[key] = true
}

// review looks for harm in all that the step has changed.
func (c *Cluster) review(ctx context.Context) {
	before, stirred := maps.Clone(c.nodesAtBegin), inOrder(c.stirred)
	clear(c.nodesAtBegin)
	clear(c.stirred)
	c.reviewPools(ctx, before)
	if c.scheduler == nil {
		return
	}
	c.reviewPending(ctx, stirred)
	c.reviewDaemonSets(ctx, before, stirred)
	c.reviewStranded(ctx, before)
	for _, g := range stirred {
		if g.atBegin != nil && g.untried {
			c.reviewUntried(ctx, g)
		}
		g.atBegin = nil
	}
}

// reviewPending reports the groups that have more pods without a node than before.
func (c *Cluster) reviewPending(ctx context.Context, stirred []*group) {
	waiting := map[*group][]*corev1.Pod{}
	for _, pod := range c.podsOn("") {
		waiting[c.groupOf(ctx, pod)] = append(waiting[c.groupOf(ctx, pod)], pod)
	}
	for key := range c.reported {
		if g := c.groups[key]; len(waiting[g]) == 0 && g.refusal == "" {
			if delete(c.reported, key); c.provisional[key] {
				c.findings = slices.DeleteFunc(c.findings, func(f journal.Finding) bool { return f.Kind == journal.Pending && f.Object.Key() == key })
			}
			delete(c.provisional, key)
		}
	}
	for _, g := range stirred {
		pods, key := waiting[g], g.ref.Key()
		fresh := slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return Imagined(pod.UID) })
		switch {
		case g.refusal != "":
			c.reported[key] = max(c.reported[key], 1)
			c.find(journal.Pending, g.ref, "its new pods would be refused at admission: "+g.refusal, "make its placement agree with its namespace's")
		case fresh >= 0 && len(pods) > c.reported[key] && c.worseOff(ctx, g, len(pods)):
			c.reportPending(ctx, g, pods[fresh], len(pods)-g.wasPending)
			c.reported[key] = len(pods)
		}
	}
}

// worseOff reports whether so many pods without a node are more than a group had
// before. A surge pod beside one that was already waiting costs nothing more.
func (c *Cluster) worseOff(ctx context.Context, g *group, waiting int) bool {
	if g.wasPending > 0 && g.ref.Resource == cluster.Deployments {
		if found, err := workload.Survey(ctx, raw{c}, []cluster.Ref{g.ref}); err == nil {
			waiting = min(waiting, found[0].Desired-(len(found[0].Pods)-waiting))
		}
	}
	return waiting > g.wasPending
}

// hopeless reports whether a wait for a pod or a workload is sure to fail.
func (c *Cluster) hopeless(ctx context.Context, uid types.UID) bool {
	if pod := c.onNode[""][uid]; pod != nil && Imagined(uid) {
		g := c.groupOf(ctx, pod)
		siblings := slices.DeleteFunc(c.podsOn(""), func(other *corev1.Pod) bool { return c.groupOf(ctx, other) != g })
		return c.doubtful[g.ref.UID] == "" && c.worseOff(ctx, g, len(siblings))
	}
	for _, g := range c.groups {
		if g.ref.UID == uid && g.refusal != "" {
			return c.doubtful[uid] == ""
		}
	}
	return c.doomed[uid]
}

func (c *Cluster) reportPending(ctx context.Context, g *group, pod *corev1.Pod, n int) {
	groups := c.fit(ctx, pod).Explain()
	if len(groups) > 0 && workload.Daemon(pod) {
		node := workload.DaemonNode(pod)
		groups = []schedule.Group{{Nodes: []string{node}, Reasons: c.fit(ctx, pod).On(c.scheduler.Node(node))}}
	}
	cause, remedy := fmt.Sprintf("%s would have no node. %s", text.Count(n, "pod"), schedule.Summary(groups)), "add a node that it fits"
	if len(groups) > 0 && len(groups[0].Reasons) > 0 {
		if remedy = groups[0].Reasons[0].Remedy; strings.Contains(remedy, "/"+g.ref.Name+"-") {
			remedy = "give it more nodes: its own pods keep each other apart"
		}
	}
	harmless := g.created
	if found, err := workload.Survey(ctx, raw{c}, []cluster.Ref{g.ref}); g.ref.Resource == cluster.Deployments && err == nil {
		w := found[0]
		harmless = harmless || w.Baseline().Ready >= w.Desired
		if c.deadlocked(w, pod) {
			harmless, remedy = true, "add a rollout step with evictStale: true, which evicts the old pods one at a time"
			cause = "its rollout would deadlock: its old pods hold every node that a new one could take. " + schedule.Summary(groups)
		}
	}
	if _, was := c.provisional[g.ref.Key()]; !was || !harmless {
		c.provisional[g.ref.Key()] = harmless
	}
	c.find(journal.Pending, g.ref, cause, remedy)
}

// deadlocked reports whether a new pod would fit, were it not for the old ones.
func (c *Cluster) deadlocked(w *workload.Workload, pod *corev1.Pod) bool {
	old := slices.DeleteFunc(slices.Clone(w.Pods), func(p *corev1.Pod) bool { return w.IsCurrent(p) || p.Spec.NodeName == "" })
	for _, p := range old {
		c.scheduler.RemovePod(p)
		defer c.scheduler.AddPod(p)
	}
	return len(old) > 0 && c.firstFit(c.scheduler.Fit(pod), c.eligibleFor(pod), "") != ""
}

// reviewUntried tries a new template from which no pod has been made yet.
func (c *Cluster) reviewUntried(ctx context.Context, g *group) {
	object := c.table(g.ref.Resource).byNamespace[g.ref.Namespace][g.ref.Name]
	if object == nil || g.ref.Resource == cluster.DaemonSets {
		return
	}
	pod := c.draft(g, templateOf(object), object, g.ref.Resource)
	if err := c.admit(ctx, pod); err != nil {
		c.find(journal.Stranded, g.ref, "its next pod would be refused at admission: "+err.Error(), "make its placement agree with its namespace's")
	} else if len(c.eligibleFor(pod).names) == 0 {
		c.find(journal.Stranded, g.ref, "its next pod would have no node. "+schedule.Summary(c.fit(ctx, pod).Explain()), "check its placement against the nodes")
	}
}

// reviewStranded finds running pods that a node no longer lets on, and that have
// nowhere else to go.
func (c *Cluster) reviewStranded(ctx context.Context, before map[string]*corev1.Node) {
	seen := map[*group]bool{}
	for _, name := range slices.Sorted(maps.Keys(before)) {
		was, is := before[name], c.scheduler.Node(name)
		for _, pod := range c.podsOn(name) {
			if was == nil || is == nil || workload.Daemon(pod) || workload.Mirror(pod) || allows(&pod.Spec, is) || !allows(&pod.Spec, was) {
				continue
			}
			if g := c.groupOf(ctx, pod); !seen[g] {
				if fit := c.fit(ctx, pod); c.firstFit(fit, c.eligibleFor(pod), "") == "" {
					c.find(journal.Stranded, g.ref, fmt.Sprintf("%s keeps running on %s, but could not be placed again. %s", cluster.Pods.Ref(pod), name, schedule.Summary(fit.Explain())),
						"change its placement first, or keep a node that it fits", name)
				}
				seen[g] = true
			}
		}
	}
}

// reviewDaemonSets finds those that lose nodes, and pods that lose their CSI plugin so.
func (c *Cluster) reviewDaemonSets(ctx context.Context, before map[string]*corev1.Node, stirred []*group) {
	for _, g := range stirred {
		d := get[*appsv1.DaemonSet](&c.store, cluster.DaemonSets, g.ref.Namespace, g.ref.Name)
		if g.ref.Resource != cluster.DaemonSets || d == nil || g.created {
			continue
		}
		var lost, vacated []string
		cause, remedy := "its placement no longer selects them", "check that nothing on those nodes needs it"
		for _, node := range c.scheduler.Nodes() {
			was := cmp.Or(before[node.Name], node)
			ran, _ := schedule.DaemonOn(&cmp.Or(g.atBegin, &d.Spec.Template).Spec, was)
			if runs, _ := schedule.DaemonOn(&d.Spec.Template.Spec, node); runs || !ran {
				continue
			}
			if lost = append(lost, node.Name); !slices.ContainsFunc(c.podsOn(node.Name), func(pod *corev1.Pod) bool { return metav1.IsControlledBy(pod, d) }) {
				vacated = append(vacated, node.Name)
			}
			if taints := schedule.Untolerated(schedule.DaemonTolerations(&d.Spec.Template.Spec), node.Spec.Taints); len(taints) > 0 {
				cause, remedy = fmt.Sprintf("it does not tolerate %s", taints[0].ToString()), fmt.Sprintf("give it a toleration of %s first", taints[0].ToString())
			}
		}
		if lost == nil {
			continue
		}
		effect := "its pods there would not be replaced"
		if vacated != nil {
			effect = "its pods there would be deleted"
		}
		c.find(journal.Stranded, g.ref, fmt.Sprintf("it would lose %s: %s, so %s", text.Fold(lost, ", "), cause, effect), remedy, lost...)
		c.reviewVolumes(ctx, g.ref, d, lost)
	}
}

// reviewVolumes counts a plugin that still runs as lost too: its next update ends it.
func (c *Cluster) reviewVolumes(ctx context.Context, ref cluster.Ref, d *appsv1.DaemonSet, lost []string) {
	var users, nodes []string
	for _, node := range lost {
		for _, pod := range c.podsOn(node) {
			if slices.ContainsFunc(c.driversOf(ctx, pod), func(driver string) bool { return servesDriver(d, driver) }) {
				users, nodes = append(users, pod.Namespace+"/"+pod.Name+" on "+node), append(nodes, node)
			}
		}
	}
	if users != nil {
		c.find(journal.Volumes, ref, fmt.Sprintf("%s would be left without this CSI node plugin, and could not mount or unmount: %s", text.Count(len(users), "pod"), text.Fold(users, ", ")),
			"keep the plugin on those nodes, or move the pods off them first", slices.Compact(nodes)...)
	}
}

func (c *Cluster) driversOf(ctx context.Context, pod *corev1.Pod) (drivers []string) {
	for _, volume := range c.volumesOf(ctx, pod) {
		if volume.Spec.CSI != nil {
			drivers = append(drivers, volume.Spec.CSI.Driver)
		}
	}
	for _, volume := range pod.Spec.Volumes {
		if volume.CSI != nil {
			drivers = append(drivers, volume.CSI.Driver)
		}
	}
	return drivers
}

// servesDriver recognises a node plugin by the kubelet's folder for the driver,
// where it must put its socket.
func servesDriver(d *appsv1.DaemonSet, driver string) bool {
	isFolder := func(path string) bool { return strings.Contains(path+"/", "plugins/"+driver+"/") }
	return slices.ContainsFunc(d.Spec.Template.Spec.Volumes, func(v corev1.Volume) bool { return v.HostPath != nil && isFolder(v.HostPath.Path) }) ||
		slices.ContainsFunc(d.Spec.Template.Spec.Containers, func(c corev1.Container) bool { return slices.ContainsFunc(c.Args, isFolder) })
}
