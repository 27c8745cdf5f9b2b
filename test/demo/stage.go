package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/runbook/runbook/test/lab"
)

// A demo is what the scenes are played with.
type demo struct {
	binary, report string
	out            io.Writer

	lab    *lab.Lab
	odf    *lab.ODF
	scenes int
}

// checkFiles fails early, since the first start of a lab can take minutes.
func (d *demo) checkFiles() error {
	if _, err := exec.LookPath(d.binary); err != nil {
		return fmt.Errorf("%w; build the program first, with make build", err)
	}
	if _, err := os.Stat(params); err != nil {
		return fmt.Errorf("%w; run the demo from the top of the checkout", err)
	}
	return os.MkdirAll(filepath.Dir(d.report), 0o755)
}

func (d *demo) announce(title, text string) {
	d.scenes++
	title = fmt.Sprintf("%d. %s", d.scenes, title)
	fmt.Fprintf(d.out, "\n\n%s\n%s\n%s\n", title, strings.Repeat("=", len(title)), text)
}

// runbook shows a command line and runs it. Another exit code than want is an error.
func (d *demo) runbook(ctx context.Context, want int, args ...string) error {
	line := "runbook " + strings.Join(args, " ")
	fmt.Fprintf(d.out, "\n$ %s\n", line)
	command := exec.CommandContext(ctx, d.binary, args...)
	command.Env = append(os.Environ(), "KUBECONFIG="+d.lab.Kubeconfig)
	command.Stdout, command.Stderr = d.out, d.out
	err := command.Run()
	if command.ProcessState == nil {
		return fmt.Errorf("%s: %w", line, err)
	}
	if command.ProcessState.ExitCode() != want {
		return fmt.Errorf("%s: ended with %s, but the exit code should be %d", line, command.ProcessState, want)
	}
	if want != succeeded {
		fmt.Fprintf(d.out, "(exit code %d)\n", want)
	}
	return nil
}

// showingPods runs a command, and then shows where the pods were and where they are.
func (d *demo) showingPods(ctx context.Context, want int, args ...string) error {
	before, err := d.controllerNodes(ctx)
	if err != nil {
		return err
	}
	if err := d.runbook(ctx, want, args...); err != nil {
		return err
	}
	after, err := d.controllerNodes(ctx)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(d.out, 0, 0, 3, ' ', 0)
	fmt.Fprint(table, "\nThe nodes of the Ready controller pods, as the API server has them:\n\nDEPLOYMENT\tBEFORE\tAFTER\n")
	for _, name := range slices.Sorted(maps.Keys(before)) {
		fmt.Fprintf(table, "%s\t%s\t%s\n", name, strings.Join(before[name], ", "), strings.Join(after[name], ", "))
	}
	return table.Flush()
}

// controllerNodes gives the sorted nodes of each Deployment's Ready pods.
func (d *demo) controllerNodes(ctx context.Context) (map[string][]string, error) {
	pods, err := d.lab.Client.CoreV1().Pods(lab.ODFNamespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	nodes := map[string][]string{}
	for _, pod := range pods.Items {
		if name := pod.Labels["app"]; strings.HasSuffix(name, "-ctrlplugin") && lab.IsReady(&pod) {
			nodes[name] = append(nodes[name], pod.Spec.NodeName)
			slices.Sort(nodes[name])
		}
	}
	return nodes, nil
}

// addDriver creates a Driver, and waits for its pods.
func (d *demo) addDriver(ctx context.Context, name string) error {
	if err := d.lab.ApplyYAML(ctx, fmt.Sprintf("{apiVersion: %s, kind: Driver, metadata: {name: %s, namespace: %s}, spec: {clusterName: lab}}",
		d.odf.Drivers.GroupVersion(), name, lab.ODFNamespace)); err != nil {
		return err
	}
	var unsettled error
	if err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 2*time.Minute, true, func(ctx context.Context) (bool, error) {
		unsettled = d.lab.Settled(ctx, lab.ODFNamespace, name+"-ctrlplugin", name+"-nodeplugin", name+"-nodeplugin-csi-addons")
		return unsettled == nil, nil
	}); err != nil {
		return fmt.Errorf("driver %s: %w: %w", name, err, unsettled)
	}
	return nil
}
