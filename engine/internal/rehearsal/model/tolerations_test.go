package model

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/engine/internal/placement"
	"github.com/runbook/runbook/engine/internal/schedule"
)

func TestAPodGetsTheTolerationsOfItsNamespace(t *testing.T) {
	const list = `: '[{"key": "k", "operator": "Exists"}]'`
	s := play(t, namespace(placement.DefaultTolerations+list+", "+placement.TolerationsWhitelist+list), namespaceTolerations())
	if got := must(s.admit("")).Spec.Tolerations; len(got) != 1 || got[0].Key != "k" {
		t.Errorf("it tolerates %v", got)
	}
	_, err := s.admit("tolerations: [{key: other, operator: Exists}]")
	wantError(t, err, `its toleration of "other" is not in`)
}

func TestAPodStaysFiveMinutesOnANodeThatIsDown(t *testing.T) {
	admitted := must(play(t, "", defaultTolerations()).admit(""))
	if _, after := schedule.Eviction(admitted, []corev1.Taint{{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoExecute}}); after != 5*time.Minute {
		t.Errorf("it stays %v", after)
	}
}
