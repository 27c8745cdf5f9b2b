apiVersion: runbook/v1
kind: Test
runbook: gitops-infra
snapshot: [../../examples/snapshots/shop.yaml, ../../examples/snapshots/gitops.yaml]
cases:
  - name: GitOps moves to the infra node
    params: {nodes: [worker-3], taint: true}
    expect:
      outcome: succeeded
      that: len(result.moves) == 3 && all(result.moves, .to == ["worker-3"])

  - name: A rollout that fails takes the placement and the label back
    params: {nodes: [worker-3]}
    given:
      Wait for the rollout: {fail: true}
    expect:
      outcome: rolled-back
      that: map(result.reverted, .object.kind) == ["GitopsService", "Node"]

  - name: Without an infra node it is refused
    expect:
      outcome: refused
      that: result.reason contains "No node has the label"
