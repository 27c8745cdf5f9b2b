package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/report"
	"github.com/runbook/runbook/engine/internal/spec"
)

// An exitCode is also the error of a command that has said all there is to say.
type exitCode int

const (
	exitSucceeded exitCode = iota
	exitFailed
	exitBadInput
	exitRefused
	exitNeedsAttention
	exitSuspended
)

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

func exitFor(outcome journal.Outcome) exitCode {
	switch outcome {
	case journal.Succeeded, journal.Abandoned:
		return exitSucceeded
	case journal.RolledBack:
		return exitFailed
	case journal.Refused:
		return exitRefused
	case journal.Suspended:
		return exitSuspended
	}
	return exitNeedsAttention
}

// A refusal is an error that lies with the cluster. Any other is bad input.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// A failure is the document that -o json prints for an error.
type failure struct {
	Outcome journal.Outcome `json:"outcome,omitempty"`
	Error   string          `json:"error"`
	Errors  spec.Errors     `json:"errors,omitempty"`
}

// exit reports a command's error, and returns its exit code.
func (a *app) exit(err error) int {
	var code exitCode
	if err == nil || errors.As(err, &code) {
		return int(code)
	}
	code, document := exitBadInput, failure{Error: a.named(err.Error())}
	if errors.As(err, new(refusal)) {
		code, document.Outcome = exitRefused, journal.Refused
	}
	a.printError(err)
	if a.output == "json" {
		errors.As(err, &document.Errors)
		_ = report.JSON(os.Stdout, document) // there is nowhere left to say so
	}
	return int(code)
}

func (a *app) printError(err error) {
	message := report.Clean(a.named(err.Error()))
	switch {
	case a.logFormat != "text":
		a.newLogger().Error(message)
	case errors.As(err, new(spec.Errors)): // each starts with its place, as a compiler's does
		fmt.Fprintln(os.Stderr, message)
	default:
		fmt.Fprintln(os.Stderr, "error:", message)
	}
}
