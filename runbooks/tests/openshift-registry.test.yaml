apiVersion: runbook/v1
kind: Test
runbook: openshift-registry
snapshot: ../../examples/snapshots/openshift-infra.json
params: {nodes: [infra-1, infra-2]}
cases:
  - name: The registry moves
    expect:
      outcome: succeeded
      that: map(result.moves, .to) == [["infra-1", "infra-2"]] && none(result.steps, .status in ["unverified", "warned"])

  - name: A rollout that fails takes the placement and the labels back
    given:
      Wait for the registry: {fail: true}
    expect:
      outcome: rolled-back
      that: map(result.reverted, .object.kind) == ["Config", "Node", "Node"]

  - name: One that is Removed is skipped
    snapshot: [../../examples/snapshots/openshift-infra.json, ../../examples/snapshots/registry-removed.yaml]
    expect:
      outcome: succeeded
      that: 'len(result.changes) == 0 && result.outputs.skipped == ["registry: it is Removed"]'
