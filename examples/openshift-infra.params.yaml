# runbook run openshift-infra -f examples/openshift-infra.params.yaml
nodes: [infra-1, infra-2, infra-3]
taint: true
