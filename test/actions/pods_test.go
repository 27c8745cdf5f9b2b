package actions

import (
	"context"
	"fmt"
	"io"
	"strings"
	"syscall"

	"github.com/google/go-cmp/cmp"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

// The exit codes of runs that do not succeed.
const nothingChanged, refused, needsAttention = 1, 3, 4

// hostile is text that a shell, a URL or a kubelet would each make something else of.
const hostile = "a b; rm -rf / &command=x $(A) $$ $$(A) `id` 'q' \"q\" %41+\n--flag é"

// password is spelt differently in a URL, in JSON and in a Job.
const password = `hunter2 "$(x)/hunter3`

// prints is a program with that output and exit code.
func prints(stdout, stderr string, code int) lab.Program {
	return func(_ context.Context, call lab.Call) int {
		_, _ = io.WriteString(call.Stdout, stdout) // the test sees what arrives
		_, _ = io.WriteString(call.Stderr, stderr)
		return code
	}
}

// A gate is a program that prints "begun", and "ended" once it is opened.
type gate chan struct{}

func (g gate) run(ctx context.Context, call lab.Call) int {
	fmt.Fprintln(call.Stdout, "begun")
	select {
	case <-ctx.Done():
		return 143
	case <-g:
		fmt.Fprintln(call.Stdout, "ended")
		return 0
	}
}

// calls counts from now on.
func (w world) calls(all func() []lab.Call) func() []lab.Call {
	before := len(all())
	return func() []lab.Call { return all()[before:] }
}

// startUntilCalled starts a run, and waits until it has started a program.
func (w world) startUntilCalled(calls func() []lab.Call, runbook string, args ...string) *drive.Process {
	w.t.Helper()
	p := w.Start(append([]string{"run", runbook, "-n", "shop", "--yes", "-o", "json"}, args...)...)
	lab.Eventually(w.t, func() error {
		if len(calls()) == 0 {
			return fmt.Errorf("nothing has been run")
		}
		return nil
	})
	return p
}

// kill ends a run as a crash would, and spares the next one the wait for its lock.
func (w world) kill(p *drive.Process) {
	w.t.Helper()
	p.Signal(syscall.SIGKILL)
	p.Wait()
	w.RunKubectl(w.t, "delete", "lease", "runbook", "-n", "runbook-system")
}

func (w world) equal(what string, got, want any) {
	w.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		w.t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// hidesPassword fails the test if any output about the run has a part of the password.
func (w world) hidesPassword(run *drive.Result, more ...*drive.Output) {
	w.t.Helper()
	more = append(more, run.Output, w.Run("show", run.RunID), w.Run("show", run.RunID, "-o", "json"), w.Run("audit", "export", run.RunID).Exits(0))
	for _, output := range more {
		if strings.Contains(output.Stdout+output.Stderr, "hunter") {
			w.t.Errorf("the password is in %s", output)
		}
	}
}

// asJob returns the world of the ServiceAccount that `runbook job` makes for a runbook.
func (w world) asJob(runbook string) world {
	w.t.Helper()
	var roles []string
	for manifest := range strings.SplitSeq(w.Run("job", runbook, "-n", "shop", "--image", "runbook").Exits(0).Stdout, "\n---\n") {
		if !strings.Contains(manifest, "\nkind: Job\n") {
			roles = append(roles, manifest)
		}
	}
	w.Apply(w.t, strings.Join(roles, "\n---\n"))
	account := w.RunKubectl(w.t, "get", "serviceaccounts", "-n", "runbook-system", "--field-selector", "metadata.name!=default", "-o", "jsonpath={.items[0].metadata.name}")
	w.User.Kubeconfig = w.KubeconfigForServiceAccount(w.t, "runbook-system", account)
	return w
}
