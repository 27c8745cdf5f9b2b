package model

import (
	"testing"
)

func pdb(spec string) string {
	return "{kind: PodDisruptionBudget, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}}, " + spec + "}}\n"
}

func TestABudgetGrantsSoManyEvictions(t *testing.T) {
	for spec, want := range map[string]int{"minAvailable: 1": 2, "minAvailable: 50%": 1, "maxUnavailable: 50%": 2, "maxUnavailable: 0": 0} {
		t.Run(spec, func(t *testing.T) {
			s := play(t, nodes("n1")+app("Deployment", "replicas: 3", "")+pdb(spec), disruptionBudgets())
			for _, pod := range s.pods() {
				_ = s.evict(pod) // the pods that are left tell
			}
			if got := 3 - len(s.pods()); got != want {
				t.Errorf("%d were evicted, not %d", got, want)
			}
		})
	}
}

func TestABudgetThatCanNeverOpenIsAFinding(t *testing.T) {
	s := play(t, nodes("n1")+app("Deployment", "replicas: 2", "")+pdb("minAvailable: 2"), disruptionBudgets())
	wantError(t, s.evict(s.pods()[0]), "needs 2 healthy pods")
	if !s.stuck() {
		t.Error("the wait is not sure to fail")
	}
	s.wantFindings("budget poddisruptionbudget shop/web: .* can never be granted")
}

func TestABudgetByScaleCannotBeComputedForAJob(t *testing.T) {
	for spec, want := range map[string]string{"maxUnavailable: 1": "needs", "minAvailable: 0%": "needs", "minAvailable: 0": ""} {
		s := play(t, nodes("n1")+pod("work", "n1", ownedBy("batch/v1", "Job"), "")+
			"{kind: PodDisruptionBudget, metadata: {name: b}, spec: {selector: {matchLabels: {app: web}}, "+spec+"}}", disruptionBudgets())
		wantError(t, s.evict(s.pods()[0]), want)
		if want != "" && s.stuck() {
			s.wantFindings("budget poddisruptionbudget shop/b: .*SyncFailed")
		} else if want != "" {
			t.Errorf("with %s, the wait is not sure to fail", spec)
		}
	}
}
