package verdicts

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

// colleague is the field manager of the second writer.
const colleague = "colleague"

// An event is something that happens to a run after its plan.
type event struct {
	name string
	// interferes is set if a run may fail for it. Other people's ordinary work does not interfere.
	interferes bool
	// dooms is set if a run must fail for it.
	dooms bool
	// fits leaves out the runbooks to which it cannot happen.
	fits func(runbook) bool
	// prepare is called before the run starts.
	prepare func(*trial)
	// strike is called once the run has begun to write.
	strike func(*trial, *drive.Process)
}

var events = []choice[event]{
	{18, event{name: "nothing happens"}},
	{10, event{name: "a colleague edits the same objects", strike: func(tr *trial, _ *drive.Process) { tr.editAlongside() }}},
	{4, event{name: "a colleague keeps writing to the same object", prepare: churn}},
	{3, event{name: "a node joins", strike: addNode}},
	{18, event{name: "no new pod becomes Ready", interferes: true, prepare: breakReplacements}},
	{6, event{name: "no new pod on some nodes becomes Ready", interferes: true, prepare: breakNodes}},
	{14, event{name: "the user presses Ctrl-C", interferes: true, strike: func(_ *trial, p *drive.Process) { p.Signal(syscall.SIGINT) }}},
	{14, policyEvent},
	{4, event{name: "a node dies", interferes: true, fits: keepsNodes, strike: killNode}},
	{4, event{name: "a node leaves", interferes: true, fits: keepsNodes, strike: removeNode}},
	{5, event{name: "an autoscaler scales a workload", interferes: true, strike: autoscale}},
}

// procedureEvents are those that only a procedure can meet.
var procedureEvents = []choice[event]{
	{25, event{name: "an action fails", interferes: true, dooms: true, fits: hasDeeds, prepare: failAnAction}},
	{25, event{name: "the guard stops holding", interferes: true, dooms: true, fits: isGuarded, prepare: raiseAlarm}},
}

func isDrawn(r runbook) bool    { return r.builtIn == "" }
func keepsNodes(r runbook) bool { return r.retired == "" }
func hasDeeds(r runbook) bool   { return r.deeds != nil }
func isGuarded(r runbook) bool  { return hasDeeds(r) && r.guards != nil }

// policyEvent needs a runbook that ends by writing the ConfigMap "receipt".
var policyEvent = event{name: "a new policy refuses the last step", interferes: true, fits: isDrawn, prepare: func(tr *trial) {
	tr.life.Mutate("configmaps", func(configMap *unstructured.Unstructured) error {
		if configMap.GetName() == receipt && tr.log.count("step") > 0 {
			return errors.New("receipts are no longer allowed")
		}
		return nil
	})
}}

const receipt = "receipt"

func breakReplacements(tr *trial) {
	tr.heal = tr.lab.Kubelet.Give(lab.Behaviour{Unready: true}, tr.life.Replacements())
}

func breakNodes(tr *trial) {
	nodes := someOf(tr.dice, 2, tr.cluster.nodeNames())
	tr.note("the nodes are %v", nodes)
	tr.heal = tr.lab.Kubelet.Give(lab.Behaviour{Unready: true}, tr.life.Replacements(), lab.OnNodes(nodes...))
}

func addNode(tr *trial, _ *drive.Process) {
	tr.lab.AddNodes(tr.t, lab.Node{Name: "late", Labels: map[string]string{"pool": "late"}})
}

func killNode(tr *trial, _ *drive.Process) {
	node := oneOf(tr.dice, tr.cluster.nodeNames()...)
	tr.note("%s dies", node)
	tr.life.KillNode(node)
}

func removeNode(tr *trial, _ *drive.Process) {
	node := oneOf(tr.dice, tr.cluster.nodeNames()...)
	tr.note("%s leaves", node)
	tr.life.RemoveNode(node)
	tr.others = append(tr.others, drop(nodeNamed(node), ""))
}

