# runbook plan ceph-csi-infra -f examples/ceph-csi-infra.params.yaml
nodes: [infra-1, infra-2, infra-3]
taint: true
