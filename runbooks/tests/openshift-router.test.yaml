apiVersion: runbook/v1
kind: Test
runbook: openshift-router
snapshot: ../../examples/snapshots/openshift-infra.json
params: {nodes: [infra-1, infra-2]}
cases:
  - name: The router moves, by a selector in the shape that its operator takes
    expect:
      outcome: succeeded
      that:
        - map(result.moves, .to) == [["infra-1", "infra-2"]]
        - any(result.changes, any(.fields, .path startsWith "spec.nodePlacement.nodeSelector.matchLabels"))
        - none(result.steps, .status == "unverified")

  - name: A rollout that fails takes the placement and the labels back
    given:
      Wait for the router: {fail: true}
    expect:
      outcome: rolled-back
      that: map(result.reverted, .object.kind) == ["IngressController", "Node", "Node"]

  - name: Two routers on the host's network need two nodes
    params: {nodes: [infra-1]}
    expect:
      outcome: refused
      that: any(result.findings, .kind == "pending" && .object.name == "router-default")
