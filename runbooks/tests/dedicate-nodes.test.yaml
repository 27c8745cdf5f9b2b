apiVersion: runbook/v1
kind: Test
runbook: dedicate-nodes
snapshot: ../../examples/snapshots/shop.yaml
params:
  nodes: [worker-1]
  labels: {example.com/role: batch}
  taints: ["dedicated=batch:NoExecute"]
cases:
  - name: The node is labelled and tainted, and its pod is evicted first
    expect:
      outcome: succeeded
      that:
        - result.outputs.nodes == ["worker-1"]
        - map(result.evictions, .pod) == ["web-6d4f-a"]

  - name: A failure of the taint takes the label back too
    given:
      Taint the nodes: {fail: true}
    expect:
      outcome: rolled-back
      that: len(result.changes) == 2 && len(result.reverted) == 2

  - name: A budget that lets no pod go refuses it
    snapshot: [../../examples/snapshots/shop.yaml, ../../examples/snapshots/shop-strict-budget.yaml]
    expect:
      outcome: refused
      that: any(result.findings, .kind == "budget" && .blocks)

  - name: Nodes cannot be chosen in two ways
    params: {selector: example.com/pool=blue}
    expect:
      outcome: refused
      that: result.reason contains "Give either nodes or selector"
