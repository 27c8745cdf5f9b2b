package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/runbook/runbook/test/lab"
)

const (
	defaultCases    = 400
	casesPerCluster = 80
)

var allRules = []Rule{
	RuleNodeSelector, RuleNodeAffinity, RuleCordon, RuleTaint, RulePodCount, RuleResources, RuleHostPort,
	RuleVolume, RulePodAffinity, RulePodAntiAffinity, RuleNeighbourAntiAffinity, RuleSpread,
}

// TestDifferential_Full asks the model and the real kube-scheduler whether generated
// pods fit generated nodes.
func TestDifferential_Full(t *testing.T) {
	cases, err := strconv.Atoi(cmp.Or(os.Getenv("RUNBOOK_DIFFERENTIAL_CASES"), strconv.Itoa(defaultCases)))
	if err != nil || cases < defaultCases {
		t.Fatalf("RUNBOOK_DIFFERENTIAL_CASES must be a number, and at least %d to reach every rule", defaultCases)
	}
	l := lab.Acquire(t)
	fitted, refusedBy, refusedOnlyBy := 0, map[Rule]int{}, map[Rule]int{}
	var tr *trial
	for i := range cases {
		if i%casesPerCluster == 0 {
			tr = newTrial(t, l, i/casesPerCluster)
		}
		reasons := tr.compare(fmt.Sprint("case-", i))
		var rules []Rule
		for _, reason := range reasons {
			if !slices.Contains(rules, reason.Rule) {
				rules = append(rules, reason.Rule)
				refusedBy[reason.Rule]++
			}
		}
		switch len(rules) {
		case 0:
			fitted++
		case 1:
			refusedOnlyBy[rules[0]]++
		}
	}
	version, err := l.Client.Discovery().ServerVersion()
	tr.must(err)
	t.Logf("Kubernetes %s, %d cases: %d fit, %d do not", version, cases, fitted, cases-fitted)
	if min(fitted, cases-fitted) < cases/4 {
		t.Error("each answer should make up a quarter of the cases")
	}
	for _, rule := range allRules {
		t.Logf("%-22s refuses %4d, alone %3d", rule, refusedBy[rule], refusedOnlyBy[rule])
		// Beside another rule's refusal, a wrong one would go unnoticed.
		if refusedOnlyBy[rule] == 0 {
			t.Errorf("no case turns on the rule %s", rule)
		}
	}
}

// trial is one seeded cluster, in the lab and in the model. A pod that fits stays
// in both: the scheduler counts it before binding it, whereas nothing would show
// when it had noticed a deletion.
type trial struct {
	*testing.T
	generator
	lab   *lab.Lab
	state *State
}

func newTrial(t *testing.T, l *lab.Lab, seed int) *trial {
	tr := &trial{t, newGenerator(seed), l, NewState()}
	if seed > 0 {
		tr.must(l.Reset(t.Context()))
	}
	l.Apply(t, "{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: sandbox}, handler: sandbox, overhead: {podFixed: {cpu: 500m, memory: 1Gi}}}")
	for _, ns := range generatedNamespaces {
		l.Apply(t, fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {team: %s}}}", ns.Name, ns.Labels["team"]))
		l.Apply(t, fmt.Sprintf("{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: %s, name: default}}", ns.Name))
		tr.state.SetNamespace(ns)
		for i := range generatedVolumes {
			tr.addClaim(tr.claim(ns.Name, i))
		}
	}
	for i := range generatedNodes {
		tr.addNode(tr.node(fmt.Sprint("node-", i)))
	}
	// These bypass the scheduler, so they may overcommit a node or break a rule.
	for i := range generatedNodes {
		pod := tr.pod(fmt.Sprint("resident-", i))
		pod.Spec.NodeName = tr.nodeName()
		pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		tr.addResident(pod, tr.chance(30))
	}
	tr.awaitScheduler(seed)
	return tr
}

// awaitScheduler returns once the scheduler has seen all that was created. It
// learns of each kind in order, so it has when a pod fits that needs the latest of each.
func (tr *trial) awaitScheduler(seed int) {
	last := fmt.Sprint("last-", seed)
	tr.addClaim(boundClaim("bank", last, "", ""))
	tr.addNode(newNode(last, ""))
	tr.addResident(newPod("bank/"+last, "app="+last, "nodeName: "+last+", containers: [{name: main, image: app}]"), false)
	attempt := 0
	lab.Eventually(tr, func() error {
		attempt++
		pod := newPod(fmt.Sprint("bank/sentinel-", attempt), "", join("containers: [{name: main, image: app}]", mounts(last),
			near(appTerm(last, hostname, "namespaceSelector: {matchLabels: {team: money}}"))))
		stored, refusal := tr.ask(pod, last)
		if stored == nil {
			return errors.New(refusal)
		}
		tr.state.AddPod(stored)
		return nil
	})
}

