package verdicts

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/test/drive"
)

// drawPoolWork draws one of the built-ins that take nodes out of service.
func drawPoolWork(d dice, c cluster) runbook {
	a := &author{dice: d, cluster: c}
	a.mayLose = d.percent(30)
	oneOf(d, migratePool, nodeMaintenance)(a)
	return a.runbook
}

func migratePool(a *author) {
	from, to := "a", "b"
	if slices.ContainsFunc(a.apps, func(candidate app) bool { return candidate.Pool == to }) {
		from, to = to, from
	}
	a.builtIn, a.params = "migrate-pool", tree{"from": "pool=" + from, "to": "pool=" + to, "batch": oneOf(a.dice, "1", "100%"), "patience": hasty.String()}
	tolerant := a.percent(40)
	if tolerant {
		a.params["tolerations"] = []string{reserved}
	}
	for _, moved := range a.apps {
		if moved.Pool != from || !slices.Contains(rolling, moved.Kind) {
			continue
		}
		a.ask(set(moved.object(), "nodeSelector pool", to))
		a.claim(placedOn("pool", to, only(moved)))
		if tolerant {
			a.ask(set(moved.object(), "toleration "+reserved, yes))
		}
	}
	var old []string
	for _, node := range a.nodes {
		if node.Labels["pool"] == from {
			old = append(old, node.Name)
		}
	}
	a.askOfNodes(old, "cordon", yes)
	a.claim(drained(old))
}

func nodeMaintenance(a *author) {
	a.maintained = a.someNodes(3)
	a.builtIn, a.params = "node-maintenance", tree{"nodes": a.maintained, "batch": oneOf(a.dice, "1", "2"), "image": "tool", "patience": "20s"}
	a.claim(drained(a.maintained))
}

func drained(nodes []string) claim {
	return replaced(func(pod *corev1.Pod) bool {
		return slices.Contains(nodes, pod.Spec.NodeName) && !ownedBy(pod, "DaemonSet")
	})
}

// judgeMaintenance returns the ways in which a stop in mid-maintenance is untrue. Nothing may
// be left but the cordons that the result lists.
func judgeMaintenance(result *drive.Result, seen aftermath) []string {
	var cordons []edit
	for _, leftover := range result.Remaining {
		if leftover.Object.Kind == "Node" {
			cordons = append(cordons, set(nodeNamed(leftover.Object.Name), "cordon", yes))
		}
	}
	return seen.before.facts.after(cordons...).after(seen.others...).unmet(seen.atRest.facts)
}

// judgeJobs returns the nodes under maintenance on which not just one Job has run.
func (tr *trial) judgeJobs() (faults []string) {
	runs := map[string]int{}
	for _, call := range tr.lab.Kubelet.JobRuns() {
		if call.Pod.Namespace != shop {
			runs[call.Pod.Spec.NodeName]++
		}
	}
	for _, node := range tr.runbook.maintained {
		if runs[node] != 1 && !tr.event.interferes {
			faults = append(faults, fmt.Sprintf("%d Jobs have run on %s", runs[node], node))
		}
	}
	return faults
}
