package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/report"
)

// A terminal is where a person can be asked.
type terminal struct {
	in, out *os.File
	// typed is nil until the first question. A line that comes while none is open is dropped,
	// so that a late yes to one question does not answer the next.
	typed chan string
	open  atomic.Bool
}

var errNoTerminal = errors.New("there is no terminal to ask on; pass --yes")

// terminal returns nil if nobody is there. Where a file came in on standard
// input, or the output is redirected, it uses the controlling terminal.
func (in *input) terminal() *terminal {
	if isTerminal(os.Stdin) && isTerminal(os.Stderr) {
		return &terminal{in: os.Stdin, out: os.Stderr}
	}
	if watched := isTerminal(os.Stdout) || isTerminal(os.Stderr); isTerminal(os.Stdin) || in.stdinTaken && watched {
		if tty, err := os.OpenFile("/dev/tty", os.O_RDWR, 0); err == nil {
			return &terminal{in: tty, out: tty}
		}
	}
	if isTerminal(os.Stdin) && isTerminal(os.Stdout) {
		return &terminal{in: os.Stdin, out: os.Stdout}
	}
	return nil
}

// confirm shows the plan and asks. Anything but a yes is a no, a signal included.
func (c *console) confirm(ctx context.Context, t *terminal, plan *journal.Result, question string) (bool, error) {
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
	return t.agrees(ctx, question+"?"), nil
}

func isYes(answer string) bool { return answer == "y" || answer == "yes" }

func (t *terminal) agrees(ctx context.Context, question string) bool {
	answer, _ := t.ask(ctx, question+" [y/N]") // no answer is a no
	return isYes(answer)
}

// insist asks until the answer is yes or no, since a stray Enter must not roll a run back.
func (t *terminal) insist(ctx context.Context, question string) (bool, error) {
	for {
		answer, err := t.ask(ctx, question+" [y/n]")
		if err != nil || isYes(answer) || answer == "n" || answer == "no" {
			return isYes(answer), err
		}
	}
}

func (t *terminal) ask(ctx context.Context, question string) (string, error) {
	t.open.Store(true)
	if t.typed == nil {
		t.typed = make(chan string, 1)
		go t.read()
	}
	if _, err := fmt.Fprintf(t.out, "\n%s ", report.Clean(question)); err != nil {
		return "", err
	}
	select {
	case answer, more := <-t.typed:
		if more {
			return answer, nil
		}
		fmt.Fprintln(t.out)
		return "", errors.New("the terminal gives no input")
	case <-ctx.Done():
		if !t.open.Swap(false) {
			<-t.typed // it came just too late
		}
		fmt.Fprintln(t.out)
		return "", context.Cause(ctx)
	}
}

func (t *terminal) read() {
	signal.Ignore(syscall.SIGTTIN) // in the background, reading then fails, and does not freeze the run
	defer close(t.typed)
	for lines := bufio.NewScanner(t.in); lines.Scan(); {
		if t.open.CompareAndSwap(true, false) {
			t.typed <- strings.ToLower(strings.TrimSpace(lines.Text()))
		}
	}
}
