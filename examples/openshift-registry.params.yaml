# runbook run openshift-registry -f examples/openshift-registry.params.yaml
nodes: [infra-1, infra-2, infra-3]
