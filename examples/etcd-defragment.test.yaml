apiVersion: runbook/v1
kind: Test
runbook: etcd-defragment.yaml
snapshot: [snapshots/shop.yaml, snapshots/openshift.yaml]
params: {node: control-plane-1, prometheus: "https://thanos.example.com"}
cases:
  - name: The leader goes last
    given:
      A majority of the members has a leader: {value: 3}
      Check that there is space to win: {value: 55}
      members: &members
        stdout: |
          [{"Endpoint": "etcd-1:2379", "Status": {"header": {"member_id": 1}, "leader": 1}},
           {"Endpoint": "etcd-2:2379", "Status": {"header": {"member_id": 2}, "leader": 1}}]
      alarms: {stdout: "memberID:1 alarm:NOSPACE"}
      Clear the alarms about space: {exitCode: 0}
    expect:
      outcome: succeeded
      that: >-
        map(filter(result.steps, .name startsWith "Defragment "), .name) == ["Defragment etcd-2:2379", "Defragment etcd-1:2379"]

  - name: If the majority is lost, no further member is touched
    given:
      members: *members
      A majority of the members has a leader: {value: 1, during: "Take them in turn[1] > Let it recover"}
    expect:
      outcome: rolled-back
      that: count(result.actions, .what contains "defrag") == 1

  - name: An alarm about corruption is not cleared
    given:
      members: *members
      alarms: {stdout: "memberID:1 alarm:NOSPACE\nmemberID:2 alarm:CORRUPT"}
    expect:
      outcome: rolled-back
      that: none(result.actions, .what contains "disarm")

  - name: Without a backup nothing is defragmented
    given:
      Take a backup: {exitCode: 2, stdout: No space left on device}
    expect:
      outcome: rolled-back
      that: len(result.actions) == 1 && result.reason contains "No space left on device"

  - name: Without a majority it is refused
    given:
      A majority of the members has a leader: {value: 1}
    expect:
      outcome: refused
      that: len(result.actions) == 0
