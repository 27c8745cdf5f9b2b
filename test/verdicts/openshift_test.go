package verdicts

import (
	"slices"
	"testing"

	"github.com/runbook/runbook/test/lab"
)

const infraRole = "node-role.kubernetes.io/infra"

var openShiftBuiltIns = []choice[func(*author)]{
	{1, moving("openshift-router", lab.Router)},
	{1, moving("openshift-registry", lab.Registry)},
	{1, moving("openshift-monitoring", lab.Monitoring)},
	{1, operatorPlacement},
	{2, openShiftInfra},
}

// drawInfraMove draws one of the built-ins that move OpenShift's infrastructure.
func drawInfraMove(d dice, c cluster) runbook {
	a := &author{dice: d, cluster: c}
	weighted(d, openShiftBuiltIns)(a)
	return a.runbook
}

// moving draws a built-in that moves the components to some nodes, which may be too few.
func moving(builtIn string, components ...lab.Component) func(*author) {
	return func(a *author) {
		nodes := slices.Compact(slices.Sorted(slices.Values(append(a.someNodes(3), a.someNodes(2)...))))
		a.builtIn, a.params = builtIn, tree{"nodes": nodes}
		a.install = func(t *testing.T, l *lab.Lab) {
			// The operators' own selectors need these, as on a cluster of three nodes.
			l.RunKubectl(t, "label", "nodes", "--all", "node-role.kubernetes.io/worker=", "node-role.kubernetes.io/master=")
			l.Infrastructure(t, components...)
		}
		a.askOfNodes(nodes, "label "+infraRole, "")
		for _, c := range components {
			a.ask(operated(c.Namespace))
			a.claim(placedOn(infraRole, "", func(o object) bool { return o.namespace == c.Namespace }))
		}
	}
}

func operatorPlacement(a *author) {
	moving("operator-placement", lab.OLM)(a)
	a.params["namespace"], a.params["subscription"] = lab.OperatorNamespace, lab.Subscription
}

func openShiftInfra(a *author) {
	moving("openshift-infra", someOf(a.dice, 3, []lab.Component{lab.Router, lab.Registry, lab.Monitoring})...)(a)
	if a.percent(50) {
		a.params["taint"] = true
		a.askTaint(a.params["nodes"].([]string), infraRole+":NoSchedule")
	}
}
