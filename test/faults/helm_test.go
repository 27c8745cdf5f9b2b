package faults_test

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
	"github.com/runbook/runbook/test/lab/charts"
)

// helm runs the real helm in the namespace lumi.
func helm(t *testing.T, l *lab.Lab, args ...string) []byte {
	t.Helper()
	binary, err := lab.Helm(t.Context())
	must(t, err)
	var stderr strings.Builder
	command := exec.CommandContext(t.Context(), binary, append(args, "--kubeconfig", l.Kubeconfig, "--namespace", "lumi")...)
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		t.Fatalf("helm %q: %v\n%s", args, err, &stderr)
	}
	return output
}

// installLumi installs the release lumi, and returns its chart's folder.
func installLumi(t *testing.T, l *lab.Lab) string {
	t.Helper()
	l.AddNodes(t, lab.OpenShiftNodes()...)
	chart := t.TempDir()
	must(t, charts.WriteLumi(chart, charts.Options{}))
	helm(t, l, "install", "lumi", chart, "--create-namespace", "--set", "license.key=bought")
	l.WaitSettled(t, "lumi")
	return chart
}

// mustHaveRelease holds the latest revision, as helm sees it, against a status and values.
func mustHaveRelease(t *testing.T, l *lab.Lab, status, values string) {
	t.Helper()
	var release struct {
		Info   struct{ Status string }
		Config map[string]any
	}
	must(t, json.Unmarshal(helm(t, l, "status", "lumi", "-o", "json"), &release))
	if release.Info.Status != status || toJSON(release.Config) != values {
		t.Errorf("the release is %s with %s, want %s with %s", release.Info.Status, toJSON(release.Config), status, values)
	}
}

func TestAKillInAHelmUpgradeLeavesNoPendingRelease_Full(t *testing.T) {
	t.Parallel()
	const (
		oldValues = `{"license":{"key":"bought"}}`
		newValues = `{"broker":{"nodeSelector":{"kubernetes.io/hostname":"infra-1"}},` +
			`"data":{"nodeSelector":{"kubernetes.io/hostname":"infra-2"}},"license":{"key":"bought"}}`
	)
	l := lab.Acquire(t)
	runbook := drive.Runbook(t, fmt.Sprintf(`
steps:
  - name: Upgrade
    id: upgrade
    helm:
      release: lumi
      namespace: lumi
      chart: %s
      place:
        broker: {nodeSelector: {kubernetes.io/hostname: infra-1}}
        data: {nodeSelector: {kubernetes.io/hostname: infra-2}}
  - name: Roll out
    rollout:
      from: ${{ steps.upgrade.workloads }}`, installLumi(t, l)))
	runAs := func(id string) []string { return []string{"run", runbook, "--run-id", id, "--yes", "--skip-rehearsal"} }
	start := capture(t, l)
	rollBack := func(t *testing.T, id string) {
		drive.Admin(t, l).Run("rollback", id, "--yes").Exits(succeeded)
		capture(t, l).mustBe(t, "the start", start)
		mustHaveRelease(t, l, "deployed", oldValues)
	}
	drive.Admin(t, l).Run(runAs("undisturbed")...).Exits(succeeded)
	end := capture(t, l)
	rollBack(t, "undisturbed")

	for _, point := range []struct {
		name  string
		when  moment
		write string
	}{
		{"pending-stored", after, "create secrets/lumi"},
		{"half-applied", after, "patch deployments/lumi/lumi-broker"},
		{"all-applied", before, "update secrets/lumi/"},
	} {
		for _, command := range []string{"resume", "rollback"} {
			id := point.name + "-" + command
			passed := t.Run(id, func(t *testing.T) {
				fatal, output := killAt(t, l, point.when, func(write string, _ []string) bool { return strings.HasPrefix(write, point.write) }, runAs(id)...)
				if fatal == nil {
					t.Fatalf("no %q from %s", point.write, output)
				}
				mustHaveRelease(t, l, "pending-upgrade", newValues)
				if command == "resume" {
					drive.Admin(t, l).Run("resume", id, "--yes").Exits(succeeded)
					capture(t, l).mustBe(t, "the end", end)
					mustHaveRelease(t, l, "deployed", newValues)
				}
				rollBack(t, id)
			})
			if !passed {
				return // the release is in no known state
			}
		}
	}
}
