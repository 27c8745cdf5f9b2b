apiVersion: runbook/v1
kind: Test
runbook: olm-approve-upgrade.yaml
snapshot: [snapshots/shop.yaml, snapshots/openshift.yaml]
params: {namespace: logging, subscription: loki, install: [loki-operator.v6.2.1]}
cases:
  - name: The plan is approved
    expect:
      outcome: succeeded
      that: map(result.changes, .object.name) == ["install-x7k2p"]

  - name: Without a yes, nothing is approved
    given:
      Ask a person: {fail: true}
    expect:
      outcome: rolled-back
      that: len(result.changes) == 0

  - name: If the upgrade fails, the approval stays
    given:
      Wait until the new operators run: {fail: true}
    expect:
      outcome: needs-attention
      that: result.stoppedAt.kind == "irreversible" && len(result.reverted) == 0

  - name: A plan that installs something else is refused
    params: {install: [loki-operator.v6.3.0]}
    expect:
      outcome: refused
      that: result.reason contains "It installs loki-operator.v6.2.1"
