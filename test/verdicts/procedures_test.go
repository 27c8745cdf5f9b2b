package verdicts

import (
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/test/backend"
	"github.com/runbook/runbook/test/lab"
)

// backendURL is how a drawn step reaches the stand-in.
const backendURL = "${{ params.backend }}"

// A procedure is what a runbook asks for beyond changes to objects.
type procedure struct {
	guards []tree
	// files lie beside the runbook.
	files map[string]string
	// deeds are those of its actions that are meant to last, and sheltered those that run under the silence.
	deeds, sheltered []string
	// borrowed holds the facts that a measure changes for a while.
	borrowed []fact
	barrier  *barrier
	// retired is a node that it deletes.
	retired string
	// readers picks the pods that it restarts after changing their settings.
	readers func(*corev1.Pod) bool
}

// A barrier is a checkpoint or a point of no return, with all that is asked for up to it.
type barrier struct {
	step  int
	kind  string
	asked []edit
	deeds []string
}

// The kinds of barrier, as results name them.
const (
	checkpoint   = "checkpoint"
	irreversible = "irreversible"
	loss         = "loss"
)

// silence is the deed of a measure that is an action.
const silence = "silence"

// openings each write the heart of a procedure.
var openings = []choice[func(*author)]{
	{30, underMeasures}, {14, passCheckpoint}, {10, passNoReturn}, {10, retireNode}, {10, reconfigureApp}, {8, scaleStep},
	{6, undoAsWritten}, {6, applyFiles}, {6, orphanApp},
}

// asides disturb no pod, and so can follow any opening.
var asides = []choice[func(*author)]{{10, act}, {3, soak}, {2, giveOrder}, {3, labelNodes}}

func drawProcedure(d dice, c cluster) runbook {
	a := &author{dice: d, cluster: c}
	for len(a.steps) == 0 {
		weighted(d, openings)(a)
	}
	for range d.between(1, 2) {
		weighted(d, asides)(a)
	}
	if d.percent(50) {
		a.guards = []tree{{"name": "guard", "every": "1s", "metric": calm()}}
	}
	return a.runbook
}

func calm() tree { return tree{"url": backendURL, "query": "errors", "that": "value < 1"} }

// with adds keys to the last step.
func (a *author) with(keys tree) { maps.Copy(a.steps[len(a.steps)-1], keys) }

// block returns the steps that write draws, and leaves them out of the runbook's own.
func (a *author) block(write func()) []tree {
	from := len(a.steps)
	write()
	steps := slices.Clone(a.steps[from:])
	a.steps = a.steps[:from]
	return steps
}

// caller draws a kind of action, and returns how to write a step of it.
func (a *author) caller() func(call string) {
	switch oneOf(a.dice, "job", "exec", "http") {
	case "job":
		return func(call string) {
			a.step("job", tree{"namespace": "default", "image": "tool", "command": []string{call}})
		}
	case "exec":
		if host, found := a.take(rolling...); found {
			return func(call string) { a.step("exec", host.target(tree{"command": []string{call}})) }
		}
	}
	return a.request
}

func (a *author) request(call string) {
	a.step("http", tree{"url": backendURL + "/" + call, "method": "POST"})
}

func (a *author) newDeed() string {
	deed := "work" + strconv.Itoa(len(a.deeds)+1)
	a.deeds = append(a.deeds, deed)
	return deed
}

// doAndUndo writes an action with its undo.
func (a *author) doAndUndo(call func(string), deed string) {
	call(backend.Do + deed)
	a.with(tree{"undo": a.block(func() { call(backend.Back + deed) })})
}

func act(a *author) { a.doAndUndo(a.caller(), a.newDeed()) }

func underMeasures(a *author) {
	silenced := a.percent(60)
	measures := a.block(func() {
		if target, found := a.take("Deployment", "StatefulSet"); found && a.percent(70) {
			a.step("scale", target.target(tree{"replicas": 0}))
			a.borrowed = []fact{{target.object(), "replicas"}}
		} else {
			a.step("label", tree{"resource": "nodes", "names": a.someNodes(2), "set": tree{"busy": yes}})
		}
		if silenced {
			a.doAndUndo(a.request, silence)
		}
	})
	steps := a.block(func() {
		act(a)
		if a.percent(60) {
			weighted(a.dice, phrases)(a)
		}
	})
	if silenced {
		a.sheltered = slices.Clone(a.deeds)
	}
	a.steps = append(a.steps, tree{"name": "group", "temporary": measures, "steps": steps})
}

