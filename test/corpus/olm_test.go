package corpus

import (
	"fmt"
	"testing"

	"github.com/runbook/runbook/test/lab"
)

const pendingUpgrade = `
apiVersion: operators.coreos.com/v1alpha1
kind: Subscription
metadata: {name: loki, namespace: %[1]s}
status: {installPlanRef: {name: install-1}, installedCSV: loki.v1}
---
apiVersion: operators.coreos.com/v1alpha1
kind: InstallPlan
metadata: {name: install-1, namespace: %[1]s}
spec: {approved: false, clusterServiceVersionNames: [%[2]s]}
status: {phase: RequiresApproval}`

// operatorDeployment belongs to the ClusterServiceVersion that its label names, and not to the InstallPlan.
const operatorDeployment = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: loki-operator, namespace: %[1]s, labels: {olm.owner: %[2]s}}
spec:
  strategy: {type: Recreate}
  selector: {matchLabels: {app: loki}}
  template: {metadata: {labels: {app: loki}}, spec: {containers: [{name: main, image: %[2]s}]}}`

func TestOLMApproveUpgrade(t *testing.T) {
	w := newWorld(t)
	w.define("operators.coreos.com/v1alpha1", "Subscription", "subscriptions", "Namespaced")
	w.define("operators.coreos.com/v1alpha1", "ClusterServiceVersion", "clusterserviceversions", "Namespaced")
	plans := w.define("operators.coreos.com/v1alpha1", "InstallPlan", "installplans", "Namespaced")
	phaseIn := map[string]string{"sound": "Succeeded", "broken": "Failed", "crashing": "Succeeded"}
	w.operate(plans, func(plan resident) {
		if plan.field("spec.approved") == "true" && plan.field("status.phase") != "Complete" {
			plan.merge("status: {phase: Complete}")
			if plan.GetNamespace() == "crashing" {
				w.check(w.ApplyYAML(t.Context(), fmt.Sprintf(operatorDeployment, "crashing", "loki.v2")))
			}
			w.check(w.ApplyYAML(t.Context(), fmt.Sprintf(`{apiVersion: operators.coreos.com/v1alpha1, kind: ClusterServiceVersion,
  metadata: {name: loki.v2, namespace: %s}, status: {phase: %s}}`, plan.GetNamespace(), phaseIn[plan.GetNamespace()])))
		}
	})

	for _, c := range []struct {
		name, namespace, installs string
		code                      int
		says, approved            string
	}{
		{"the upgrade is seen through", "sound", "loki.v2", 0, "succeeded", "true"},
		{"a failed upgrade stays approved", "broken", "loki.v2", 4, "Failed", "true"},
		{"a plan that holds more is not approved", "shared", "loki.v2, tempo.v9", 3, "It installs loki.v2, tempo.v9", "false"},
	} {
		w.sub(c.name, func(w world) {
			w.Apply(w.t, fmt.Sprintf(pendingUpgrade, c.namespace, c.installs))
			p := w.Start(example("olm-approve-upgrade", "namespace="+c.namespace, "subscription=loki", "install=loki.v2").run()...)
			if c.approved == "true" {
				w.finishWork(p, func() {})
			}
			p.Wait().Exits(c.code).Says(c.says)
			w.equal("approved", w.kubectl("get", "installplan", "install-1", "-n", c.namespace, "-o", "jsonpath={.spec.approved}"), c.approved)
		})
	}

	w.sub("an operator that does not come back fails the run, whatever OLM says", func(w world) {
		defer w.Kubelet.Give(lab.Behaviour{Unready: true}, lab.WithImage("loki.v2"))()
		w.Apply(w.t, fmt.Sprintf(pendingUpgrade, "crashing", "loki.v2")+"\n---"+fmt.Sprintf(operatorDeployment, "crashing", "loki.v1"))
		w.WaitSettled(w.t, "crashing")
		upgrade := example("olm-approve-upgrade", "namespace=crashing", "subscription=loki", "install=loki.v2")
		p := w.Start(upgrade.run("--step-timeout", "3s", "-o", "json")...)
		w.finishWork(p, func() {})
		p.Wait().Exits(4).Result().Finding("unhealthy", "deployment crashing/loki-operator")
	})
}
