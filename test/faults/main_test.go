// Package faults_test runs the program while things go wrong around it: it is
// killed at each of its writes, and its API server misbehaves by seeded schedules.
// What it reports is held against the cluster and the API server's audit log.
package faults_test

import (
	"sync"
	"syscall"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
	"github.com/runbook/runbook/test/proxy"
)

func TestMain(m *testing.M) { lab.Main(m) }

const stateNamespace = "runbook-system"

// The program's exit codes.
const (
	succeeded      = 0
	rolledBack     = 1
	refused        = 3
	needsAttention = 4
	suspended      = 5
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writesJournal(r *proxy.Request) bool {
	return r.Writes() && r.Namespace == stateNamespace && r.Resource == "secrets"
}

// writesTarget leaves out the state namespace's creation, and what is done to pods.
func writesTarget(r *proxy.Request) bool {
	return r.Writes() && r.Namespace != stateNamespace && r.Resource != "pods" && (r.Resource != "namespaces" || r.Verb != "create")
}

// A moment is one side of a write.
type moment string

const (
	before moment = "before" // it has not reached the API server
	after  moment = "after"  // it is stored, and the program has not been told
)

// A picker chooses an action, or a write to a target or the journal, given those stored ahead of it.
type picker func(write string, earlier []string) bool

// killAt runs the program, and sends it SIGKILL at a moment of the first write that
// pick chooses. It returns that write, or nil if the program ended by itself.
func killAt(t *testing.T, l *lab.Lab, when moment, pick picker, args ...string) (*proxy.Request, *drive.Output) {
	t.Helper()
	var (
		mu      sync.Mutex
		process *drive.Process
		fatal   *proxy.Request
		earlier []string
	)
	strike := func(r *proxy.Request, now moment) proxy.Fault {
		mu.Lock()
		defer mu.Unlock()
		if fatal == nil && (writesJournal(r) || writesTarget(r) || acts(r)) {
			if now == when && pick(r.String(), earlier) {
				fatal = r
				process.Signal(syscall.SIGKILL)
			} else if now == after {
				earlier = append(earlier, r.String())
			}
		}
		if fatal != nil {
			return proxy.Drop
		}
		return nil
	}
	p := proxy.Start(t, l.Kubeconfig, proxy.Hooks{
		Before: func(r *proxy.Request) proxy.Fault { return strike(r, before) },
		After: func(r *proxy.Request, code int) proxy.Fault {
			if code >= 300 {
				return nil
			}
			return strike(r, after)
		},
	})
	mu.Lock()
	process = drive.User{T: t, Kubeconfig: p.Kubeconfig}.Start(args...)
	mu.Unlock()
	output := process.Wait()
	p.Close()
	breakLock(t, l)
	mu.Lock()
	defer mu.Unlock()
	return fatal, output
}

// breakLock saves the wait for a dead process's Lease to run out.
func breakLock(t *testing.T, l *lab.Lab) {
	t.Helper()
	if err := l.Client.CoordinationV1().Leases(stateNamespace).Delete(t.Context(), "runbook", metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		must(t, err)
	}
}

// forgetRuns removes every journal, so that a run's id can be used again.
func forgetRuns(t *testing.T, l *lab.Lab) {
	t.Helper()
	must(t, l.Client.CoreV1().Secrets(stateNamespace).DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
}
