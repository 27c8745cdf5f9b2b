package model

import "testing"

func TestStorageInUseIsNotDeleted(t *testing.T) {
	manifests := nodes("n1") + storage("ReadWriteOnce", "") + pod("user", "n1", "", mountsData)
	for want, deleted := range map[string]string{
		"volumes persistentvolumeclaim shop/data: .*pod shop/user mounts it": "PersistentVolumeClaim/data",
		"volumes persistentvolume disk: .*shop/data is bound":                "PersistentVolume/disk",
	} {
		s := play(t, manifests, claimProtection())
		s.delete(deleted)
		s.wantFindings(want)
	}
	s := play(t, manifests, claimProtection())
	for _, name := range []string{"Pod/user", "PersistentVolumeClaim/data", "PersistentVolume/disk"} {
		s.delete(name)
		s.wantFindings()
	}
}
