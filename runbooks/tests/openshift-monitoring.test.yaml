apiVersion: runbook/v1
kind: Test
runbook: openshift-monitoring
snapshot: ../../examples/snapshots/openshift-infra.json
params: {nodes: [infra-1, infra-2]}
cases:
  - name: Every workload that exists moves
    expect:
      outcome: succeeded
      that:
        - len(result.moves) == 9 && all(result.moves, len(.to) > 0 && all(.to, hasPrefix(#, "infra-")))
        - 'any(result.outputs.skipped, # contains "telemeter-client")'
        - none(result.steps, .status == "unverified")

  - name: A failure at the end leaves nothing behind
    given:
      Check the operator again: {fail: true}
    expect:
      outcome: rolled-back
      that: len(result.remaining) == 0 && count(result.reverted, .object.kind == "ConfigMap") == 8

  - name: A pair with anti-affinity needs two nodes
    params: {nodes: [infra-1]}
    expect:
      outcome: refused
      that: any(result.findings, .kind == "pending" && .object.name == "prometheus-operator-admission-webhook")

  - name: Broken YAML is refused with its line
    snapshot: [../../examples/snapshots/openshift-infra.json, ../../examples/snapshots/monitoring-broken.yaml]
    expect:
      outcome: refused
      that: result.reason contains "line 3"

  - name: A mistyped setting is refused, and not overwritten
    snapshot: [../../examples/snapshots/openshift-infra.json, ../../examples/snapshots/monitoring-mistyped.yaml]
    expect:
      outcome: refused
      that: result.reason matches "prometheusK8s.tolerations is .*storage.*, which a pod does not take"
