package unattended_test

import (
	"strings"
	"testing"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

const format1 = "testdata/format-1/"

func TestALogAndAPlanOfFormat1StillOpen(t *testing.T) {
	t.Parallel()
	offline := drive.User{T: t}
	offline.Run("audit", "verify", format1+"audit.jsonl", "--key", format1+"public.pem").Exits(0).Says("rehearsal", "run too-late: refused", "run kept: succeeded")
	offline.Run("audit", "verify", format1+"plan.jsonl", "--key", format1+"public.pem").Exits(0)
	run := offline.JSON(0, "report", format1+"audit.jsonl")
	equal(t, "changes", each(run.Changes, func(c drive.Change) string { return c.Op + " " + c.Object.Name }),
		[]string{"update infra-1", "update web", "update infra-1", "update login", "create settings", "delete retired"})
	offline.JSON(0, "report", format1+"plan.jsonl").Foretold(run)
	for _, format := range []string{"markdown", "html"} {
		offline.Run("report", format1+"audit.jsonl", "-o", format).Exits(0).Says("move-web", "CHG-1", "example.com/role")
	}
}

func TestAPlanOfFormat1StillRunsAndItsJournalRollsBack_Full(t *testing.T) {
	t.Parallel()
	l := lab.Acquire(t)
	l.AddNodes(t, lab.OpenShiftNodes(lab.StorageTaint)...)
	l.Apply(t, read(t, format1+"cluster.yaml"))
	l.WaitSettled(t, "shop")
	state := func() string {
		return l.RunKubectl(t, "get", "secrets,configmaps", "-n", "shop", "--field-selector=metadata.name!=kube-root-ca.crt", "-o=custom-columns=:.metadata.name,:.data")
	}
	admin, before, data := drive.Admin(t, l), drive.Capture(t, l, "nodes", "deployments"), state()

	planned := []string{"run", format1 + "runbook.yaml", "--plan", format1 + "plan.jsonl", "--state-namespace", "today", "--set"}
	admin.Run(append(planned, "password=another-password")...).Exits(3).Says("a secret value is not the one")
	admin.Run(append(planned, "password=next-password")...).Exits(0)

	l.Apply(t, read(t, format1+"journal.yaml"))
	admin.Run("history").Exits(0).Says("kept", "move-web", "succeeded")
	if export := admin.Run("audit", "export", "kept").Exits(0).Stdout; !strings.HasSuffix(read(t, format1+"audit.jsonl"), export) {
		t.Errorf("the export is not the log's last run:\n%s", export)
	}
	admin.Run("rollback", "kept", "--yes").Exits(0)
	before.Holds()
	equal(t, "Secrets and ConfigMaps", state(), data)
	admin.Run("audit", "verify", "kept").Exits(0)
}
