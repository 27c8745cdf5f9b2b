package team_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/runbook/runbook/test/drive"
)

const upgrade = `
steps:
  - name: Upgrade
    patch: {resource: deployments, name: web, strategic: {spec: {template: {spec: {containers: [{name: web, image: "web:2"}]}}}}}
  - {name: Roll out, rollout: {resource: deployments, name: web}}`

const ask = `
  - {name: Ask, approval: {message: May it stay}}`

func TestTeamsShareOneLock(t *testing.T) {
	l := newLab(t)
	shop, bank, chat := newTeam(t, l, "shop"), newTeam(t, l, "bank"), newChannel(t)
	platform := member{drive.Admin(t, l), []string{"--lock-namespace", "runbook-locks", "--yes", "--notify", chat.url}}
	onNode := drive.Runbook(t, "steps: [{name: Label, label: {resource: nodes, name: a, set: {tier: web}}}]")

	night := shop.runner.start("run", drive.Runbook(t, upgrade+ask), "--yes", "--run-id", "night")
	shop.await("waiting", "approval")
	bank.runner.run("run", drive.Runbook(t, upgrade), "--yes", "--run-id", "beside").Exits(0)
	bank.runner.run("rollback", "beside", "--yes", "--reason", "a drill").Exits(0)
	equal(t, "the bank's image", bank.image(), "web:1")
	platform.run("run", onNode).Exits(3).Says("the lock is held by run night", "namespace shop")
	events, _ := chat.take()
	equal(t, "events", events, "refusal refused; ")

	// The bank may not read the shop's journal, and is kept out all the same.
	shop.reader.run("stop", "night", "--yes").Exits(3).Says("forbidden")
	shop.approver.run("stop", "night", "--suspend", "--yes", "--reason", "lunch").Exits(0).Says("is suspended")
	night.Wait().Exits(5).Says("suspended by shop-approver: lunch")
	bank.runner.run("run", drive.Runbook(t, upgrade), "--yes", "--skip-rehearsal").Exits(3).Says("run night", "is suspended or lost")
	bank.runner.run("run", drive.Runbook(t, upgrade), "--yes").Exits(0)

	queued := platform.start("run", onNode, "--wait-for-lock", "5m")
	queued.AwaitLog("waiting for it")
	night = shop.runner.Start("resume", "night", "--yes", "--state-namespace", "shop-changes") // it knows its lock
	shop.await("waiting", "approval")
	shop.approver.run("stop", "night", "--yes", "--reason", "not today").Exits(0).Says("rolled-back")
	night.Wait().Exits(1).Says("stopped by shop-approver: not today")
	equal(t, "the shop's image", shop.image(), "web:1")
	equal(t, "rehearsals of the queued run", strings.Count(queued.Wait().Exits(0).Stderr, "rehearsing"), 2)

	forged := `{apiVersion: v1, kind: ConfigMap, metadata: {name: forged, namespace: shop-changes, labels: {runbook.dev/request: night}}, data: {user: the-boss}}`
	if err := l.ApplyYAML(t.Context(), forged); err == nil || !strings.Contains(err.Error(), "must name the user") {
		t.Errorf("a request under another's name gave %v", err)
	}
}

func TestATeamsPlanKnowsItsOwnBudgets(t *testing.T) {
	shop := newTeam(t, newLab(t), "shop")
	shop.Apply(t, "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web, namespace: shop}, spec: {minAvailable: 2, selector: {matchLabels: {app: web}}}}")
	restart := drive.Runbook(t, "steps: [{name: Restart, restart: {resource: deployments, name: web}}]")
	shop.runner.run("plan", restart).Exits(3).Says("--allow budget")
}

func TestALostRunIsShownWithTheCommandThatTakesItOver_Full(t *testing.T) {
	shop := newTeam(t, newLab(t), "shop")
	night := shop.runner.start("run", drive.Runbook(t, upgrade+ask), "--yes", "--run-id", "night")
	shop.await("waiting", "approval")
	night.Signal(syscall.SIGKILL)
	lost := shop.await("lost", "")
	shop.approver.run("stop", "night", "--yes").Exits(3).Says("is lost", "runbook rollback night")
	shop.approver.run("approve", "night", "--yes").Exits(0).Says("No process has heard")
	shop.runner.Run(append(strings.Fields(lost.Next[1])[1:], "--yes")...).Exits(0)
	equal(t, "the image", shop.image(), "web:2")
}

func TestAReceiverThatIsDownOrSlowChangesNothing(t *testing.T) {
	shop := newTeam(t, newLab(t), "shop")
	slow := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // only then does the server see the client go
		<-r.Context().Done()
	}))
	defer slow.Close()
	down := httptest.NewServer(nil)
	down.Close()
	log := filepath.Join(t.TempDir(), "audit.jsonl")
	output := shop.runner.run("run", drive.Runbook(t, upgrade), "--yes", "--run-id", "night", "--audit-log", log,
		"--notify", slow.URL+"/"+hookSecret, "--notify", down.URL+"/"+hookSecret).Exits(0)
	failures := []string{"receiver 1 of --notify was not told of the end", "receiver 2 of --notify was not told of the start"}
	output.Says(failures...)
	trail := shop.runner.run("audit", "export", "night").Exits(0).Says(failures...).Stdout
	equal(t, "the log", read(t, log), trail)
	shop.runner.run("audit", "verify", "night").Exits(0).Says("succeeded")
	if strings.Contains(output.Stdout+output.Stderr+trail, hookSecret) {
		t.Errorf("the URL is shown in %s%s", output, trail)
	}
	shop.runner.run("rollback", "night", "--yes").Exits(0)
}
