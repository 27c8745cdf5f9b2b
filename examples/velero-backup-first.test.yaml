apiVersion: runbook/v1
kind: Test
runbook: velero-backup-first.yaml
snapshot: [snapshots/shop.yaml, snapshots/velero.yaml]
params: {namespace: shop, deployment: web, container: main, image: "shop/web:8"}
cases:
  - name: The backup comes before the change
    expect:
      outcome: succeeded
      that: map(result.changes, .object.name) == ["before-test", "web"]

  - name: Without a complete backup the Deployment is not touched
    given:
      Wait until it is complete: {fail: true}
    expect:
      outcome: rolled-back
      that: none(result.changes, .object.name == "web")

  - name: A rollout that fails is undone, and the Backup stays
    given:
      Wait for the new pods: {fail: true}
    expect:
      outcome: rolled-back
      that: map(result.reverted, .object.name) == ["web"]

  - name: A container that is not there refuses it
    params: {container: sidecar}
    expect:
      outcome: refused
      that: result.reason contains "no such container"
