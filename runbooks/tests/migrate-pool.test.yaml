apiVersion: runbook/v1
kind: Test
runbook: migrate-pool
snapshot: [../../examples/snapshots/shop.yaml, ../../examples/snapshots/shop-pinned.yaml]
params: {from: example.com/pool=blue, to: example.com/pool=green}
cases:
  - name: What selects the old pool is pointed at the new one, and the rest is drained
    expect:
      outcome: succeeded
      that:
        - result.outputs.workloads == ["daemonset shop/agent", "cronjob shop/report", "deployment shop/api"]
        - result.outputs.drained == ["worker-1", "worker-2"]
        - map(result.evictions, .pod) == ["web-6d4f-a", "web-6d4f-b"]
        - any(result.findings, .kind == "drift" && .object.name == "api")
        - none(result.steps, .status == "unverified")

  - name: A failed drain opens the old nodes, and then sends the workloads back
    given:
      "16.2": {fail: true}
    expect:
      outcome: rolled-back
      that: map(result.reverted, .object.kind) == ["Node", "Node", "Deployment", "CronJob", "DaemonSet"]

  - name: The undo of a finished move has the DaemonSet in both pools while pods go back
    given:
      Take the DaemonSets off the old pool: {fail: true}
    expect:
      outcome: rolled-back
      that:
        - result.reverted[0].object.name == "agent"
        - any(result.reverted[0].fields, .path contains "nodeSelectorTerms" && len(.after) == 2)

  - name: A budget that lets no pod go refuses it
    snapshot: [../../examples/snapshots/shop.yaml, ../../examples/snapshots/shop-strict-budget.yaml]
    expect:
      outcome: refused
      that: any(result.findings, .kind == "budget" && .blocks)

  - name: A rollout that cannot end refuses it, though a pod had no node before too
    snapshot: [../../examples/snapshots/shop.yaml, ../../examples/snapshots/shop-crowded.yaml]
    expect:
      outcome: refused
      that: any(result.steps, .name == "Wait for the rollouts" && .status == "failed" && .message contains "not enough cpu")

  - name: Whoever knows that a node will come can allow that
    snapshot: [../../examples/snapshots/shop.yaml, ../../examples/snapshots/shop-crowded.yaml]
    allow: [pending]
    expect:
      outcome: succeeded
      that: any(result.steps, .name == "Wait for the rollouts" && .status == "unverified")

  - name: A node in both pools refuses it
    params: {to: kubernetes.io/os=linux}
    expect:
      outcome: refused
      that: result.reason contains "match both from and to"
