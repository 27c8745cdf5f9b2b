package model

import "testing"

func TestANewPodNeedsWhatItNames(t *testing.T) {
	const existing = "{kind: ServiceAccount, metadata: {name: there}}\n{kind: PriorityClass, metadata: {name: there}}\n"
	for _, c := range []struct{ field, name, finding string }{
		{field: "serviceAccountName", name: "there"},
		{field: "serviceAccountName", name: "default"},
		{field: "serviceAccountName", name: "absent", finding: "serviceaccount shop/absent does not exist"},
		{field: "priorityClassName", name: "there"},
		{field: "priorityClassName", name: "absent", finding: "priorityclass absent does not exist"},
	} {
		t.Run(c.field+" "+c.name, func(t *testing.T) {
			s := play(t, nodes("n1")+existing+app("Deployment", "replicas: 1", ""), references(), pendingPods(), deployments())
			s.set("Deployment/web", "spec.template.spec."+c.field, c.name)
			if c.finding == "" {
				s.wantPods("new@n1")
				s.wantFindings()
			} else {
				s.wantPods("old@n1")
				s.wantFindings("pending deployment shop/web: .*" + c.finding)
			}
		})
	}
}
