apiVersion: runbook/v1
kind: Test
runbook: openshift-eus-update.yaml
snapshot: [snapshots/shop.yaml, snapshots/openshift.yaml]
params: {via: 4.19.21, to: 4.20.8}
cases:
  - name: Both versions are taken, and the workers' pool goes on afterwards
    expect:
      outcome: succeeded
      that:
        - count(result.steps, .name == "Start the update") == 2
        - map(result.reverted, .object.name) == ["worker"]

  - name: If the first version is not offered, everything goes back
    given:
      Take both versions[1]: {fail: true}
    expect:
      outcome: rolled-back
      that: map(result.reverted, .object.name) == ["version", "worker"]

  - name: Once an update has begun, the pool stays paused
    given:
      Wait until it is complete: {fail: true}
    expect:
      outcome: needs-attention
      that: result.stoppedAt.kind == "irreversible" && any(result.remaining, .object.name == "worker")

  - name: A pool that somebody has paused refuses it
    snapshot: [snapshots/shop.yaml, snapshots/openshift.yaml, snapshots/openshift-paused.yaml]
    expect:
      outcome: refused
      that: result.reason contains "Unpause the pool"
