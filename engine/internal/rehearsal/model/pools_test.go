package model

import (
	"testing"
)

func TestALabelThatChangesThePoolIsAReboot(t *testing.T) {
	s := play(t, nodes("n1", "n2")+`
		{kind: MachineConfigPool, metadata: {name: worker}, spec: {nodeSelector: {matchExpressions: [{key: host, operator: Exists}]}}}
		{kind: MachineConfigPool, metadata: {name: infra}, spec: {nodeSelector: {matchLabels: {role: infra}}}}`, machineConfigPools())
	s.set("Node/n1", "metadata.labels.role", "infra")
	s.set("Node/n2", "metadata.labels.role", "other")
	s.wantFindings("reboot node n1: .* from MachineConfigPool worker to infra")
}
