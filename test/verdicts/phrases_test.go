package verdicts

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// phrases each write a few steps that belong together, or none if the cluster has nothing for them.
var phrases = []choice[func(*author)]{
	{6, labelNodes}, {3, unlabelNodes}, {12, taintNodes}, {2, untaintNodes}, {14, drainNodes}, {3, uncordonNodes},
	{12, placeApp}, {14, changeImage}, {7, scaleApp}, {8, restartApp}, {2, verifyApp}, {4, deleteApp}, {2, deleteClaim},
	{4, addApp}, {5, configure},
}

// rolling holds the kinds that roll a changed template out.
var rolling = []string{"Deployment", "StatefulSet", "DaemonSet"}

func only(a app) func(object) bool { return func(o object) bool { return o == a.object() } }

func ownedBy(pod *corev1.Pod, kinds ...string) bool {
	controller := metav1.GetControllerOf(pod)
	return controller != nil && slices.Contains(kinds, controller.Kind)
}

// paced has a step go one object at a time, now and then.
func (a *author) paced(fields tree) tree {
	if a.percent(50) {
		fields["batch"] = 1
	}
	return fields
}

func labelNodes(a *author) {
	nodes, key := a.someNodes(3), oneOf(a.dice, "tier", "tier", "pool")
	a.step("label", a.paced(tree{"resource": "nodes", "names": nodes, "set": tree{key: "b"}, "overwrite": a.percent(80)}))
	a.askOfNodes(nodes, "label "+key, "b")
}

func unlabelNodes(a *author) {
	nodes := a.someNodes(2)
	a.step("label", tree{"resource": "nodes", "names": nodes, "remove": []string{"pool"}})
	a.dropFromNodes(nodes, "label pool")
}

// drawTaint draws a taint that no pod tolerates yet.
func (a *author) drawTaint() string {
	return "team=x:" + oneOf(a.dice, "NoSchedule", "NoExecute", "NoExecute")
}

func (a *author) askTaint(nodes []string, taint string) {
	a.askOfNodes(nodes, "taint "+taint, yes)
	if strings.HasSuffix(taint, ":NoExecute") {
		a.claim(replaced(func(pod *corev1.Pod) bool { return slices.Contains(nodes, pod.Spec.NodeName) }))
	}
}

func taintNodes(a *author) {
	nodes, taint := a.someNodes(2), a.drawTaint()
	a.step("taint", a.paced(tree{"names": nodes, "add": []string{taint}, "evict": a.percent(60)}))
	a.askTaint(nodes, taint)
}

func untaintNodes(a *author) {
	a.step("taint", tree{"all": true, "remove": []string{"reserved"}})
	a.dropFromNodes(a.nodeNames(), "taint reserved")
}

func drainNodes(a *author) {
	nodes := a.someNodes(2)
	a.step("cordon", tree{"names": nodes})
	a.step("drain", a.paced(tree{"names": nodes}))
	a.askOfNodes(nodes, "cordon", yes)
	a.claim(replaced(func(pod *corev1.Pod) bool {
		return slices.Contains(nodes, pod.Spec.NodeName) && !ownedBy(pod, "DaemonSet")
	}))
	if a.percent(40) {
		a.step("uncordon", tree{"names": nodes})
		a.dropFromNodes(nodes, "cordon")
	}
}

func uncordonNodes(a *author) {
	a.step("uncordon", tree{"all": true})
	a.dropFromNodes(a.nodeNames(), "cordon")
}

func (a *author) rollOut(target app) {
	a.step("rollout", target.target(tree{"evictStale": target.Strategy == "OnDelete" || a.percent(30)}))
	a.claim(rolledOut(only(target)))
}

// drawPlacement draws a pool and perhaps a toleration for an app, as fields of place or parameters of a built-in.
func (a *author) drawPlacement(target app) (fields tree, pool string) {
	pool = oneOf(a.dice, "a", "a", "a", "b", "b", "b", "none")
	fields = tree{"nodeSelector": tree{"pool": pool}, "replace": target.Pool != "" && a.percent(80)}
	a.ask(set(target.object(), "nodeSelector pool", pool))
	if a.percent(40) {
		fields["tolerations"] = []string{reserved}
		a.ask(set(target.object(), "toleration "+reserved, yes))
	}
	return fields, pool
}

func placeApp(a *author) {
	target, found := a.take(rolling...)
	if !found {
		return
	}
	fields, pool := a.drawPlacement(target)
	a.step("place", target.target(fields))
	if a.percent(80) {
		a.rollOut(target)
		a.step("verify", target.target(tree{"onNodes": "pool=" + pool}))
	}
}

func changeImage(a *author) {
	target, found := a.take(rolling...)
	if !found {
		return
	}
	image := oneOf(a.dice, "app:2", "app:2", faulty)
	a.doomed = a.doomed || image == faulty
	containers := []tree{{"name": "app", "image": image}}
	a.step("patch", target.target(tree{"strategic": tree{"spec": tree{"template": tree{"spec": tree{"containers": containers}}}}}))
	a.ask(set(target.object(), "image", image))
	if a.percent(70) {
		a.rollOut(target)
	}
}

func scaleApp(a *author) {
	target, found := a.take("Deployment", "StatefulSet", "ReplicaSet")
	if !found {
		return
	}
	replicas := a.between(0, 4)
	a.step("patch", target.target(tree{"merge": tree{"spec": tree{"replicas": replicas}}}))
	a.ask(set(target.object(), "replicas", strconv.Itoa(replicas)))
	if a.percent(60) {
		a.rollOut(target)
	}
}

func restartApp(a *author) {
	if target, found := a.take("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"); found {
		a.step("restart", target.target(nil))
		a.claim(replaced(func(pod *corev1.Pod) bool { return pod.Labels["app"] == target.Name }))
	}
}

func verifyApp(a *author) {
	if target, found := a.take(rolling...); found {
		a.step("verify", target.target(tree{"onNodes": "kubernetes.io/os=linux"}))
	}
}

func deleteApp(a *author) {
	if target, found := a.take(rolling...); found {
		a.step("delete", target.target(nil))
		a.ask(drop(target.object(), ""))
	}
}

func deleteClaim(a *author) {
	i := slices.IndexFunc(a.apps, func(candidate app) bool { return candidate.Volume != "" && !slices.Contains(a.taken, candidate.Name) })
	if i < 0 {
		return
	}
	name := a.apps[i].Name
	a.taken = append(a.taken, name)
	a.step("delete", tree{"resource": "persistentvolumeclaims", "namespace": shop, "name": name})
	a.ask(drop(object{"persistentvolumeclaim", shop, name}, ""))
}

func addApp(a *author) {
	added := app{Kind: "Deployment", Name: "extra" + strconv.Itoa(len(a.steps)), Image: "app:1", Replicas: a.between(1, 3), CPU: oneOf(a.dice, "100m", "1", "3")}
	a.step("apply", tree{"objects": added.manifests()})
	a.ask(set(added.object(), exists, yes), set(added.object(), "image", added.Image), set(added.object(), "replicas", strconv.Itoa(added.Replicas)))
	a.rollOut(added)
}

func configure(a *author) { a.applyConfigMap(oneOf(a.dice, "settings", "more-settings")) }

func (a *author) applyConfigMap(name string) {
	metadata := tree{"name": name, "namespace": shop}
	a.step("apply", tree{"objects": []tree{{"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": tree{"mode": "fast"}}}})
	configMap := object{"configmap", shop, name}
	a.ask(set(configMap, exists, yes), set(configMap, "data mode", "fast"))
}
