apiVersion: runbook/v1
kind: Test
runbook: strimzi-rolling-restart.yaml
snapshot: [snapshots/shop.yaml, snapshots/strimzi.yaml]
params: {namespace: kafka, cluster: events}
cases:
  - name: Each set is asked in turn
    expect:
      outcome: succeeded
      that: map(result.changes, .object.name) == ["events-brokers", "events-controllers"]

  - name: If the first set does not finish, the second is not asked
    given:
      Wait until the operator has finished: {fail: true}
    expect:
      outcome: rolled-back
      that: map(result.changes, .object.name) == ["events-brokers"]

  - name: A Kafka that is not ready refuses it
    params: {cluster: broken}
    expect:
      outcome: refused
      that: result.reason contains "Check that Kafka is ready"
