apiVersion: runbook/v1
kind: Test
runbook: lumi-placement
snapshot: [../../examples/snapshots/shop.yaml, ../../examples/snapshots/lumi.yaml]
params:
  nodeTypes:
    coordinator: {nodes: [worker-3], taint: "imply.io/agent=true:NoExecute"}
cases:
  - name: Before the install, it prepares the nodes and gives the values
    expect:
      outcome: succeeded
      that:
        - map(result.changes, .object.name) == ["worker-3", "worker-3"]
        - result.outputs.values.coordinator.nodeSelector["example.com/lumi-role"] == "coordinator"

  - name: An upgrade that fails takes the label back
    params: {release: lumi, namespace: lumi}
    given:
      upgrade: {fail: true}
    expect:
      outcome: rolled-back
      that: map(result.reverted, .object.name) == ["worker-3"]

  - name: A taint that would cost the telemetry is refused
    params:
      nodeTypes:
        data: {nodes: [worker-3], taint: "dedicated=data:NoSchedule"}
    expect:
      outcome: refused
      that: result.reason contains "would cost these nodes their telemetry"
