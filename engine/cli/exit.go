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

func asRefusal(err error) error {
	if err == nil {
		return nil
	}
	return refusal{err}
}

func isRefusal(err error) bool {
	_, ok := errors.AsType[refusal](err)
	return ok
}

// A failure is the document that -o json prints for an error.
type failure struct {
	Outcome journal.Outcome `json:"outcome,omitempty"`
	Error   string          `json:"error"`
	Errors  spec.Errors     `json:"errors,omitempty"`
}

// exit reports a command's error, and returns its exit code.
func (c *console) exit(err error) int {
	if code, said := errors.AsType[exitCode](err); said || err == nil {
		return int(code)
	}
	code, document := exitBadInput, failure{Error: c.spelled(err.Error())}
	if isRefusal(err) {
		code, document.Outcome = exitRefused, journal.Refused
	}
	c.printError(err)
	if c.format == "json" {
		document.Errors, _ = errors.AsType[spec.Errors](err)
		_ = report.JSON(os.Stdout, document) // there is nowhere left to say so
	}
	return int(code)
}

func (c *console) printError(err error) {
	message := report.Clean(c.spelled(err.Error()))
	_, placed := errors.AsType[spec.Errors](err)
	switch {
	case c.logFormat != "text":
		c.newLogger().Error(message)
	case placed: // each starts with its place, as a compiler's does
		fmt.Fprintln(stderr, message)
	default:
		fmt.Fprintln(stderr, "error:", message)
	}
}
