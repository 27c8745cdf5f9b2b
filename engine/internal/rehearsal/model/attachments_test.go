package model

import (
	"fmt"
	"testing"
)

const mountsData = "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"

func storage(mode, source string) string {
	return fmt.Sprintf(`{kind: PersistentVolumeClaim, metadata: {name: data}, spec: {volumeName: disk, accessModes: [%s]}}
{kind: PersistentVolume, metadata: {name: disk}, spec: {accessModes: [%[1]s], claimRef: {namespace: shop, name: data}, %s}}
{kind: CSIDriver, metadata: {name: files}, spec: {attachRequired: false}}
`, mode, source)
}

func TestAVolumeIsAttachedToOneNode(t *testing.T) {
	const disk = "csi: {driver: disks}"
	for name, c := range map[string]struct{ mode, source, strategy, selector, want string }{
		"a move":                 {"ReadWriteOnce", disk, "", "{host: n2}", "old@n1"},
		"a move without overlap": {"ReadWriteOnce", disk, "type: Recreate", "{host: n2}", "new@n2"},
		"a shared volume":        {"ReadWriteMany", disk, "", "{host: n2}", "new@n2"},
		"no attaching":           {"ReadWriteOnce", "csi: {driver: files}", "", "{host: n2}", "new@n2"},
		"one pod at a time":      {"ReadWriteOncePod", "csi: {driver: files}", "", "{host: n2}", "old@n1"},
	} {
		t.Run(name, func(t *testing.T) {
			s := play(t, nodes("n1", "n2")+storage(c.mode, c.source)+app("Deployment", "strategy: {"+c.strategy+"}", "nodeSelector: {host: n1}, "+mountsData),
				attachments(), pendingPods(), deployments())
			s.set("Deployment/web", templateSelector, c.selector)
			s.wantPods(c.want)
			if c.want == "old@n1" {
				s.wantFindings("volumes deployment shop/web: .*persistentvolumeclaim shop/data")
			}
		})
	}
}

func TestAPodThatMayLandBesideItsVolumeIsInDoubt(t *testing.T) {
	s := play(t, nodes("n1", "n2")+storage("ReadWriteOnce", "csi: {driver: disks}")+app("Deployment", "", mountsData), attachments(), pendingPods(), deployments())
	s.set("Deployment/web", "spec.template.metadata.annotations.restarted", "now")
	s.wantFindings()
	s.wantUnchecked("only on the node to which the volume")
}
