# runbook run gitops-infra -f examples/gitops-infra.params.yaml
nodes: [infra-1, infra-2, infra-3]
taint: true
# The taint of ceph-csi-infra, so that the two can share these nodes.
tolerations: ["node-role.kubernetes.io/infra:NoSchedule"]