// autoscale leaves a workload alone whose number of pods is the runbook's business.
func autoscale(tr *trial, _ *drive.Process) {
	web := tr.cluster.apps[0]
	if slices.Contains(append(tr.changes(), tr.runbook.borrowed...), fact{web.object(), "replicas"}) {
		return
	}
	replicas := tr.dice.between(1, 4)
	tr.note("%s is scaled to %d", web.object(), replicas)
	tr.life.AutoscalePods(web.Kind, shop, web.Name).Demand(replicas)
	tr.others = append(tr.others, set(web.object(), "replicas", strconv.Itoa(replicas)))
}

// changes returns the facts that the runbook asks to change.
func (tr *trial) changes() []fact {
	return tr.before.facts.differing(tr.before.facts.after(tr.runbook.asked...))
}

// shared draws an object that exists throughout, and that the runbook changes if there is one.
func (tr *trial) shared() object {
	after := tr.before.facts.after(tr.runbook.asked...).after(tr.others...)
	var objects []object
	for _, change := range tr.changes() {
		if existence := (fact{change.object, exists}); tr.before.facts[existence] == yes && after[existence] == yes {
			objects = append(objects, change.object)
		}
	}
	if objects == nil {
		return object{"configmap", shop, "settings"}
	}
	return oneOf(tr.dice, objects...)
}

// patchOf returns a manifest that names the object.
func patchOf(o object) tree {
	for kind, apiVersion := range apiVersions {
		if strings.EqualFold(kind, o.kind) {
			return tree{"apiVersion": apiVersion, "kind": kind, "metadata": tree{"name": o.name, "namespace": o.namespace}}
		}
	}
	panic("the generator has no kind " + o.kind)
}

func churn(tr *trial) { tr.life.Writer(colleague).Churn(asJSON(patchOf(tr.shared()))) }

// editAlongside has the colleague add to the maps and lists that the runbook works on.
func (tr *trial) editAlongside() {
	o, key := tr.shared(), "theirs-"+strconv.Itoa(len(tr.others))
	tr.write(fact{o, "label " + key})
	switch o.kind {
	case "configmap":
		tr.write(fact{o, "data " + key})
	case "node":
		tr.addTaint(o.name, corev1.Taint{Key: key, Effect: corev1.TaintEffectPreferNoSchedule})
	default:
		tr.write(fact{o, "annotation " + key})
	}
}

// overwrite has the colleague change a label or a value that the run has set, and reports whether there was one.
func (tr *trial) overwrite(now *reading) bool {
	contested := slices.DeleteFunc(tr.changes(), func(f fact) bool {
		return now.facts[f] == "" || f.field != "label team" && f.field != "label tier" && f.field != "data mode"
	})
	if len(contested) > 0 {
		tr.write(oneOf(tr.dice, contested...))
	}
	return len(contested) > 0
}

// write has the colleague set a label, an annotation or a ConfigMap's key.
func (tr *trial) write(f fact) {
	const value = "theirs"
	tr.note("the colleague sets %s on %s", f.field, f.object)
	patch := patchOf(f.object)
	group, key, _ := strings.Cut(f.field, " ")
	if group == "data" {
		patch[group] = tree{key: value}
	} else {
		patch["metadata"].(tree)[group+"s"] = tree{key: value}
	}
	tr.life.Writer(colleague).Patch(asJSON(patch))
	tr.others = append(tr.others, set(f.object, f.field, value))
}

func (tr *trial) addTaint(name string, taint corev1.Taint) {
	tr.note("the colleague taints %s with %s", name, taint.ToString())
	nodes := tr.lab.Client.CoreV1().Nodes()
	must(tr.t, retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node, err := nodes.Get(tr.t.Context(), name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		node.Spec.Taints = append(node.Spec.Taints, taint)
		_, err = nodes.Update(tr.t.Context(), node, metav1.UpdateOptions{FieldManager: colleague})
		return err
	}))
	tr.others = append(tr.others, set(nodeNamed(name), "taint "+taint.ToString(), yes))
}
