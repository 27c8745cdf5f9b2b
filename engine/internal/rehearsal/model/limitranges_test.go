package model

import (
	"strings"
	"testing"
)

func TestALimitRangeGivesDefaultRequests(t *testing.T) {
	s := play(t, "{kind: LimitRange, metadata: {name: l}, spec: {limits: [{type: Container, defaultRequest: {cpu: 1}}]}}", limitRanges())
	if got := must(s.admit("")).Spec.Containers[0].Resources.Requests.Cpu(); got.Value() != 1 {
		t.Errorf("it requests %v", got)
	}
}

func TestALimitRangeBoundsAPod(t *testing.T) {
	for _, c := range []struct{ limit, resources, want string }{
		{"type: Container, max: {cpu: 1}", "limits: {cpu: 1}", ""},
		{"type: Container, max: {cpu: 1}", "limits: {cpu: 2}", "the maximum is 1"},
		{"type: Container, min: {cpu: 1}", "requests: {cpu: 500m}", "the minimum is 1"},
		{"type: Container, default: {cpu: 1}", "requests: {cpu: 2}", "above its default limit"},
		{"type: Container, maxLimitRequestRatio: {cpu: 2}", "requests: {cpu: 1}, limits: {cpu: 2}", ""},
		{"type: Container, maxLimitRequestRatio: {cpu: 2}", "requests: {cpu: 1}, limits: {cpu: 3}", "more than 2 times"},
		{"type: Pod, max: {cpu: 1}", "", "the pod must have a limit of cpu"},
		{"type: PersistentVolumeClaim, min: {storage: 1Gi}", "", ""},
	} {
		s := play(t, "{kind: LimitRange, metadata: {name: l}, spec: {limits: [{"+c.limit+"}]}}", limitRanges())
		obstacle := s.Vet(t.Context(), must(s.admit("containers: [{name: main, resources: {"+c.resources+"}}]")))
		if (obstacle == nil) != (c.want == "") || obstacle != nil && !strings.Contains(obstacle.Cause, c.want) {
			t.Errorf("%+v: got %+v", c, obstacle)
		}
	}
}
