package model

import (
	"testing"
)

func TestWhatIsLostWithAPod(t *testing.T) {
	s := play(t, nodes("n1")+
		pod("bare", "n1", "", "")+
		pod("cache", "n1", ownedBy("example.com/v1", "Cache"), "volumes: [{name: scratch, emptyDir: {}}]")+
		pod("unwanted", "n1", "", ""), losses())
	s.delete("Pod/unwanted")
	for _, pod := range s.pods() {
		wantError(t, s.evict(pod), "")
	}
	s.wantFindings("unmanaged pod shop/bare: it would be evicted from n1", "data cache shop/web: .* emptyDir volume scratch")
}
