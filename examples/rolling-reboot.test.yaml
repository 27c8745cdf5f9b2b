apiVersion: runbook/v1
kind: Test
runbook: rolling-reboot.yaml
snapshot: snapshots/shop.yaml
params: {pool: example.com/pool=blue, prometheus: "https://thanos.example.com"}
cases:
  - name: Each node is rebooted once
    given:
      Check that no alert is firing: {value: 0}
      Tell it to reboot: {exitCode: 0}
    expect:
      outcome: succeeded
      that: map(result.actions, .spec.node) == ["worker-1", "worker-2"]

  - name: An alert after the first node keeps the second as it is
    given:
      Check that no alert is firing: {value: 0}
      Reboot each[2] > Check that no alert is firing:
        series: [{labels: {alertname: KubePodCrashLooping}, value: 1}]
    expect:
      outcome: needs-attention
      that: len(result.actions) == 1 && result.reason contains "KubePodCrashLooping"

  - name: A node that is not back stays cordoned
    given:
      Wait until it is back: {fail: true}
    expect:
      outcome: needs-attention
      that: result.stoppedAt.kind == "irreversible" && any(result.remaining, .object.name == "worker-1")

  - name: A budget that lets no pod go refuses it
    snapshot: [snapshots/shop.yaml, snapshots/shop-strict-budget.yaml]
    expect:
      outcome: refused
      that: any(result.findings, .kind == "budget" && .blocks)
