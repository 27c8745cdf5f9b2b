package model

import "testing"

func quota(spec string) string {
	return "{kind: ResourceQuota, metadata: {name: q}, spec: {" + spec + "}}\n"
}

func TestAQuotaBoundsARollout(t *testing.T) {
	const sized = "containers: [{name: main, resources: {limits: {cpu: 1}}}]"
	for name, c := range map[string]struct{ quota, strategy, podSpec, pods, finding string }{
		"with room for a surge":    {quota: "hard: {pods: 3}", pods: "new@n1 new@n1"},
		"without":                  {quota: "hard: {pods: 2}", pods: "old@n1 old@n1", finding: "resourcequota shop/q allows 2 of pods"},
		"that needs no surge":      {quota: "hard: {pods: 2}", strategy: "rollingUpdate: {maxUnavailable: 1}", pods: "new@n1 new@n1"},
		"by a limit as a request":  {quota: "hard: {requests.cpu: 2500m}", podSpec: sized, pods: "old@n1 old@n1", finding: "2500m of requests.cpu"},
		"by limits":                {quota: "hard: {limits.cpu: 2}", podSpec: sized, pods: "old@n1 old@n1", finding: "2 of limits.cpu"},
		"that states no request":   {quota: "hard: {memory: 1Gi}", pods: "old@n1 old@n1", finding: "every container state requests.memory"},
		"in its scope":             {quota: "hard: {pods: 2}, scopes: [BestEffort]", pods: "old@n1 old@n1", finding: "2 of pods"},
		"outside its scope":        {quota: "hard: {pods: 0}, scopes: [BestEffort]", podSpec: sized, pods: "new@n1 new@n1"},
		"of another priority":      {quota: "hard: {pods: 0}, scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [high]}]}", pods: "new@n1 new@n1"},
		"that counts other things": {quota: "hard: {secrets: 0}", pods: "new@n1 new@n1"},
	} {
		t.Run(name, func(t *testing.T) {
			s := play(t, nodes("n1")+quota(c.quota)+app("Deployment", "replicas: 2, strategy: {"+c.strategy+"}", c.podSpec), quotas(), pendingPods(), deployments())
			s.set("Deployment/web", templateSelector+".host", "n1")
			s.wantPods(c.pods)
			if c.finding == "" {
				s.wantFindings()
			} else {
				s.wantFindings("pending deployment shop/web: .*" + c.finding)
			}
		})
	}
}

func TestARaisedQuotaLetsARolloutGoOn(t *testing.T) {
	s := play(t, nodes("n1")+quota("hard: {pods: 1}")+app("Deployment", "", ""), quotas(), pendingPods(), deployments())
	s.set("Deployment/web", templateSelector+".host", "n1")
	s.wantFindings("pending deployment shop/web")
	s.set("ResourceQuota/q", "spec.hard.pods", "2")
	s.wantPods("new@n1")
	s.wantFindings()
}

func TestAQuotaThatWasFullBlocksOnlyALoss(t *testing.T) {
	s := play(t, nodes("n1")+quota("hard: {pods: 2}")+app("Deployment", "replicas: 2", ""), quotas(), pendingPods(), deployments())
	wantError(t, s.evict(s.pods()[0]), "")
	s.wantFindings()
	s.set("ResourceQuota/q", "spec.hard.pods", "1")
	wantError(t, s.evict(s.pods()[0]), "")
	s.wantFindings("pending deployment shop/web")
}
