apiVersion: runbook/v1
kind: Test
runbook: rook-shutdown.yaml
snapshot: [snapshots/shop.yaml, snapshots/rook.yaml]
params: {clients: example.com/storage=ceph}
cases:
  - name: The mon starts first, and the clients last
    given:
      health: {stdout: HEALTH_OK}
      Wait until every OSD is up: {stdout: '{"num_up_osds": 1, "num_in_osds": 1}'}
      Wait until Ceph is healthy again: {stdout: HEALTH_OK}
    expect:
      outcome: succeeded
      that: map(result.reverted, .object.name) == ["rook-ceph-mon", "rook-ceph-osd", "rook-ceph-operator", "web"]

  - name: If the daemons do not stop, Ceph starts again and noout is cleared
    given:
      health: {stdout: HEALTH_OK}
      Stop the daemons[8]: {fail: true}
    expect:
      outcome: rolled-back
      that: len(result.reverted) == 4 && last(result.actions).what contains "unset noout"

  - name: While an OSD is down, noout stays and the clients do not start
    given:
      health: {stdout: HEALTH_OK}
      Wait until every OSD is up: {stdout: '{"num_up_osds": 0, "num_in_osds": 1}'}
    expect:
      outcome: needs-attention
      that: none(result.actions, .what contains "unset noout") && any(result.remaining, .object.name == "web")

  - name: A Ceph that is not healthy is not touched
    given:
      health: {stdout: HEALTH_WARN noout flag(s) set}
    expect:
      outcome: rolled-back
      that: len(result.changes) == 0 && len(result.actions) == 1

  - name: Without the toolbox it is refused
    params: {namespace: default}
    expect:
      outcome: refused
      that: result.reason contains "rook-ceph-tools"
