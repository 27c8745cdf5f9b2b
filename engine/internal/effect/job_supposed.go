package effect

import (
	"context"
	"fmt"

	"github.com/runbook/runbook/engine/internal/journal"
)

// SupposeJob is the work of recording that the Job which a step has planned ended with that
// exit code and that log. It fills in the outputs, and fails as the step then would.
func SupposeJob(exitCode int, log string, outputs *Outputs) Work {
	return func(_ context.Context, s *Step) error {
		var stdout tail
		fmt.Fprint(&stdout, log)
		*outputs = Outputs{"exitCode": int64(exitCode), "stdout": stdout.text(s.Secrets)}
		r := &jobRun{Step: s, action: *s.Entry.Action}
		if exitCode == 0 {
			return r.record(journal.ActionSucceeded, *outputs, nil)
		}
		failure := r.keptFor(fmt.Sprintf("has failed: it exited with code %d", exitCode), *outputs)
		if err := r.record(journal.ActionFailed, *outputs, failure); err != nil {
			return err
		}
		return failure
	}
}
