package journal

import (
	"fmt"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/text"
)

// Difference says how another run's runbook or parameters differ from these, or "".
func (s *Start) Difference(now *Start) string {
	if s.Digest != now.Digest {
		return fmt.Sprintf("the runbook was %s (%.19s) and is %s (%.19s)", s.Runbook, s.Digest, now.Runbook, now.Digest)
	}
	var differences []string
	for _, f := range change.Diff(map[string]any{"params": s.Params}, map[string]any{"params": now.Params}) {
		if len(f.Path) > 1 {
			differences = append(differences, fmt.Sprintf("parameter %s was %s and is %s", f.Path[1:], change.Show(f.Before), change.Show(f.After)))
		}
	}
	return text.Fold(differences, "; ")
}
