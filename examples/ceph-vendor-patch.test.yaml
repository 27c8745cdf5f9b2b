apiVersion: runbook/v1
kind: Test
runbook: ceph-vendor-patch.yaml
snapshot: snapshots/odf.json
cases:
  - name: On nodes with the storage taint it is refused
    expect:
      outcome: refused
      that: any(result.findings, .kind == "pending" && .blocks)

  - name: On nodes without it, it works
    params: {nodes: [worker-1, worker-2, worker-3]}
    expect:
      outcome: succeeded
      that: count(result.changes, .object.kind == "Driver") == 1

  - name: A rollout that fails takes everything back
    params: {nodes: [worker-1, worker-2, worker-3]}
    given:
      Wait for the controllers: {fail: true}
    expect:
      outcome: rolled-back
      that: len(result.reverted) == 4
