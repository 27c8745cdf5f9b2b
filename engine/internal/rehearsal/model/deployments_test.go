package model

import (
	"testing"
)

func TestADeploymentRollsOutWithinItsLimits(t *testing.T) {
	for name, c := range map[string]struct{ strategy, host, want string }{
		"to a node that fits":       {"", "n2", "new@n2 new@n2"},
		"to nowhere, with a surge":  {"", "none", "new@ old@n1 old@n1"},
		"to nowhere, without one":   {"rollingUpdate: {maxSurge: 0, maxUnavailable: 1}", "none", "new@ old@n1"},
		"to nowhere, all at one go": {"type: Recreate", "none", "new@ new@"},
	} {
		t.Run(name, func(t *testing.T) {
			s := play(t, nodes("n1", "n2")+app("Deployment", "replicas: 2, strategy: {"+c.strategy+"}", "nodeSelector: {host: n1}"), deployments())
			s.set("Deployment/web", templateSelector+".host", c.host)
			s.wantPods(c.want)
		})
	}
}

func TestADeploymentScalesAndReplaces(t *testing.T) {
	s := play(t, nodes("n1")+app("Deployment", "replicas: 3", ""), deployments())
	s.set("Deployment/web", "spec.replicas", "2")
	wantError(t, s.evict(s.pods()[0]), "")
	s.wantPods("new@n1 old@n1")
}
