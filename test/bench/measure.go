package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

// A cost is wall time and peak resident memory in bytes, which is 0 for work
// that had no process of its own.
type cost struct {
	time time.Duration
	peak int64
}

func (c cost) String() string {
	if c.peak == 0 {
		return duration(c.time)
	}
	return duration(c.time) + ", " + size(c.peak)
}

// then is the cost of one thing after the other.
func (c cost) then(next cost) cost { return cost{c.time + next.time, max(c.peak, next.peak)} }

// costs are the rounds of one measurement.
type costs []cost

// typical returns the median time and the highest peak.
func (cs costs) typical() (c cost) {
	times := make([]time.Duration, len(cs))
	for i, round := range cs {
		times[i], c.peak = round.time, max(c.peak, round.peak)
	}
	slices.Sort(times)
	c.time = times[len(times)/2]
	return c
}

// An outcome is what a program that exited with 0 cost and printed.
type outcome struct {
	cost
	processor time.Duration
	ended     time.Time
	stdout    []byte
}

// measure runs a program that can reach no cluster but the kubeconfig's. Its
// output goes to a file, so that nothing here competes with it for a core.
func (b *bench) measure(ctx context.Context, kubeconfig, program string, args ...string) (o outcome, err error) {
	stdout, err := os.CreateTemp(b.dir, "stdout-")
	if err != nil {
		return o, err
	}
	defer os.Remove(stdout.Name())
	defer stdout.Close()
	var stderr bytes.Buffer
	command := exec.CommandContext(ctx, program, args...)
	command.Env = []string{"HOME=" + b.dir, "KUBECONFIG=" + kubeconfig}
	command.Stdout, command.Stderr = stdout, &stderr

	forgetOwnPeak()
	started := time.Now()
	failure := command.Run()
	o.ended = time.Now()
	o.stdout, err = os.ReadFile(stdout.Name())
	if failure != nil {
		return o, fmt.Errorf("%s %s: %w\n%.2000s\n%.2000s", filepath.Base(program), strings.Join(args, " "), failure, &stderr, o.stdout)
	}
	o.cost = cost{o.ended.Sub(started), command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss}
	o.processor = command.ProcessState.UserTime() + command.ProcessState.SystemTime()
	if runtime.GOOS != "darwin" {
		o.peak *= 1024
	}
	return o, err
}

// forgetOwnPeak is for Linux, where a child's peak starts at its parent's. If it
// fails, or is not enough, a small program's figure is too high.
func forgetOwnPeak() {
	debug.FreeOSMemory()
	_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)
}

func (b *bench) kubectl(ctx context.Context, l *lab.Lab, args ...string) (outcome, error) {
	return b.measure(ctx, l.Kubeconfig, l.Kubectl, args...)
}

// runbook runs the product with -o json.
func (b *bench) runbook(ctx context.Context, kubeconfig string, args ...string) (cost, *drive.Result, error) {
	result := &drive.Result{}
	o, err := b.measure(ctx, kubeconfig, b.binary, append(args, "-o", "json")...)
	if err == nil {
		err = json.Unmarshal(o.stdout, result)
	}
	return o.cost, result, err
}

// writeRunbook saves a runbook that has the given YAML after its metadata.
func (b *bench) writeRunbook(name, body string) (string, error) {
	path := filepath.Join(b.dir, name+".yaml")
	return path, os.WriteFile(path, []byte("apiVersion: runbook/v1\nkind: Runbook\nmetadata: {name: "+name+"}"+body), 0o600)
}

// expect is the check that work was done.
func expect(what string, got, want int) error {
	if got != want {
		return fmt.Errorf("%s: %d, and not %d", what, got, want)
	}
	return nil
}
