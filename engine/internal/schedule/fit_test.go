package schedule

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// smallCluster has the nodes a1 and a2 in zone a, b1 in zone b, and x in none.
func smallCluster(pods ...*corev1.Pod) *State {
	s := stateOf([]*corev1.Node{
		newNode("a1", "zone=a,disk=ssd"), newNode("a2", "zone=a,disk=hdd"), newNode("b1", "zone=b,"+zone+"=b"), newNode("x", ""),
	}, pods...)
	s.SetNamespace(generatedNamespaces[1])
	for _, v := range [][3]string{
		{"local", "", "nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [a]}]}]}}"},
		{"zonal", zone + ": c__d", ""},
	} {
		claim, volume := boundClaim("shop", v[0], v[1], v[2])
		s.SetClaim(claim)
		s.SetVolume(volume)
	}
	return s
}

func TestFit(t *testing.T) {
	type pods = []*corev1.Pod
	on := func(node, name, labels string, spec ...string) *corev1.Pod {
		return newPod(name, labels, join("nodeName: "+node, join(spec...)))
	}
	terminating := func(pod *corev1.Pod) { pod.DeletionTimestamp = &metav1.Time{} }
	web := on("a1", "web-1", "app=web,version=v1")
	listener := on("a1", "proxy", "", "containers: [{ports: [{hostPort: 80, hostIP: 10.0.0.1}]}]")
	busy := on("a1", "busy", "", requests("cpu: 3"))
	for _, tc := range []struct {
		name   string
		node   *corev1.Node // replaces the one of its name
		pods   pods
		spec   string // of a pod with app=web,version=v2
		fits   string
		reason string // the first refusing node's, as "text; remedy"
	}{
		{name: "nodeSelector", spec: "nodeSelector: {disk: ssd}", fits: "a1",
			reason: `label disk is "hdd", not "ssd"; label the node disk=ssd, or take disk out of the nodeSelector`},
		{name: "an empty value is not a missing label", spec: "nodeSelector: {infra: ''}"},
		{name: "terms are alternatives, and the nearest is explained", fits: "b1 x",
			spec: nodeTerms(`{matchExpressions: [{key: disk, operator: DoesNotExist}], matchFields: [{key: metadata.name, operator: In, values: [x]}]},
				{matchExpressions: [{key: zone, operator: In, values: [b]}]}`),
			reason: `node affinity needs zone in (b), and the node has "a"; label the node zone=b, or relax that rule of the node affinity`},
		{name: "an empty term matches nothing", spec: nodeTerms("{}")},
		{name: "taint", node: newNode("x", "", "k=v:NoSchedule"), fits: "a1 a2 b1",
			reason: `taint k=v:NoSchedule is not tolerated; add the toleration {key: k, value: "v", effect: NoSchedule}`},
		{name: "a fence is not to be tolerated", node: newNode("x", "", FenceKey+":NoSchedule"), fits: "a1 a2 b1",
			reason: "taint runbook.dev/fence:NoSchedule is not tolerated; give the pod another node, " +
				"or have it tolerate the NoExecute taint that is to come; the fence is only there until then"},
		{name: "PreferNoSchedule keeps no pod off", node: newNode("x", "", "k:PreferNoSchedule"), fits: "a1 a2 b1 x"},
		{name: "a cordon and its taint are one reason", fits: "a1 a2 b1", reason: "cordoned; uncordon the node",
			node: with(newNode("x", "", cordonTaint.ToString()), func(n *corev1.Node) { n.Spec.Unschedulable = true })},
		{name: "pod count", pods: pods{web}, fits: "a2 b1 x",
			node:   with(newNode("a1", ""), func(n *corev1.Node) { n.Status.Allocatable = quantities("pods=1") }),
			reason: "full: it takes at most 1 pod; move 1 pod off the node, or raise its kubelet's maxPods"},
		{name: "an exact fit", pods: pods{busy}, spec: requests("cpu: 1"), fits: "a1 a2 b1 x"},
		{name: "a limit stands for a request", pods: pods{busy}, spec: "containers: [{resources: {limits: {cpu: 1500m}}}]", fits: "a2 b1 x",
			reason: "not enough cpu: the pod requests 1500m, and 1 of 4 is free; free 500m of cpu on the node, or request at most 1 of cpu"},
		{name: "so does the pod's own", pods: pods{busy}, spec: "resources: {limits: {cpu: 2}}", fits: "a2 b1 x"},
		{name: "unless its containers request some", pods: pods{busy}, spec: "resources: {limits: {cpu: 2}}, " + requests("cpu: 1"), fits: "a1 a2 b1 x"},
		{name: "an init container runs alone", pods: pods{busy}, fits: "a1 a2 b1 x",
			spec: "initContainers: [{resources: {requests: {cpu: 1}}}], " + requests("cpu: 1")},
		{name: "a sidecar does not", pods: pods{busy}, fits: "a2 b1 x",
			spec: "initContainers: [{restartPolicy: Always, resources: {requests: {cpu: 1}}}], " + requests("cpu: 1")},
		{name: "overhead", pods: pods{busy}, spec: "overhead: {cpu: 1m}, " + requests("cpu: 1"), fits: "a2 b1 x"},
		{name: "no request fits an overcommitted node", pods: pods{on("a1", "hog", "", requests("cpu: 9"))}, fits: "a1 a2 b1 x"},
		{name: "a finished pod takes no room", spec: requests("cpu: 4"), fits: "a1 a2 b1 x",
			pods: pods{with(busy.DeepCopy(), func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded })}},
		{name: "extended resource", spec: requests("example.com/gpu: 1"),
			reason: "not enough example.com/gpu: the pod requests 1, and 0 of 0 is free; use a node with at least 1 of example.com/gpu"},
		{name: "hostNetwork takes the container's port", pods: pods{listener}, spec: "hostNetwork: true, containers: [{ports: [{containerPort: 80}]}]",
			fits: "a2 b1 x", reason: "host port 80/TCP is held by pod shop/proxy; move pod shop/proxy, or use another host port"},
		{name: "another address or protocol is free", pods: pods{listener}, fits: "a1 a2 b1 x",
			spec: "containers: [{ports: [{hostPort: 80, hostIP: 10.0.0.2}, {hostPort: 80, protocol: UDP}]}]"},
		{name: "a volume's node affinity", spec: mounts("local"), fits: "a1 a2",
			reason: "volume shop-local of claim shop/local needs zone in (a); use a node that can reach the volume, or move its data"},
		{name: "a volume's zone binds only nodes that have one", spec: mounts("zonal"), fits: "a1 a2 x"},
		{name: "affinity", pods: pods{web}, spec: near(appTerm("web", "zone", "")), fits: "a1 a2",
			reason: "pod affinity finds no pod with app=web of shop in zone=b; run such a pod there first, or make the pod affinity preferred"},
		{name: "the first of a group needs only the label", spec: near(appTerm("web", "zone", "")), fits: "a1 a2 b1"},
		{name: "one companion must match every term", pods: pods{web, on("a1", "db", "app=db")},
			spec: near(appTerm("web", "zone", "") + ", " + appTerm("db", "zone", ""))},
		{name: "anti-affinity between replicas is one reason", spec: avoids(appTerm("web", hostname, "")), fits: "a2 b1 x",
			pods:   pods{on("a1", "web-1", "app=web", avoids(appTerm("web", hostname, "")))},
			reason: "anti-affinity to pod shop/web-1 (app=web) on this node; move pod shop/web-1, or make the anti-affinity preferred"},
		{name: "a neighbour's anti-affinity", pods: pods{on("a2", "bank/db", "", avoids(appTerm("web", "zone", "namespaces: [shop]")))}, fits: "b1 x",
			reason: "pod bank/db in zone=a has anti-affinity to pods with app=web; move pod bank/db, or make its anti-affinity preferred"},
		{name: "a term keeps to its namespace", pods: pods{on("a1", "bank/web", "app=web")}, spec: avoids(appTerm("web", "zone", "")), fits: "a1 a2 b1 x"},
		{name: "namespaceSelector", pods: pods{web, on("b1", "bank/web", "app=web")}, fits: "a1 a2 x",
			spec: avoids(appTerm("web", "zone", "namespaceSelector: {matchLabels: {team: money}}"))},
		{name: "matchLabelKeys", pods: pods{web}, spec: avoids(appTerm("web", "zone", "matchLabelKeys: [version]")), fits: "a1 a2 b1 x"},
		{name: "mismatchLabelKeys", pods: pods{web, on("b1", "web-2", "app=web,version=v2")}, fits: "b1 x",
			spec: avoids(appTerm("web", "zone", "mismatchLabelKeys: [version]"))},
		{name: "a terminating pod still repels", pods: pods{with(web.DeepCopy(), terminating)}, spec: avoids(appTerm("web", "zone", "")), fits: "b1 x"},
		{name: "but is not spread", pods: pods{with(web.DeepCopy(), terminating)}, spec: spreads("web", "zone", ""), fits: "a1 a2 b1"},
		{name: "spread", pods: pods{web}, spec: spreads("web", "zone", ""), fits: "b1",
			reason: "topology spread would exceed maxSkew 1: 1 pod with app=web in zone=a, against 0 in the emptiest domain; " +
				"make room in the emptiest domain, or raise maxSkew to 2"},
		{name: "spread by revision", pods: pods{web}, spec: spreads("web", "zone", "matchLabelKeys: [version]"), fits: "a1 a2 b1"},
		{name: "minDomains", pods: pods{web, on("b1", "web-2", "app=web")}, spec: spreads("web", "zone", "minDomains: 3")},
		{name: "spread leaves out unselected nodes", pods: pods{web}, spec: "nodeSelector: {zone: a}, " + spreads("web", "zone", ""), fits: "a1 a2"},
		{name: "unless told not to", pods: pods{web}, spec: "nodeSelector: {zone: a}, " + spreads("web", "zone", "nodeAffinityPolicy: Ignore")},
		{name: "spread counts tainted nodes", node: newNode("b1", "zone=b", "k:NoSchedule"), pods: pods{web}, spec: spreads("web", "zone", "")},
		{name: "unless it honours taints", node: newNode("b1", "zone=b", "k:NoSchedule"), pods: pods{web},
			spec: spreads("web", "zone", "nodeTaintsPolicy: Honor"), fits: "a1 a2"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			s := smallCluster(tc.pods...)
			if tc.node != nil {
				s.SetNode(tc.node)
			}
			fit := s.Fit(newPod("web", "app=web,version=v2", tc.spec))
			if got := strings.Join(fit.Nodes(), " "); got != tc.fits {
				t.Errorf("fits %q, want %q: %s", got, tc.fits, Summary(fit.Explain()))
			}
			var first []string
			for _, node := range s.Nodes() {
				reasons := fit.On(node)
				if want := slices.Contains(fit.Nodes(), node.Name); fit.Fits(node) != want || (reasons == nil) != want {
					t.Errorf("%s: Nodes says %v, Fits %v and On %v", node.Name, want, fit.Fits(node), reasons)
				}
				if first == nil {
					for _, r := range reasons {
						first = append(first, r.Text+"; "+r.Remedy)
					}
				}
			}
			if got := strings.Join(first, "\n"); tc.reason != "" && got != tc.reason {
				t.Errorf("reason:\n got %s\nwant %s", got, tc.reason)
			}
		})
	}
}

