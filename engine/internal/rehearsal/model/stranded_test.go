package model

import (
	"testing"
)

func TestAPodWithNowhereElseToGoIsStranded(t *testing.T) {
	s := play(t, nodes("n1", "n2")+pod("free", "n1", "", "")+pod("tied", "n1", "", "nodeSelector: {host: n1}"), strandedPods())
	s.Scheduler.start(t.Context())
	s.set("Node/n1", "spec.taints", "[{key: k, effect: NoSchedule}]")
	s.wantFindings("stranded pod shop/tied: .* could not be placed again")
}

func TestATemplateWithoutPodsIsTried(t *testing.T) {
	s := play(t, nodes("n1")+app("Deployment", "replicas: 0", ""), strandedPods())
	s.Scheduler.start(t.Context())
	s.set("Deployment/web", templateSelector+".host", "none")
	s.wantFindings("stranded deployment shop/web: its next pod would have no node")
}

func TestACronJobsNextPodIsTried(t *testing.T) {
	cronJob := func(name, host string) string {
		return "{kind: CronJob, metadata: {name: " + name + "}, spec: {jobTemplate: {spec: {template: {spec: {nodeSelector: {host: " + host + "}}}}}}}\n"
	}
	s := play(t, nodes("n1", "n2")+cronJob("lost", "n1")+cronJob("moved", "n1")+cronJob("broken", "gone"), strandedPods())
	for name, host := range map[string]string{"lost": "none", "moved": "n2", "broken": "none"} {
		s.set("CronJob/"+name, "spec.jobTemplate.spec.template.spec.nodeSelector.host", host)
	}
	s.wantFindings("stranded cronjob shop/lost: its next pod would have no node")
}
