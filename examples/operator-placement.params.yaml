# runbook run operator-placement -f examples/operator-placement.params.yaml
namespace: openshift-logging
subscription: loki
nodes: [infra-1, infra-2, infra-3]
