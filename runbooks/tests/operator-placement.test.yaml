apiVersion: runbook/v1
kind: Test
runbook: operator-placement
snapshot: ../../examples/snapshots/openshift-infra.json
params: {namespace: openshift-logging, subscription: loki, nodes: [infra-1]}
cases:
  - name: The operator moves through its Subscription
    expect:
      outcome: succeeded
      that: map(result.moves, .to) == [["infra-1"]] && map(result.changes, .object.kind) == ["Node", "Subscription"]

  - name: A rollout that fails takes the placement and the label back
    given:
      Wait for the operator: {fail: true}
    expect:
      outcome: rolled-back
      that: map(result.reverted, .object.kind) == ["Subscription", "Node"]

  - name: A selector that no node matches is refused
    params: {nodes: [], nodeSelector: {role: none}}
    expect:
      outcome: refused
      that: any(result.findings, .kind == "pending" && .object.name == "loki-operator")

  - name: An operator that is scaled to zero is placed all the same
    snapshot: [../../examples/snapshots/openshift-infra.json, ../../examples/snapshots/operator-idle.yaml]
    params: {subscription: idle}
    expect:
      outcome: succeeded
      that: map(result.changes, .object.kind) == ["Node", "Subscription"]
