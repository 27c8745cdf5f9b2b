package model

import (
	"testing"
)

func TestAnUnknownControllerReplacesItsPod(t *testing.T) {
	s := play(t, nodes("n1")+pod("bare", "n1", "", "")+pod("owned", "n1", ownedBy("example.com/v1", "Cache"), ""), otherControllers())
	for _, pod := range s.pods() {
		wantError(t, s.evict(pod), "")
	}
	s.wantPods("new@n1")
}