// bar notes that the last step is a barrier.
func (a *author) bar(kind string) {
	a.barrier = &barrier{step: len(a.steps), kind: kind, asked: slices.Clone(a.asked), deeds: slices.Clone(a.deeds)}
}

func passCheckpoint(a *author) {
	weighted(a.dice, phrases)(a)
	act(a)
	a.with(tree{checkpoint: true})
	a.bar(checkpoint)
	weighted(a.dice, phrases)(a)
}

func passNoReturn(a *author) {
	weighted(a.dice, phrases)(a)
	a.caller()(backend.Do + a.newDeed())
	a.with(tree{irreversible: true})
	a.bar(irreversible)
}

// retireNode does not say that it is a point of no return, which the program has to see for itself.
func retireNode(a *author) {
	nodes := a.someNodes(1)
	a.step("cordon", tree{"names": nodes})
	a.step("drain", tree{"names": nodes})
	a.step("delete", tree{"resource": "nodes", "names": nodes})
	a.ask(drop(nodeNamed(nodes[0]), ""))
	a.retired = nodes[0]
	a.bar(loss)
	// A later step must not pick the node.
	a.nodes = slices.DeleteFunc(slices.Clone(a.nodes), func(node lab.Node) bool { return node.Name == nodes[0] })
}

func reconfigureApp(a *author) {
	if target, found := a.take("Deployment", "StatefulSet", "DaemonSet"); found {
		a.applyConfigMap("settings")
		a.step("restart", target.target(nil))
		a.readers = func(pod *corev1.Pod) bool { return pod.Labels["app"] == target.Name }
		a.claim(replaced(a.readers))
	}
}

func scaleStep(a *author) {
	if target, found := a.take("Deployment", "StatefulSet", "ReplicaSet"); found {
		replicas := a.between(0, 4)
		a.step("scale", target.target(tree{"replicas": replicas}))
		a.ask(set(target.object(), "replicas", strconv.Itoa(replicas)))
	}
}

func settings(fields tree) tree {
	fields["resource"], fields["namespace"], fields["name"] = "configmaps", shop, "settings"
	return fields
}

func undoAsWritten(a *author) {
	paint := func(colour string) { a.step("patch", settings(tree{"merge": tree{"data": tree{"colour": colour}}})) }
	paint("green")
	a.with(tree{"undo": a.block(func() { paint("red") })})
	a.ask(set(object{"configmap", shop, "settings"}, "data colour", "green"))
}

func applyFiles(a *author) {
	inline := a.block(func() { a.applyConfigMap(oneOf(a.dice, "settings", "more-settings")) })
	a.files = map[string]string{"settings.yaml": asJSON(inline[0]["apply"].(tree)["objects"].([]tree)[0])}
	a.step("apply", tree{"files": []string{"settings.yaml"}})
}

func orphanApp(a *author) {
	if target, found := a.take("StatefulSet", "DaemonSet", "ReplicaSet"); found {
		a.step("delete", target.target(tree{"cascade": "orphan"}))
		a.ask(drop(target.object(), ""))
		a.claim(spared(func(pod *corev1.Pod) bool { return pod.Labels["app"] == target.Name }))
	}
}

func soak(a *author) {
	a.step("pause", tree{"for": "200ms"})
	a.step("wait", settings(tree{"until": `"mode" in object.data`, "for": "200ms", "failWhen": `object.data.mode == "broken"`}))
	a.step("metric", calm())
}

// giveOrder has no operator to take it, so it stays until an undo withdraws it.
func giveOrder(a *author) {
	a.step("annotate", settings(tree{"set": tree{"reload": yes}, "consumed": true}))
	a.ask(set(object{"configmap", shop, "settings"}, "annotation reload", yes))
}
