package cli

import (
	"strings"
	"testing"

	"github.com/charmbracelet/log"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/runner"
)

func TestCtrlCSpeaksOfUndoingOnlyOnceTheRunHasBegun(t *testing.T) {
	var shown strings.Builder
	d := &display{out: &console{commandSuffix: newConnection().commandSuffix, name: "runbook", logger: log.New(&shown)}}
	defer d.end()
	d.notice("rehearsing")
	d.interrupted()
	if strings.Contains(shown.String(), "undoing") {
		t.Errorf("before the run: %s", &shown)
	}
	d.observe(runner.Event{Record: &journal.Record{Type: journal.Started, Start: &journal.Start{}, Actor: &journal.Actor{}}})
	d.interrupted()
	if !strings.Contains(shown.String(), "if a rollback follows") {
		t.Errorf("during the run: %s", &shown)
	}
}
