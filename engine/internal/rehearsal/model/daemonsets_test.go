package model

import (
	"testing"
)

func TestADaemonSetFollowsItsNodes(t *testing.T) {
	s := play(t, nodes("n1", "n2")+app("DaemonSet", "", "nodeSelector: {host: n1}"), daemonSets())
	s.set("Node/n2", "metadata.labels.host", "n1")
	s.wantPods("new@n2 old@n1")
	s.wantFindings()
	s.set("Node/n1", "spec.taints", "[{key: k, effect: NoSchedule}]")
	s.wantPods("new@n2 old@n1")
	s.wantFindings("stranded daemonset shop/web: it would lose n1: it does not tolerate k:NoSchedule, so its pods there would not be replaced")
}

func TestANodePluginIsMissedByThePodsThatUseIt(t *testing.T) {
	s := play(t, nodes("n1", "n2")+
		app("DaemonSet", "", "volumes: [{name: socket, hostPath: {path: /var/lib/kubelet/plugins/disk.example.com}}]")+
		pod("user", "n2", "", "volumes: [{name: data, csi: {driver: disk.example.com}}]"), daemonSets())
	s.set("DaemonSet/web", templateSelector+".host", "n1")
	s.wantFindings("stranded .* would be deleted", "volumes daemonset shop/web: .*shop/user on n2")
}

func TestOpenShiftKeepsADaemonSetWithinItsProjectsSelector(t *testing.T) {
	s := play(t, nodes("n1", "n2")+"{kind: Namespace, metadata: {name: shop, annotations: {openshift.io/sa.scc.uid-range: 1000/1000}}}\n"+app("DaemonSet", "", ""), daemonSets())
	s.set("Namespace/shop", "metadata.annotations", "{openshift.io/sa.scc.uid-range: 1000/1000, openshift.io/node-selector: host=n1}")
	s.wantPods("old@n1")
	s.wantFindings("stranded daemonset shop/web: it would lose n2")
}
