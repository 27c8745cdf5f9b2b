// Command demo shows the program at work on the lab's ODF-like cluster: a plan that
// refuses the vendor's patch, a real run, a run that fails and undoes itself, and
// a report. It fails if any of them ends otherwise.
//
// Run it from the top of the checkout:
//
//	go run ./test/demo bin/runbook
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/runbook/runbook/test/lab"
)

const (
	params    = "examples/ceph-csi-infra.params.yaml"
	runID     = "ceph-to-infra"
	nfsDriver = "openshift-storage.nfs.csi.ceph.com"
)

// The program's exit codes.
const (
	succeeded  = 0
	rolledBack = 1
	refused    = 3
)

func main() {
	report := flag.String("report", "bin/report.html", "the `file` to write the report to")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage: demo [flags] PATH-OF-RUNBOOK")
		flag.PrintDefaults()
	}
	flag.Parse()
	if flag.NArg() != 1 {
		flag.Usage()
		os.Exit(2)
	}
	klog.SetLogger(klog.Logger{})

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := (&demo{binary: flag.Arg(0), report: *report, out: os.Stdout}).play(ctx)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func (d *demo) play(ctx context.Context) (err error) {
	if err := d.checkFiles(); err != nil {
		return err
	}
	fmt.Fprintln(d.out, "Starting a real Kubernetes control plane, with Ceph CSI as OpenShift Data Foundation installs it.")
	if d.lab, err = lab.Start(ctx, lab.Options{}); err != nil {
		return err
	}
	defer d.lab.Stop()
	if d.odf, err = d.lab.StartODF(ctx, lab.ODFOptions{}); err != nil {
		return err
	}
	for _, scene := range []func(context.Context) error{d.refusal, d.success, d.failure, d.writeUp} {
		if err := scene(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (d *demo) refusal(ctx context.Context) error {
	d.announce("The vendor's patch, rehearsed",
		"A server-side dry run accepts this patch. The plan plays it on a copy of the cluster.")
	return d.runbook(ctx, refused, "plan", "examples/ceph-vendor-patch.yaml")
}

func (d *demo) success(ctx context.Context) error {
	d.announce("The built-in procedure, for real",
		"It keeps the defaults that the patch hides, and taints the nodes last.")
	return d.showingPods(ctx, succeeded, "run", "ceph-csi-infra", "-f", params, "--run-id", runID, "--yes")
}

func (d *demo) failure(ctx context.Context) error {
	d.announce("A run that fails, and undoes itself",
		"An NFS driver has been added, whose controllers never become Ready on an infra node. No plan can know that.")
	d.lab.Kubelet.SetRule(func(pod *corev1.Pod) lab.Behaviour {
		return lab.Behaviour{Unready: strings.HasPrefix(pod.Name, nfsDriver+"-ctrlplugin") && strings.HasPrefix(pod.Spec.NodeName, "infra-")}
	})
	if err := d.addDriver(ctx, nfsDriver); err != nil {
		return err
	}
	return d.showingPods(ctx, rolledBack, "run", "ceph-csi-infra", "--set", "drivers=nfs", "--step-timeout", "15s", "--yes")
}

func (d *demo) writeUp(ctx context.Context) error {
	d.announce("The record", "Both runs are journalled in the cluster, and either can be written up for a change ticket.")
	if err := d.runbook(ctx, succeeded, "history"); err != nil {
		return err
	}
	if err := d.runbook(ctx, succeeded, "report", runID, "-o", "html", "--out", d.report); err != nil {
		return err
	}
	fmt.Fprintf(d.out, "\nOpen %s in a browser. `make lab` starts this cluster for you to play with.\n", d.report)
	return nil
}
