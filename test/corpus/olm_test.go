package corpus

import (
	"fmt"
	"testing"
)

const pendingUpgrade = `
apiVersion: operators.coreos.com/v1alpha1
kind: Subscription
metadata: {name: loki, namespace: %[1]s}
status: {installPlanRef: {name: install-1}}
---
apiVersion: operators.coreos.com/v1alpha1
kind: InstallPlan
metadata: {name: install-1, namespace: %[1]s}
spec: {approved: false, clusterServiceVersionNames: [%[2]s]}
status: {phase: RequiresApproval}`

func TestOLMApproveUpgrade(t *testing.T) {
	w := newWorld(t)
	w.define("operators.coreos.com/v1alpha1", "Subscription", "subscriptions", "Namespaced")
	w.define("operators.coreos.com/v1alpha1", "ClusterServiceVersion", "clusterserviceversions", "Namespaced")
	plans := w.define("operators.coreos.com/v1alpha1", "InstallPlan", "installplans", "Namespaced")
	phaseIn := map[string]string{"sound": "Succeeded", "broken": "Failed"}
	w.operate(plans, func(plan resident) {
		if plan.field("spec.approved") == "true" && plan.field("status.phase") != "Complete" {
			plan.merge("status: {phase: Complete}")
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
			w.JSON(c.code, example("olm-approve-upgrade", "namespace="+c.namespace, "subscription=loki", "install=loki.v2").run()...).Says(c.says)
			w.equal("approved", w.kubectl("get", "installplan", "install-1", "-n", c.namespace, "-o", "jsonpath={.spec.approved}"), c.approved)
		})
	}
}