// compare puts one question to both, and returns the model's reasons.
func (tr *trial) compare(name string) []Reason {
	pod, node := tr.pod(name), tr.state.Node(tr.nodeName())
	fit := tr.state.Fit(pod)
	reasons := fit.On(node)
	stored, refusal := tr.ask(pod, node.Name)
	if fit.Fits(node) != (stored != nil) || (reasons == nil) != (stored != nil) || fit.Unmodelled() != nil {
		text, _ := json.Marshal(pod)
		tr.Errorf("%s on %s with %v and %v\nscheduler: %s\nmodel: %v %v\npod: %s",
			name, node.Name, node.Labels, node.Spec.Taints, cmp.Or(refusal, "fits"), reasons, fit.Unmodelled(), text)
	}
	// A rehearsal holds pods as the API server stores them, and as templates give them.
	if asStored := tr.chance(50); stored != nil && asStored {
		tr.state.AddPod(stored)
	} else if stored != nil {
		pod.Spec.NodeName = node.Name
		tr.state.AddPod(pod)
	}
	return reasons
}

// pin is an extended resource that only one node has. Requesting it asks about
// that node alone; a nodeSelector would also change what topology spread counts.
func pin(node string) corev1.ResourceName { return corev1.ResourceName("pin.example.com/" + node) }

// ask returns the pod as the scheduler bound it to the node, or else why it did not.
func (tr *trial) ask(pod *corev1.Pod, node string) (bound *corev1.Pod, refusal string) {
	pod = pod.DeepCopy()
	pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "pin", Image: "app",
		Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{pin(node): resource.MustParse("1")}}})
	pods := tr.lab.Client.CoreV1().Pods(pod.Namespace)
	pod, err := pods.Create(tr.Context(), pod, metav1.CreateOptions{})
	tr.must(err)
	options := metav1.SingleObject(pod.ObjectMeta)
	options.TimeoutSeconds = new(int64(90))
	changes, err := pods.Watch(tr.Context(), options)
	tr.must(err)
	defer changes.Stop()
	for event := range changes.ResultChan() {
		if event.Type != watch.Modified {
			tr.Fatalf("pod %s: %s %v", pod.Name, event.Type, event.Object)
		}
		pod = event.Object.(*corev1.Pod)
		if pod.Spec.NodeName != "" {
			return pod, ""
		}
		for _, c := range pod.Status.Conditions {
			if c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable {
				tr.must(pods.Delete(tr.Context(), pod.Name, *metav1.NewDeleteOptions(0)))
				return nil, c.Message
			}
		}
	}
	tr.Fatalf("pod %s: the scheduler gave no answer: %v", pod.Name, pod.Status.Conditions)
	return nil, ""
}

func (tr *trial) addNode(node *corev1.Node) {
	node.Status.Allocatable[pin(node.Name)] = resource.MustParse("1000")
	stored, err := tr.lab.Client.CoreV1().Nodes().Create(tr.Context(), node, metav1.CreateOptions{})
	tr.must(err)
	tr.state.SetNode(stored)
}

// addClaim has the real controller bind the two. With the volume pointing at the
// claim, it does so at once whichever of them it sees first.
func (tr *trial) addClaim(claim *corev1.PersistentVolumeClaim, volume *corev1.PersistentVolume) {
	claims := tr.lab.Client.CoreV1().PersistentVolumeClaims(claim.Namespace)
	claim.Spec.VolumeName = ""
	claim, err := claims.Create(tr.Context(), claim, metav1.CreateOptions{})
	tr.must(err)
	volume.Spec.ClaimRef.UID = claim.UID
	volume, err = tr.lab.Client.CoreV1().PersistentVolumes().Create(tr.Context(), volume, metav1.CreateOptions{})
	tr.must(err)
	lab.Eventually(tr, func() error {
		claim, err = claims.Get(tr.Context(), claim.Name, metav1.GetOptions{})
		tr.must(err)
		if claim.Status.Phase != corev1.ClaimBound {
			return fmt.Errorf("claim %s is %s", claim.Name, claim.Status.Phase)
		}
		return nil
	})
	tr.state.SetVolume(volume)
	tr.state.SetClaim(claim)
}

func (tr *trial) addResident(pod *corev1.Pod, terminating bool) {
	pod.Annotations = map[string]string{lab.EndAfterAnnotation: "never"}
	pods := tr.lab.Client.CoreV1().Pods(pod.Namespace)
	stored, err := pods.Create(tr.Context(), pod, metav1.CreateOptions{})
	tr.must(err)
	if terminating {
		tr.must(pods.Delete(tr.Context(), pod.Name, *metav1.NewDeleteOptions(3600)))
		stored, err = pods.Get(tr.Context(), pod.Name, metav1.GetOptions{})
		tr.must(err)
	}
	tr.state.AddPod(stored)
}

func (tr *trial) must(err error) {
	tr.Helper()
	if err != nil {
		tr.Fatal(err)
	}
}
