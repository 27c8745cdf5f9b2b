// Command lab runs the lab with an ODF-like cluster.
//
// Alone, it prints the kubeconfig to use and stays up until it is interrupted.
// Given "-- COMMAND...", it runs the command against the cluster, stops the
// cluster, and exits as the command did.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"k8s.io/klog/v2"

	"github.com/runbook/runbook/test/lab"
)

func main() {
	release := flag.String("odf", string(lab.ODF421), "the ODF `release` to imitate: 4.19, 4.20 or 4.21")
	fetch := flag.Bool("monitoring", false, "also install Prometheus and Alertmanager, for the tests that start them")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage: lab [flags] [-- COMMAND...]")
		flag.PrintDefaults()
	}
	flag.Parse()
	klog.SetLogger(klog.Logger{})

	if *fetch {
		if err := lab.FetchMonitoring(context.Background()); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}
	err := run(lab.ODFRelease(*release), flag.Args())
	if exit, ok := errors.AsType[commandExit](err); ok {
		os.Exit(int(exit))
	} else if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// commandExit is the exit code to pass on.
type commandExit int

func (code commandExit) Error() string { return fmt.Sprintf("exit code %d", int(code)) }

func run(release lab.ODFRelease, command []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	fmt.Fprintln(os.Stderr, "lab: starting the cluster")
	l, err := lab.Start(ctx, lab.Options{})
	if err != nil {
		return err
	}
	defer l.Stop()
	if _, err := l.StartODF(ctx, lab.ODFOptions{Release: release}); err != nil {
		return fmt.Errorf("lab: %w", err)
	}
	l.Kubelet.OnJob(func(context.Context, lab.Call) int { return 0 })
	server, err := l.Client.Discovery().ServerVersion()
	if err != nil {
		return fmt.Errorf("lab: %w", err)
	}
	fmt.Fprintf(os.Stderr, "lab: Kubernetes %s is up, with Ceph CSI as in ODF %s\n", server.GitVersion, release)
	if len(command) > 0 {
		return runCommand(l, command)
	}
	fmt.Fprintln(os.Stderr, "lab: paste this into another shell; Ctrl-C here stops the cluster")
	fmt.Printf("export KUBECONFIG=%q\nexport PATH=%q:\"$PATH\"\n", l.Kubeconfig, filepath.Dir(l.Kubectl))
	<-ctx.Done()
	return nil
}

// runCommand passes SIGTERM on. The terminal gives the command its Ctrl-C, and
// the cluster stays up for whatever the command does about either.
func runCommand(l *lab.Lab, command []string) error {
	path := filepath.Dir(l.Kubectl) + string(os.PathListSeparator) + os.Getenv("PATH")
	if err := errors.Join(os.Setenv("KUBECONFIG", l.Kubeconfig), os.Setenv("PATH", path)); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	err := cmd.Run()
	if cmd.ProcessState == nil {
		return fmt.Errorf("lab: %w", err)
	}
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return commandExit(128 + int(status.Signal()))
	}
	return commandExit(cmd.ProcessState.ExitCode())
}
