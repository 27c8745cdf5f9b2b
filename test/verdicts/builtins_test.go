package verdicts

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/test/lab"
)

var builtIns = []choice[func(*author)]{
	{30, dedicateNodes}, {10, releaseNodes}, {26, workloadPlacement}, {20, namespacePlacement}, {7, argoCDPlacement}, {7, cephCSIInfra},
}

func dedicateNodes(a *author) {
	nodes, taint := a.someNodes(3), a.drawTaint()
	a.builtIn, a.params = "dedicate-nodes", tree{"nodes": nodes, "labels": tree{"team": "x"}, "taints": []string{taint}}
	if a.percent(50) {
		a.params["batch"] = oneOf(a.dice, "1", "50%")
	}
	a.askOfNodes(nodes, "label team", "x")
	a.askTaint(nodes, taint)
}

func releaseNodes(a *author) {
	nodes := a.someNodes(3)
	a.builtIn, a.params = "release-nodes", tree{"nodes": nodes, "labels": tree{"pool": ""}, "taints": []string{"reserved"}}
	a.dropFromNodes(nodes, "label pool")
	a.dropFromNodes(nodes, "taint reserved")
}

func workloadPlacement(a *author) {
	target, _ := a.take(rolling...) // the first app is a Deployment
	placement, pool := a.drawPlacement(target)
	a.builtIn, a.params = "workload-placement", target.target(placement)
	a.params["evictStale"] = a.percent(50)
	a.claim(rolledOut(only(target)))
	a.claim(placedOn("pool", pool, only(target)))
}

func namespacePlacement(a *author) {
	namespace, restart := object{kind: "namespace", name: shop}, a.percent(75)
	a.builtIn, a.params = "namespace-placement", tree{"namespace": shop, "restart": restart}
	if a.percent(50) {
		a.params["tolerations"] = []string{"team=x:NoSchedule"}
		a.ask(set(namespace, "toleration team=x:NoSchedule", yes))
	} else {
		pool := oneOf(a.dice, "a", "b")
		a.params["nodeSelector"] = tree{"pool": pool}
		a.ask(set(namespace, "annotation "+defaultNodeSelector, "pool="+pool))
	}
	selector, _ := a.params["nodeSelector"].(tree)
	if restart {
		a.claim(replaced(func(pod *corev1.Pod) bool {
			lacks := selector == nil || pod.Spec.NodeSelector["pool"] != selector["pool"]
			return lacks && ownedBy(pod, "ReplicaSet", "StatefulSet", "DaemonSet")
		}))
	}
}

// operated leaves the templates in a namespace to its operator. Claims judge their pods instead.
func operated(namespace string) edit {
	return func(f facts) {
		for key := range f {
			if key.namespace == namespace && key.field == exists {
				f[key] = unjudged
			}
		}
	}
}

func argoCDPlacement(a *author) {
	const namespace = "argocd"
	nodes := a.someNodes(3)
	a.install = func(t *testing.T, l *lab.Lab) { l.ArgoCD(t, lab.ArgoCDOptions{}) }
	a.builtIn, a.params = "argocd-placement", tree{"namespace": namespace, "name": "argocd", "nodes": nodes, "nodeSelector": tree{"team": "x"}}
	a.askOfNodes(nodes, "label team", "x")
	if a.percent(50) {
		taint := a.drawTaint()
		a.params["taints"] = []string{taint}
		a.askTaint(nodes, taint)
	}
	a.ask(operated(namespace))
	a.claim(placedOn("team", "x", func(o object) bool { return o.namespace == namespace }))
}

func cephCSIInfra(a *author) {
	const role = "node-role.kubernetes.io/infra"
	nodes, taint := a.someNodes(4), a.percent(50)
	options := lab.ODFOptions{Release: oneOf(a.dice, lab.ODF419, lab.ODF421), Drivers: []string{lab.RBDDriver}}
	a.install = func(t *testing.T, l *lab.Lab) { l.ODF(t, options) }
	a.builtIn, a.params = "ceph-csi-infra", tree{"nodes": nodes, "taint": taint}
	a.askOfNodes(nodes, "label "+role, "")
	if taint {
		a.askTaint(nodes, role+":NoSchedule")
	}
	a.ask(operated(lab.ODFNamespace))
	a.claim(placedOn(role, "", func(o object) bool { return o.namespace == lab.ODFNamespace && o.kind == "deployment" }))
}
