package team_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/runbook/runbook/test/drive"
)

const image = "example.com/runbook:test"

// documented returns the path of the runbook that docs/team.md shows.
func documented(t *testing.T) string {
	_, text, _ := strings.Cut(read(t, filepath.Join(drive.Root(), "docs", "team.md")), "```yaml\n")
	text, _, _ = strings.Cut(text, "```")
	return drive.File(t, "upgrade-web.yaml", text)
}

func TestASaturdayWindow(t *testing.T) {
	l := newLab(t)
	shop, chat := newTeam(t, l, "shop"), newChannel(t)
	runner, approver, reader := shop.runner, shop.approver, shop.reader
	author, board, jobKey := newKey(t, "author"), newKey(t, "board"), newKey(t, "job")
	approvers := drive.File(t, "approvers.pem", read(t, author.public)+read(t, board.public))
	runbook, plan := documented(t), filepath.Join(t.TempDir(), "plan.jsonl")
	bound := []string{runbook, "--plan", plan, "--approvers", approvers}

	// Before the window.
	runner.run("plan", runbook, "--sign-key", author.private, "--out", plan).Exits(0)
	runner.run(append([]string{"run", "--dry-run"}, bound...)...).Exits(3).Says("needs 1 approval, and has 0")
	approver.run("approve", plan, "--sign-key", board.private, "--reason", "board of 5 March", "--yes").Exits(0).Says("web:2", "now has 1 approval")
	runner.run(append([]string{"run", "--dry-run"}, bound...)...).Exits(0)
	reader.run("audit", "verify", plan, "--key", approvers).Exits(0).Says("signed by author", "signed by board")

	job := func() *drive.Output {
		opening := time.Now().Add(8 * time.Second).UTC()
		return runner.run(slices.Concat([]string{"job"}, bound, []string{
			"--image", image, "--service-account", "runner", "--sign-key", jobKey.private, "--notify", chat.url, "--ticket", "CHG-1042 <!channel>",
			"--window", opening.Format(time.RFC3339) + "/" + opening.Add(time.Hour).Format(time.RFC3339), "--wait-for-window",
		})...)
	}
	l.RunKubectl(t, "set", "image", "-n", "shop", "deployment/web", "web=web:1.1")
	job().Exits(3).Says("the saved plan is stale", "web:1.1")
	l.RunKubectl(t, "set", "image", "-n", "shop", "deployment/web", "web=web:1")
	l.WaitSettled(t, "shop")
	manifests := job().Exits(0).Stdout
	l.Kubelet.RunImage(image, drive.Binary(t))
	l.RunKubectl(t, "--kubeconfig", runner.Kubeconfig, "create", "-f", drive.File(t, "job.yaml", manifests))

	// In the window. The Job's pod is replaced while the run waits at its gate.
	id := shop.await("waiting", "approval").RunID
	following := reader.start("status", id, "--follow")
	equal(t, "the image at the gate", shop.image(), "web:2")
	first := l.Kubelet.WaitProcess(t, 0)
	l.RunKubectl(t, "delete", "pod", "-n", "shop-changes", first.Pod.Name, "--wait=false")
	equal(t, "the first pod's exit code", first.Wait(t), 5)
	second := l.Kubelet.WaitProcess(t, 1)
	shop.await("waiting", "approval")
	reader.run("approve", id, "--yes").Exits(3).Says("forbidden")
	approver.run("approve", id, "--yes", "--reason", "the smoke test passed").Exits(0).Says("recorded")
	if soaking := shop.await("running", "pausing"); soaking.SecondsLeft < 500 || soaking.SecondsLeft > 600 {
		t.Errorf("the soak has %d seconds left", soaking.SecondsLeft)
	}
	l.RunKubectl(t, "patch", "configmap", "checkout", "-n", "shop", "-p", `{"data": {"errors": "high"}}`)
	equal(t, "the second pod's exit code", second.Wait(t), 1)
	following.Wait().Exits(0).Says("is waiting for an approval", "has ended: rolled-back", "Checkout errors stay low")
	equal(t, "the image afterwards", shop.image(), "web:1")

	// Afterwards.
	events, texts := chat.take()
	equal(t, "events", events, "start; approval; end suspended; start; approval; rollback; end rolled-back; ")
	if strings.Contains(texts, "<!") || !strings.Contains(texts, "runbook approve "+id) {
		t.Errorf("the channel was told:\n%s", texts)
	}
	trail := runner.run("audit", "export", id).Exits(0).Stdout
	if strings.Contains(manifests+trail+first.Output()+second.Output(), hookSecret) {
		t.Error("the webhook's URL is in the manifests, the trail or a log")
	}
	log := drive.File(t, "audit.jsonl", trail)
	reader.run("audit", "verify", log, "--key", jobKey.public, "--key", board.public).Exits(0).Says("rolled-back", "signed by job")
	reader.run("audit", "verify", log, "--key", board.public).Exits(1)
	reader.run("report", log).Exits(0).Says("board of 5 March", "shop-approver", "the smoke test passed", "Checkout errors stay low")
}
