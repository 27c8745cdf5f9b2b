apiVersion: runbook/v1
kind: Test
runbook: ceph-csi-revert
snapshot: [../../examples/snapshots/odf.json, ../../examples/snapshots/odf-placed.yaml]
cases:
  - name: The placement comes off the driver that has it
    expect:
      outcome: succeeded
      that: map(result.changes, .object.name) == ["openshift-storage.rbd.csi.ceph.com"]

  - name: Drivers without it are left alone
    snapshot: ../../examples/snapshots/odf.json
    expect:
      outcome: succeeded
      that: len(result.changes) == 0

  - name: After a failure the placement is back
    params: {drivers: [rbd]}
    given:
      Wait for the controllers: {fail: true}
    expect:
      outcome: rolled-back
      that: map(result.reverted, .object.name) == ["openshift-storage.rbd.csi.ceph.com"]

  - name: A driver that is not there refuses it
    params: {drivers: [nfs]}
    expect:
      outcome: refused
      that: result.reason contains "There is no driver nfs"
