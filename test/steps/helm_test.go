package steps

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
	"github.com/runbook/runbook/test/lab/charts"
)

func (w world) helm(args ...string) string {
	w.t.Helper()
	program, err := lab.Helm(w.t.Context())
	if err != nil {
		w.t.Fatal(err)
	}
	output, err := exec.Command(program, append(args, "--kubeconfig", w.Lab.Kubeconfig, "-n", "shop")...).CombinedOutput()
	if err != nil {
		w.t.Fatalf("helm %v: %v\n%s", args, err, output)
	}
	return string(output)
}

// install installs the lab's chart, and returns a function that writes a helm step.
func (w world) install(args ...string) func(fields string) string {
	w.t.Helper()
	chart := filepath.Join(w.t.TempDir(), "chart")
	if err := charts.WriteLumi(chart, charts.Options{Version: charts.Version}); err != nil {
		w.t.Fatal(err)
	}
	w.helm(append([]string{"install", "app", chart}, args...)...)
	w.WaitSettled(w.t, "shop")
	return func(fields string) string {
		return "\n- {name: Upgrade, helm: {release: app, chart: " + chart + ", " + fields + "}}"
	}
}

func TestThePlanOfAnUpgradeSaysWhatItCannotKnow_Full(t *testing.T) {
	w := newWorld(t)
	upgrade := w.install("--set", "hook.enabled=true")
	runbook := w.steps(upgrade("place: {broker: {nodeSelector: {kubernetes.io/hostname: n2}}}"))
	if plan := w.plan(0, runbook).Says("runs the hook"); len(plan.Result().Moves) != 1 {
		t.Errorf("want the broker to move: %s", plan)
	}
	w.plan(3, w.steps(upgrade("values: {brokr: {replicas: 2}}"))).Says("change nothing")

	w.kubectl("create", "clusterrolebinding", "viewer", "--clusterrole=view", "--user=viewer")
	viewer := drive.User{T: t, Kubeconfig: w.KubeconfigForUser(t, "viewer")}
	for _, plan := range []*drive.Result{
		viewer.JSON(0, "plan", runbook, "-n", "shop"),
		w.plan(0, runbook, "--snapshot", drive.File(t, "all.yaml", w.kubectl("get", "nodes,deploy,pods", "-o", "yaml"))),
	} {
		if plan.Steps[0].Status != "unverified" {
			t.Errorf("want the step unverified: %s", plan.Output)
		}
	}
}

func TestUndoingUpgradesFreesAStuckStatefulSet_Full(t *testing.T) {
	w := newWorld(t)
	upgrade := w.install("--set", "virtual.replicas=2")
	values := w.helm("get", "values", "app")
	two := upgrade("values: {broker: {replicas: 2}}") + upgrade("place: {data: {nodeSelector: {pool: none}}}")
	runbook := w.steps(two + "\n- {name: Wait, timeout: 5s, rollout: {resource: sts, name: app-data}}")
	if plan := w.plan(3, runbook); len(plan.Changes) != 2 || !plan.Finding("pending", "statefulset shop/app-data").Blocks {
		t.Errorf("want both upgrades rehearsed: %s", plan.Output)
	}
	w.run(1, runbook, "--skip-rehearsal").Says("is Pending")
	if now := w.helm("get", "values", "app"); now != values || !strings.Contains(w.helm("list"), "deployed") {
		t.Errorf("the values were\n%s\nand are\n%s", values, now)
	}
	if phases := w.kubectl("get", "pods", "-o", "jsonpath={.items[*].status.phase}"); strings.Contains(phases, "Pending") {
		t.Errorf("the pods are %s", phases)
	}
}
