//go:build unix

// Package capped runs a test under a cap on memory and processor time.
package capped

import (
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"syscall"
	"testing"
	"time"
)

// The caps on one refusal. Processor time does not depend on how busy the
// machine is, and the cap is many times what any case needs.
const (
	memoryCap = 1 << 30
	timeCap   = 20 * time.Second
)

// Run runs a test in a process of its own, which ends if it passes a cap.
func Run(t *testing.T, test func()) {
	const inside = "RUNBOOK_TEST_CAPPED"
	if os.Getenv(inside) == "" {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
		child.Env = append(os.Environ(), inside+"=1")
		if output, err := child.CombinedOutput(); err != nil {
			t.Errorf("%v\n%.2000s", err, output)
		}
		return
	}
	debug.SetMemoryLimit(memoryCap / 2)
	go func() {
		memory := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
		for range time.Tick(10 * time.Millisecond) {
			var usage syscall.Rusage
			_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // cannot fail for oneself
			metrics.Read(memory)
			if used := time.Duration(usage.Utime.Nano()); used > timeCap || memory[0].Value.Uint64() > memoryCap {
				panic(fmt.Sprintf("over a cap, with %s and %d MiB", used, memory[0].Value.Uint64()>>20))
			}
		}
	}()
	test()
}
