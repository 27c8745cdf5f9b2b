package harm_test

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

func TestARunWhoseLogNobodyReadsCanBeSuspended(t *testing.T) {
	w := newWorld(t)
	unread, stderr, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer unread.Close()
	defer stderr.Close()
	// Fill the pipe, as an earlier program's output would have.
	_ = stderr.SetWriteDeadline(time.Now().Add(100 * time.Millisecond))
	if _, err := stderr.Write(make([]byte, 4<<20)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("the pipe is not full: %v", err)
	}
	runbook := drive.Runbook(t, "steps:\n- {name: Cordon, cordon: {name: n1}}"+gate)
	run := exec.CommandContext(t.Context(), drive.Binary(t), "--kubeconfig", w.Lab.Kubeconfig, "run", runbook, "-n", "shop", "--yes", "--step-timeout=1m")
	run.Stderr = stderr
	if err := run.Start(); err != nil {
		t.Fatal(err)
	}
	w.kubectl("wait", "node/n1", "--for=jsonpath={.spec.unschedulable}=true")
	err = errors.Join(run.Process.Signal(syscall.SIGTERM), run.Wait())
	if run.ProcessState.ExitCode() != 5 {
		t.Errorf("it ended with %v", err)
	}
}

func TestAQuotaThatWouldStopTheJournalRefusesTheRun(t *testing.T) {
	w := newWorld(t)
	w.kubectl("create", "namespace", "runbook-system")
	w.life.Quota("runbook-system", "secrets=2")
	w.run(3, "\n- {name: Cordon, cordon: {name: n1}}").Says("has room for 2 more Secrets")
}

func TestAnAPIThatIsDownIsNotTakenForAbsent(t *testing.T) {
	w := newWorld(t)
	w.Apply(t, `{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.shop.example.com},
  spec: {group: shop.example.com, version: v1, groupPriorityMinimum: 100, versionPriority: 1, service: {namespace: shop, name: none}}}`)
	lab.Eventually(t, func() error {
		const optional = "\n- {name: Label, label: {resource: carts.shop.example.com, all: true, optional: true, set: {a: b}}}"
		if output := w.start(optional).Wait(); output.Code != 3 || !strings.Contains(output.Stdout, "is installed but does not answer") {
			return errors.New(output.String())
		}
		return nil
	})
	w.run(0, "\n- {name: Cordon, cordon: {name: n1}}")
}