func TestPodDoesNotCountAgainstItself(t *testing.T) {
	for _, spec := range []string{
		requests("cpu: 4"), "containers: [{ports: [{hostPort: 80}]}]", avoids(appTerm("web", "zone", "")), spreads("web", "zone", ""),
	} {
		pod := newPod("web", "app=web", "nodeName: a1, "+spec)
		s := smallCluster(pod)
		if reasons := s.Fit(pod).On(s.Node("a1")); reasons != nil {
			t.Errorf("%s: %v", spec, reasons)
		}
		if s.Fit(pod.DeepCopy()).Fits(s.Node("a1")) {
			t.Errorf("%s: a second one fits too", spec)
		}
	}
}

func TestUnmodelled(t *testing.T) {
	s := smallCluster()
	s.SetClaim(decode[corev1.PersistentVolumeClaim]("metadata: {namespace: shop, name: new}"))
	s.SetClaim(decode[corev1.PersistentVolumeClaim]("metadata: {namespace: shop, name: asks}, spec: {volumeName: shop-local}, status: {phase: Pending}"))
	s.SetClaim(decode[corev1.PersistentVolumeClaim]("metadata: {namespace: shop, name: lost}, spec: {volumeName: gone}"))
	s.SetClaim(decode[corev1.PersistentVolumeClaim]("metadata: {namespace: shop, name: solo}, spec: {volumeName: shop-local, accessModes: [ReadWriteOncePod]}"))
	for spec, want := range map[string]string{
		"schedulerName: default-scheduler, " + mounts("local"): "",
		"schedulerName: volcano":                               "it is placed by the scheduler volcano",
		"schedulingGates: [{name: quota}]":                     "it waits for the scheduling gate quota",
		"resourceClaims: [{name: gpu}]":                        "it needs devices for the resource claim gpu",
		"volumes: [{name: tmp, ephemeral: {}}]":                "its ephemeral volume tmp is provisioned anew for each pod",
		mounts("none"):                                         "its claim shop/none was not found",
		mounts("new"):                                          "its claim shop/new is not bound to a volume yet",
		mounts("asks"):                                         "its claim shop/asks is not bound to a volume yet",
		mounts("lost"):                                         "the volume gone of its claim shop/lost was not found",
		mounts("solo"):                                         "its claim shop/solo serves one pod at a time",
	} {
		if got := strings.Join(s.Fit(newPod("web", "", spec)).Unmodelled(), "; "); got != want {
			t.Errorf("%s: got %q, want %q", spec, got, want)
		}
	}
}

