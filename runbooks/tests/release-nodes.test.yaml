apiVersion: runbook/v1
kind: Test
runbook: release-nodes
snapshot: [../../examples/snapshots/shop.yaml, ../../examples/snapshots/shop-dedicated.yaml]
cases:
  - name: The taint goes, and no pod moves
    params: {nodes: [worker-3], taints: [dedicated]}
    expect:
      outcome: succeeded
      that: map(result.changes, .object.name) == ["worker-3"] && len(result.evictions) == 0

  - name: After a failure the taint is back
    params: {nodes: [worker-3], taints: [dedicated]}
    given:
      Remove the taints: {fail: true}
    expect:
      outcome: rolled-back
      that: map(result.reverted, .object.name) == ["worker-3"]

  - name: A label that a pod still needs stays
    params: {nodes: [worker-3], labels: {example.com/role: batch}}
    expect:
      outcome: refused
      that: any(result.findings, .kind == "stranded" && .blocks)
