package cli

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/report"
)

// A terminal is where a person can be asked.
type terminal struct{ in, out *os.File }

// terminal returns nil if nobody is there. Where a file came in on standard
// input, or the output is redirected, it uses the controlling terminal.
func (in *input) terminal() *terminal {
	if isTerminal(os.Stdin) && isTerminal(os.Stderr) {
		return &terminal{os.Stdin, os.Stderr}
	}
	if watched := isTerminal(os.Stdout) || isTerminal(os.Stderr); isTerminal(os.Stdin) || in.stdinTaken && watched {
		if tty, err := os.OpenFile("/dev/tty", os.O_RDWR, 0); err == nil {
			return &terminal{tty, tty}
		}
	}
	if isTerminal(os.Stdin) && isTerminal(os.Stdout) {
		return &terminal{os.Stdin, os.Stdout}
	}
	return nil
}

// confirm shows the plan and asks. Anything but a yes is a no, a signal included.
func (c *console) confirm(ctx context.Context, t *terminal, plan *journal.Result, question string, suspend <-chan struct{}) (bool, error) {
	if plan != nil && (plan.Plan != nil || len(plan.Steps) > 0) {
		if err := c.summarize(t.out, plan); err != nil {
			return false, err
		}
	}
	if plan != nil && plan.Cluster.Server != "" {
		question += " on " + plan.Cluster.Server
	}
	if plan != nil && report.PointsOfNoReturn(plan) != "" {
		question += ", with " + report.PointsOfNoReturn(plan)
	}
	if _, err := fmt.Fprintf(t.out, "\n%s? [y/N] ", report.Clean(question)); err != nil {
		return false, err
	}
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(t.in).ReadString('\n') // the end of input is no answer
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		return answer == "y" || answer == "yes", nil
	case <-ctx.Done():
	case <-suspend:
	}
	fmt.Fprintln(t.out)
	return false, nil
}
