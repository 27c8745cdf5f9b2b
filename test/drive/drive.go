// Package drive runs the built program against a lab, as a user would, and reads
// what it prints. It sees the product only through its command line.
package drive

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/runbook/runbook/test/lab"
)

// patience ends a command that hangs, long after any that works.
const patience = 6 * time.Minute

// Root returns the checkout's top folder.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// build links the program once for a test binary, and not at all while the one in
// bin is current.
var build = sync.OnceValues(func() (string, error) {
	if binary := os.Getenv("RUNBOOK_BIN"); binary != "" {
		return binary, nil
	}
	binary := filepath.Join(Root(), "bin", "runbook")
	command := exec.Command("go", "build", "-o", binary, "./cmd/runbook")
	command.Dir = Root()
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the program: %w\n%s", err, output)
	}
	return binary, nil
})

// Binary returns the path of the program.
func Binary(t testing.TB) string {
	t.Helper()
	binary, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return binary
}

// A User runs the program with one kubeconfig.
type User struct {
	T          testing.TB
	Kubeconfig string
	// Env is added to the program's environment.
	Env []string
}

// Admin returns the lab's administrator.
func Admin(t testing.TB, l *lab.Lab) User { return User{T: t, Kubeconfig: l.Kubeconfig} }

// A Process is the program while it runs.
type Process struct {
	t              testing.TB
	command        *exec.Cmd
	stdout, stderr buffer
	wait           func() error
}

type buffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}

// Start starts the program. It is killed when the test ends.
func (u User) Start(args ...string) *Process {
	u.T.Helper()
	catchHangups()
	binary := Binary(u.T)
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	p := &Process{t: u.T, command: exec.CommandContext(ctx, binary, args...)}
	p.command.Env = append(append(os.Environ(), "KUBECONFIG="+u.Kubeconfig, "NO_COLOR=1"), u.Env...)
	p.command.Stdout, p.command.Stderr, p.wait = &p.stdout, &p.stderr, sync.OnceValue(p.command.Wait)
	if err := p.command.Start(); err != nil {
		cancel()
		u.T.Fatal(err)
	}
	u.T.Cleanup(func() { cancel(); _ = p.wait() })
	return p
}

// Run runs the program to its end.
func (u User) Run(args ...string) *Output {
	u.T.Helper()
	return u.Start(args...).Wait()
}

// JSON runs the program with -o json, demands the exit code, and returns the result.
func (u User) JSON(code int, args ...string) *Result {
	u.T.Helper()
	return u.Run(append(args, "-o", "json")...).Exits(code).Result()
}

// Signal sends the program a signal.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	if err := p.command.Process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		p.t.Fatal(err)
	}
}

// Log returns what the program has written to standard error so far.
func (p *Process) Log() string { return p.stderr.String() }

// AwaitLog waits until the program has written text to standard error.
func (p *Process) AwaitLog(text string) {
	p.t.Helper()
	lab.Eventually(p.t, func() error {
		if !strings.Contains(p.stderr.String(), text) {
			return fmt.Errorf("no %q in:\n%s%s", text, p.stderr.String(), p.stdout.String())
		}
		return nil
	})
}

// AwaitApproval waits until the run asks for one, and returns the arguments that it says will give it.
func (p *Process) AwaitApproval() []string {
	p.t.Helper()
	p.AwaitLog("` says yes")
	_, command, _ := strings.Cut(p.Log(), "`runbook approve ")
	command, _, _ = strings.Cut(command, "`")
	return strings.Fields("approve " + command)
}

// Wait waits for the program to end.
func (p *Process) Wait() *Output {
	_ = p.wait() // the exit code says it all
	return &Output{t: p.t, Args: p.command.Args[1:], Code: p.command.ProcessState.ExitCode(), Stdout: p.stdout.String(), Stderr: p.stderr.String()}
}

// An Output is what the program left. Its Code is -1 if it was killed.
type Output struct {
	t              testing.TB
	Args           []string
	Code           int
	Stdout, Stderr string
}

func (o *Output) String() string {
	return fmt.Sprintf("runbook %s: exit %d\n--- stderr\n%s--- stdout\n%s", strings.Join(o.Args, " "), o.Code, o.Stderr, o.Stdout)
}

// Exits ends the test unless the exit code is that.
func (o *Output) Exits(code int) *Output {
	o.t.Helper()
	if o.Code != code {
		o.t.Fatalf("want exit %d from %s", code, o)
	}
	return o
}

// Says fails the test unless each text is in the output, however that is wrapped.
func (o *Output) Says(texts ...string) *Output {
	o.t.Helper()
	said := strings.Join(strings.Fields(o.Stdout+" "+o.Stderr), " ")
	for _, text := range texts {
		if !strings.Contains(said, text) {
			o.t.Errorf("want %q from %s", text, o)
		}
	}
	return o
}

// Result reads the output of -o json.
func (o *Output) Result() *Result {
	o.t.Helper()
	result := &Result{Output: o}
	if err := json.Unmarshal([]byte(o.Stdout), result); err != nil {
		o.t.Fatalf("%v in the JSON from %s", err, o)
	}
	return result
}

// File writes a file into a folder of the test's, and returns its path.
func File(t testing.TB, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// Runbook writes a runbook that has the given YAML after its metadata.
func Runbook(t testing.TB, body string) string {
	t.Helper()
	return File(t, "test.yaml", "apiVersion: runbook/v1\nkind: Runbook\nmetadata: {name: test}\n"+body+"\n")
}

// catchHangups keeps children from inheriting an ignored SIGHUP, as they would under
// nohup. A signal that this process catches is back to its default in them.
var catchHangups = sync.OnceFunc(func() {
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
})
