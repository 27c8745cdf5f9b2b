apiVersion: runbook/v1
kind: Test
runbook: taint-tour.yaml
snapshot: snapshots/shop.yaml
params:
  workers: [worker-1, worker-2, worker-3]
cases:
  - name: The tour ends with three pods
    expect:
      outcome: succeeded
      that: count(result.changes, .object.kind == "Pod") == 3

  - name: A failure half way clears up
    given:
      See that it is on a tainted node: {fail: true}
    expect:
      outcome: rolled-back
      that: count(result.reverted, .object.kind == "Node") == 3 && any(result.reverted, .object.kind == "Namespace")

  - name: A worker that is not there refuses it
    params: {workers: [worker-9]}
    expect:
      outcome: refused
      that: result.reason contains "worker-9"
