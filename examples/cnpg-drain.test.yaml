apiVersion: runbook/v1
kind: Test
runbook: cnpg-drain.yaml
snapshot: [snapshots/shop.yaml, snapshots/cnpg.yaml]
cases:
  - name: A node with a standby is drained and given back
    params: {node: worker-2}
    expect:
      outcome: succeeded
      that:
        - sort(map(result.evictions, .pod)) == ["db-2", "web-6d4f-b"]
        - map(result.reverted, .object.name) == ["worker-2"]

  - name: Without a switchover nothing is evicted, and the node is uncordoned
    params: {node: worker-1}
    given:
      Wait for the switchovers: {fail: true}
    expect:
      outcome: rolled-back
      that: len(result.evictions) == 0 && len(result.reverted) == 1

  - name: A primary without a standby refuses it
    params: {node: worker-3}
    expect:
      outcome: refused
      that: result.reason contains "at least two instances"
