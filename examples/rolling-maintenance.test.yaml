apiVersion: runbook/v1
kind: Test
runbook: rolling-maintenance.yaml
snapshot: snapshots/shop.yaml
params: {pool: example.com/pool=blue, image: "2025.12"}
cases:
  - name: Each node is drained, updated and uncordoned
    expect:
      outcome: succeeded
      that:
        - result.outputs.updated == ["worker-1", "worker-2"]
        - map(result.reverted, .object.name) == ["worker-1", "worker-2"]

  - name: A node that does not answer stays cordoned, and the finished one keeps its image
    given:
      Update the pool[2] > Wait until they run it: {fail: true}
    expect:
      outcome: needs-attention
      that:
        - result.stoppedAt.kind == "checkpoint"
        - map(result.reverted, .object.name) == ["worker-1"]

  - name: A node that is out of service refuses it
    snapshot: [snapshots/shop.yaml, snapshots/shop-cordoned.yaml]
    expect:
      outcome: refused
      that: result.reason contains "out of service already"
