package model

import (
	"fmt"
	"testing"
)

func TestAJobOutlivesALostPodWithinItsLimit(t *testing.T) {
	const policy = "podFailurePolicy: {rules: [{action: %s, onPodConditions: [{type: DisruptionTarget}]}]}"
	for fields, want := range map[string][]string{
		"spec: {}":                                                       nil,
		"spec: {backoffLimit: 0}":                                        {"unmanaged job shop/web: it would fail for good: .*backoffLimit of 0"},
		"spec: {backoffLimit: 1}":                                        nil,
		"spec: {backoffLimit: 1}, status: {failed: 1}":                   {"backoffLimit of 1"},
		"spec: {backoffLimitPerIndex: 0}":                                {"backoffLimitPerIndex"},
		"spec: {" + fmt.Sprintf(policy, "FailJob") + "}":                 {"podFailurePolicy"},
		"spec: {backoffLimit: 0, " + fmt.Sprintf(policy, "Ignore") + "}": nil,
	} {
		s := play(t, nodes("n1")+pod("work", "n1", ownedBy("batch/v1", "Job"), "")+"{kind: Job, metadata: {name: web}, "+fields+"}", jobFailures())
		wantError(t, s.evict(s.pods()[0]), "")
		s.wantFindings(want...)
	}
}
