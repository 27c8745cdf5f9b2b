package model

import (
	"testing"
)

func TestAStatefulSetUpdatesFromTheLastPod(t *testing.T) {
	for name, c := range map[string]struct{ strategy, host, want string }{
		"all of them":                   {"", "n2", "new@n2 new@n2 new@n2"},
		"until one has no node":         {"", "none", "new@ old@n1 old@n1"},
		"down to the partition":         {"rollingUpdate: {partition: 2}", "n2", "new@n2 old@n1 old@n1"},
		"none, if they must be deleted": {"type: OnDelete", "n2", "old@n1 old@n1 old@n1"},
	} {
		t.Run(name, func(t *testing.T) {
			s := play(t, nodes("n1", "n2")+app("StatefulSet", "replicas: 3, updateStrategy: {"+c.strategy+"}", "nodeSelector: {host: n1}"), statefulSets())
			s.set("StatefulSet/web", templateSelector+".host", c.host)
			s.wantPods(c.want)
		})
	}
}
