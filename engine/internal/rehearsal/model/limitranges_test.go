package model

import (
	"testing"
)

func TestALimitRangeGivesDefaultRequests(t *testing.T) {
	s := play(t, "{kind: LimitRange, metadata: {name: l}, spec: {limits: [{type: Container, defaultRequest: {cpu: 1}}]}}", limitRanges())
	if got := must(s.admit("")).Spec.Containers[0].Resources.Requests.Cpu(); got.Value() != 1 {
		t.Errorf("it requests %v", got)
	}
}
