apiVersion: runbook/v1
kind: Test
runbook: prometheus-grow-volumes.yaml
snapshot: [snapshots/shop.yaml, snapshots/prometheus.yaml]
params: {namespace: monitoring, name: main, size: 200Gi}
cases:
  - name: The claim grows, and no pod is replaced
    expect:
      outcome: succeeded
      that: any(result.changes, .object.name == "db-prometheus-main-0") && len(result.evictions) == 0

  - name: Before the claims, a failure takes everything back
    given:
      Raise the size for new claims: {fail: true}
    expect:
      outcome: rolled-back
      that: len(result.reverted) == 2

  - name: Once a claim may have grown, the operator stays paused
    given:
      Raise it in each claim: {fail: true}
    expect:
      outcome: needs-attention
      that: result.stoppedAt.kind == "irreversible" && len(result.reverted) == 0

  - name: A smaller size is refused
    params: {size: 50Gi}
    expect:
      outcome: refused
      that: result.reason contains "Check that none would shrink"
