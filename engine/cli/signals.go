package cli

import (
	"context"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

// steerBySignals turns signals into requests to a run: Ctrl-C cancels the
// context, which rolls back, and a second one, SIGTERM or SIGHUP suspends. They
// stay caught until the process ends, so that the result is always printed.
func steerBySignals(ctx context.Context, interrupted, suspending func()) (context.Context, <-chan struct{}) {
	// With SIGPIPE caught, writing to a closed pipe is an error and not the end.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}

	ctx, rollBack := context.WithCancel(ctx)
	suspend := make(chan struct{})
	go func() {
		for <-signals == os.Interrupt && ctx.Err() == nil {
			rollBack()
			go interrupted()
		}
		close(suspend)
		suspending()
	}()
	return ctx, suspend
}

// superviseAsInit runs the program as a child if this is a container's first
// process. The kernel does not let that one die of its own SIGABRT, and Go then
// falls back on exit code 2, which a Job would take for an outcome.
func superviseAsInit() (code int, supervised bool) {
	if os.Getpid() != 1 {
		return 0, false
	}
	program, err := os.Executable()
	if err != nil {
		return 0, false
	}
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer signal.Stop(signals)
	child := &exec.Cmd{Path: program, Args: os.Args, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	if child.Start() != nil {
		return 0, false
	}
	go func() {
		for received := range signals {
			if received != os.Interrupt || !isTerminal(os.Stdin) { // a terminal sends Ctrl-C to both
				_ = child.Process.Signal(received) // fails only once it has ended
			}
		}
	}()
	_ = child.Wait() // its state says how it ended
	if status, ok := child.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal()), true
	}
	return child.ProcessState.ExitCode(), true
}
