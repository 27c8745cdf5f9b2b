apiVersion: runbook/v1
kind: Test
runbook: ceph-csi-infra
snapshot: ../../examples/snapshots/odf.json
params:
  nodes: [infra-1, infra-2, infra-3]
cases:
  - name: The controllers of both drivers move to the infra nodes
    params: {taint: true}
    expect:
      outcome: succeeded
      that:
        - len(result.outputs.drivers) == 2
        - count(result.moves, .workload.kind == "Deployment" && all(.to, hasPrefix(#, "infra-"))) == 2

  - name: A failure of the second driver takes the first back too
    given:
      Move one driver at a time[2] > Wait for the controllers: {fail: true}
    expect:
      outcome: rolled-back
      that:
        - count(result.reverted, .object.kind == "Driver") == 2
        - count(result.reverted, .object.kind == "Node") == 3

  - name: A driver that is not there refuses it
    params: {drivers: [nfs]}
    expect:
      outcome: refused
      that: result.reason contains "There is no driver nfs"
