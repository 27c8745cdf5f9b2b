package engine

import (
	"context"

	"github.com/runbook/runbook/engine/internal/trial"
)

// A report of tests and its parts are what `runbook test -o json` prints.
type (
	// A TestReport says what came of some test files.
	TestReport = trial.Report
	// A TestFile says what came of one of them.
	TestFile = trial.File
	// A TestCase says what came of one case.
	TestCase = trial.Case
	// A TestFailure is one way in which a run was not as its case says.
	TestFailure = trial.Failure
)

// Test runs the cases of test files on their snapshots, with no cluster. A folder stands for
// the files below it whose names end in .test.yaml. The faults of a file are in the report,
// which has then not passed.
func Test(ctx context.Context, paths ...string) (*TestReport, error) { return trial.Run(ctx, paths...) }
