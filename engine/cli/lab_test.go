package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

// TestWordingOfRealRuns covers the words that depend on what the runner records.
func TestWordingOfRealRuns(t *testing.T) {
	t.Cleanup(lab.StopIdle) // testscript owns TestMain
	l := lab.Acquire(t)
	l.AddNodes(t, lab.Nodes("a")...)
	const label = `
steps:
  - {name: Label, label: {resource: nodes, name: a, set: {tier: web}}}`

	t.Run("Ctrl-C is no failure", func(t *testing.T) {
		p := drive.Admin(t, l).Start("run", "--yes", "--skip-rehearsal", drive.Runbook(t, label+`
  - {name: Wait for ever, wait: {resource: nodes, name: a, until: object.metadata.name == "b"}}`))
		p.AwaitLog("Wait for ever")
		p.Signal(os.Interrupt)
		p.Wait().Exits(1).Says("Interrupted and rolled back")
	})

	t.Run("a point of no return is said before the first step", func(t *testing.T) {
		runbook := drive.Runbook(t, `
steps:
  - {name: Cross the bridge, label: {resource: nodes, name: a, set: {side: far}}}
  - {name: Burn the bridge, irreversible: true, label: {resource: nodes, name: a, set: {bridge: burnt}}}`)
		for _, flags := range [][]string{nil, {"-o", "json", "--log-format", "json"}, {"--skip-rehearsal"}} {
			log := drive.Admin(t, l).Run(append([]string{"run", "--yes", runbook}, flags...)...).Exits(0).Stderr
			before, _, _ := strings.Cut(log, "step started")
			if !strings.Contains(before, "point of no return") || !strings.Contains(before, "Burn the bridge") {
				t.Errorf("with %q the log is\n%s", flags, log)
			}
		}
	})

	t.Run("a failure ends with the cluster's state and a command that works as it is printed", func(t *testing.T) {
		log := filepath.Join(t.TempDir(), "audit.jsonl")
		failed := drive.User{T: t}.Run("run", "--yes", "--skip-rehearsal", "--no-rollback", "--audit-log", log, "--state-namespace", "ops",
			"--kubeconfig", l.Kubeconfig, drive.Runbook(t, label+`
  - {name: Check, assert: {that: 1 == 2}}`)).Exits(4).Says("part of the way through")
		_, undo, _ := strings.Cut(failed.Stdout, "To undo: runbook ")
		drive.User{T: t}.Run(append(strings.Fields(undo), "--yes")...).Exits(0)
		drive.User{T: t}.Run("report", log).Exits(0).Says("Rolled back as asked", "rollback begun by "+lab.Admin)
	})

	t.Run("a report says where the journal is", func(t *testing.T) {
		admin := drive.Admin(t, l)
		admin.Run("run", "--yes", "--run-id", "night", "--state-namespace", "ops", drive.Runbook(t, label)).Exits(0)
		for _, format := range []string{"markdown", "html"} {
			report := admin.Run("report", "night", "-o", format, "--state-namespace", "ops", "--kubeconfig", l.Kubeconfig).Exits(0)
			report.Says("runbook rollback night --state-namespace ops")
			if strings.Contains(report.Stdout, l.Kubeconfig) {
				t.Errorf("the %s report names its writer's kubeconfig", format)
			}
		}
	})
}
