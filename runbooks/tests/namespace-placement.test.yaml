apiVersion: runbook/v1
kind: Test
runbook: namespace-placement
snapshot: ../../examples/snapshots/shop.yaml
params:
  namespace: shop
  nodeSelector: {example.com/pool: green}
  restart: true
cases:
  - name: The running pods are replaced on the selected node
    expect:
      outcome: succeeded
      that: result.moves[0].to == ["worker-3", "worker-3"]

  - name: Without restart no pod is touched
    params: {restart: false}
    expect:
      outcome: succeeded
      that: len(result.changes) == 1 && len(result.evictions) == 0

  - name: A restart that fails takes the defaults back
    given:
      Restart them: {fail: true}
    expect:
      outcome: rolled-back
      that: map(result.reverted, .object.name) == ["shop"]

  - name: A selector that no node has refuses it
    params:
      nodeSelector: {example.com/pool: red}
    expect:
      outcome: refused
      that: any(result.findings, .kind == "pending" && .blocks)
