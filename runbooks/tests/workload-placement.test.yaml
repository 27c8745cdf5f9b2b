apiVersion: runbook/v1
kind: Test
runbook: workload-placement
snapshot: ../../examples/snapshots/shop.yaml
params:
  namespace: shop
  name: web
  nodeSelector: {example.com/pool: green}
cases:
  - name: The pods move to the selected node
    expect:
      outcome: succeeded
      that: result.moves[0].to == ["worker-3", "worker-3"]

  - name: A rollout that fails takes the placement back
    given:
      Wait for the rollout: {fail: true}
    expect:
      outcome: rolled-back
      that: map(result.reverted, .object.name) == ["web"]

  - name: A selector that no node has refuses it
    params:
      nodeSelector: {example.com/pool: red}
    expect:
      outcome: refused
      that: any(result.findings, .kind == "pending" && .blocks)
