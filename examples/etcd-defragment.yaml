# runbook run examples/etcd-defragment.yaml --set node=control-plane-1 --set prometheus=https://thanos.example.com --set token="$(oc whoami -t)"
#
# Follows "Backing up etcd data" and "Defragmenting etcd data" in the OpenShift manual. A member
# does not answer while it is defragmented, so they take turns, and the leader goes last.
#
# Neither the backup nor a defragmentation needs an undo. After a failure, no further member is touched.
# The members are known only once etcd has been asked, so a saved plan (--plan) cannot cover them.
apiVersion: runbook/v1
kind: Runbook
metadata:
  name: etcd-defragment
  description: Back OpenShift's etcd up, and give its unused space back.
params:
  node: {type: string, required: true, description: The control plane node that takes and keeps the backup.}
  prometheus: {type: string, required: true, description: The address of Prometheus or Thanos.}
  token: {type: string, secret: true, description: A bearer token for it.}
  image: {type: string, default: registry.access.redhat.com/ubi9/ubi, description: An image that has chroot.}
  unused: {type: int, default: 30, description: The percentage of some member's database that must be unused.}
  rest: {type: duration, default: 1m, description: How long the cluster recovers after each member.}
guards:
  - name: A majority of the members has a leader
    tolerate: 1m
    metric:
      url: ${{ params.prometheus }}
      token: ${{ params.token }}
      query: sum(etcd_server_has_leader)
      that: value >= 2
steps:
  - name: Check that there is space to win
    metric:
      url: ${{ params.prometheus }}
      token: ${{ params.token }}
      query: 100 * max(1 - etcd_mvcc_db_total_size_in_use_in_bytes / etcd_mvcc_db_total_size_in_bytes)
      that: value >= params.unused

  - name: Find etcd on the node
    id: etcd
    confirm: {resource: pods, namespace: openshift-etcd, selector: k8s-app=etcd, where: object.spec.nodeName == params.node, count: 1}

  - name: Take a backup
    undo: []
    repeatable: true
    job:
      namespace: openshift-etcd
      node: ${{ params.node }}
      template:
        spec:
          hostNetwork: true
          hostPID: true
          volumes: [{name: host, hostPath: {path: /}}]
          containers:
            - name: backup
              image: ${{ params.image }}
              command: [chroot, /host, /usr/local/bin/cluster-backup.sh, "/home/core/assets/backup-${{ run.id }}"]
              securityContext: {privileged: true, runAsUser: 0}
              volumeMounts: [{name: host, mountPath: /host}]

  - name: Defragment
    target: {from: "${{ steps.etcd.objects }}"}
    steps:
      - name: Find the members and their leader
        id: members
        readOnly: true
        exec: {container: etcdctl, command: [etcdctl, endpoint, status, --cluster, --write-out=json]}

      - name: Take them in turn
        forEach: >-
          map(sortBy(fromJSON(steps.members.stdout), .Status.header.member_id == .Status.leader ? 1 : 0), .Endpoint)
        as: member
        steps:
          - name: Defragment ${{ member }}
            undo: []
            repeatable: true
            exec:
              container: etcdctl
              command: [env, -u, ETCDCTL_ENDPOINTS, etcdctl, --command-timeout=2m, "--endpoints=${{ member }}", defrag]
          - name: Let it recover
            pause: {for: "${{ params.rest }}"}
          - name: Wait until every member answers
            readOnly: true
            exec: {container: etcdctl, command: [etcdctl, endpoint, status, --cluster], until: exitCode == 0}

      - name: List the alarms
        id: alarms
        readOnly: true
        exec: {container: etcdctl, command: [etcdctl, alarm, list]}

      - name: Check that none is about corruption, since the next step clears them all
        assert: {that: not (steps.alarms.stdout contains "CORRUPT")}

      - name: Clear the alarms about space
        when: steps.alarms.stdout contains "NOSPACE"
        undo: []
        repeatable: true
        exec: {container: etcdctl, command: [etcdctl, alarm, disarm]}
outputs:
  backup: ${{ params.node }}:/home/core/assets/backup-${{ run.id }}
