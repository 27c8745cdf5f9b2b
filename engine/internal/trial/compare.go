package trial

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/runbook/runbook/engine/internal/eval"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/spec"
)

// compare returns each expectation of a case that the result does not meet.
func compare(c *spec.Case, result *journal.Result) (failures []Failure, _ error) {
	if c.Outcome != "" && c.Outcome != result.Outcome {
		failures = append(failures, Failure{Line: c.OutcomeAt.Line(), Expected: "the outcome " + string(c.Outcome), Happened: "the outcome " + string(result.Outcome)})
	}
	if c.Outcome == "" && result.Outcome == journal.Refused && holdOfNothing(c.That) {
		failures = append(failures, Failure{
			Line: c.OutcomeAt.Line(), Expected: "a run",
			Happened: "it was refused, and what the case expects would hold of an empty result too; if the refusal is meant, add outcome: refused",
		})
	}
	document, err := json.Marshal(result)
	if err != nil {
		return nil, err
	}
	var plain map[string]any
	if err := kjson.Unmarshal(document, &plain); err != nil {
		return nil, err
	}
	for _, claim := range c.That {
		if happened := refute(claim, scopeOf(plain)); happened != "" {
			failures = append(failures, Failure{Line: claim.At.Line(), Expected: claim.String(), Happened: happened})
		}
	}
	return failures, nil
}

func scopeOf(result map[string]any) eval.Scope {
	return eval.Scope{Values: map[string]any{"result": result}}
}

// holdOfNothing reports whether an empty result meets all the claims, as it does `len(result.remaining) == 0`.
func holdOfNothing(claims []spec.Claim) bool {
	return !slices.ContainsFunc(claims, func(claim spec.Claim) bool { return refute(claim, scopeOf(map[string]any{})) != "" })
}

// refute says why a claim does not hold, or "".
func refute(claim spec.Claim, scope eval.Scope) string {
	holds, err := claim.Holds(scope)
	if err != nil {
		return err.Error()
	}
	if holds {
		return ""
	}
	lines := []string{"it is false"}
	for _, seen := range claim.Saw(scope) {
		lines = append(lines, seen.Name+" = "+brief(seen.Value))
	}
	return strings.Join(lines, "\n")
}

// brief only counts a long list of records. The fields that a claim reads of them are shown apart.
func brief(value any) string {
	const longest = 200
	shown := eval.Describe(value)
	list, _ := value.([]any)
	isRecord := func(entry any) bool {
		_, is := entry.(map[string]any)
		return is
	}
	if len(shown) > longest && slices.ContainsFunc(list, isRecord) {
		return fmt.Sprintf("a list of %d", len(list))
	}
	return shown
}
