# runbook run openshift-monitoring -f examples/openshift-monitoring.params.yaml
nodes: [infra-1, infra-2, infra-3]
