package lab

import (
	"context"
	"os"
	"sync"
	"testing"

	"k8s.io/klog/v2"
)

const poolSize = 3

// pool holds the labs of one test binary.
var pool = struct {
	slots chan struct{} // one for each lab in use
	mu    sync.Mutex
	idle  []*Lab
}{slots: make(chan struct{}, poolSize)}

// Main runs a package's tests and then stops its labs. Call it from TestMain.
func Main(m interface{ Run() int }) {
	klog.SetLogger(klog.Logger{}) // informers complain of every restart and removed CRD
	code := m.Run()
	StopIdle()
	os.Exit(code)
}

// StopIdle stops the labs that no test is using, for a TestMain that cannot call [Main].
func StopIdle() {
	for l := takeIdle(); l != nil; l = takeIdle() {
		l.Stop()
	}
}

// Acquire gives the test a lab of its own until it ends: no nodes, no custom
// resources, and only the system namespaces. It skips the test under -short.
//
// At most three labs are in use at a time, so a test must not hold one while
// its subtests wait for theirs.
func Acquire(t testing.TB) *Lab {
	t.Helper()
	if testing.Short() {
		t.Skip("needs the lab")
	}
	pool.slots <- struct{}{}
	t.Cleanup(func() { <-pool.slots })

	l := takeIdle()
	if l != nil {
		if err := l.Reset(t.Context()); err != nil {
			t.Logf("replacing a lab that cannot be reset: %v", err)
			l.Stop()
			l = nil
		}
	}
	if l == nil {
		var err error
		l, err = Start(context.Background(), Options{})
		must(t, err)
	}
	t.Cleanup(func() {
		// After an outage each of the controllers' watches backs off by itself, for up to a
		// minute, and they would act on the next test's objects with this one's in their caches.
		if l.plane.interrupted.Load() {
			l.Stop()
			return
		}
		l.stopStandIns()
		l.Kubelet.reset()
		pool.mu.Lock()
		defer pool.mu.Unlock()
		pool.idle = append(pool.idle, l)
	})
	return l
}

func takeIdle() *Lab {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	if len(pool.idle) == 0 {
		return nil
	}
	l := pool.idle[0]
	pool.idle = pool.idle[1:]
	return l
}