func TestMayPreempt(t *testing.T) {
	s := smallCluster(newPod("batch", "app=batch", "nodeName: a1, priority: 1, "+requests("cpu: 3")))
	const onA1 = "nodeSelector: {disk: ssd}, "
	for spec, want := range map[string]bool{
		onA1 + "priority: 2, " + requests("cpu: 2"):                                       true,
		onA1 + "priority: 2, " + avoids(appTerm("batch", "zone", "")):                     true,
		onA1 + "priority: 1, " + requests("cpu: 2"):                                       false,
		onA1 + "priority: 2, " + requests("cpu: 5"):                                       false,
		onA1 + "priority: 2, preemptionPolicy: Never, " + requests("cpu: 2"):              false,
		"priority: 2, " + requests("cpu: 2"):                                              false, // it fits elsewhere
		"nodeSelector: {disk: hdd}, priority: 2, " + avoids(appTerm("batch", "zone", "")): false, // victims are of one node
	} {
		if got := s.Fit(newPod("web", "", spec)).MayPreempt(); got != want {
			t.Errorf("%s: got %v", spec, got)
		}
	}
}

func TestSummary(t *testing.T) {
	s := NewState()
	for i := 1; i <= 3; i++ {
		s.SetNode(newNode(fmt.Sprint("infra-", i), "infra=", "k=v:NoSchedule"))
	}
	for i := 1; i <= 7; i++ {
		s.SetNode(newNode(fmt.Sprint("app-", i), ""))
		s.AddPod(newPod(fmt.Sprint("web-", i), "app=web", fmt.Sprint("nodeName: app-", i)))
	}
	const tainted = "infra-1, infra-2, infra-3: taint k=v:NoSchedule is not tolerated"
	for spec, want := range map[string]string{
		"nodeSelector: {infra: ''}": tainted + "; 7 other nodes: no label infra",
		"":                          "app-1, app-2, app-3 and 4 more: the pod fits; " + tainted,
		avoids(appTerm("web", hostname, "")): "app-1, app-2, app-3 and 4 more: " +
			"anti-affinity to pod shop/web-1 (app=web) on this node (on app-1; the others are alike); " + tainted,
	} {
		if diff := cmp.Diff(want, Summary(s.Fit(newPod("web", "", spec)).Explain())); diff != "" {
			t.Errorf("%s: %s", spec, diff)
		}
	}
	for i := 1; i <= 3; i++ {
		s.SetNode(newNode(fmt.Sprint("odd-", i), "infra=", fmt.Sprintf("odd-%d:NoExecute", i)))
	}
	if got := Summary(s.Fit(newPod("web", "", "nodeSelector: {infra: ''}")).Explain()); !strings.HasSuffix(got, "; 8 more nodes: other reasons") {
		t.Errorf("many groups are not folded: %s", got)
	}
}

func TestTheControlPlaneIsExplainedLast(t *testing.T) {
	s := NewState()
	s.SetNode(newNode("a", "", "node-role.kubernetes.io/master:NoSchedule"))
	s.SetNode(newNode("b", "", "gpu:NoSchedule"))
	if groups := s.Fit(newPod("web", "", "")).Explain(); groups[0].Nodes[0] != "b" {
		t.Errorf("the first remedy is for %v", groups[0].Nodes)
	}
}
