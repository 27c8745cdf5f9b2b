# runbook run openshift-router -f examples/openshift-router.params.yaml
nodes: [infra-1, infra-2, infra-3]
