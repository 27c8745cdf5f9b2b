# runbook run examples/rook-shutdown.yaml --set clients=example.com/storage=ceph
#
# Follows "Node Maintenance" in the Rook manual, which stops the whole Ceph cluster. The measures
# are lifted in reverse: the mons start first and the clients last, each with the pods that it had.
#
# Once Ceph is down, it stays down until somebody says that the work is done,
# with `runbook approve ID`, or runs `runbook rollback ID`.
apiVersion: runbook/v1
kind: Runbook
metadata:
  name: rook-shutdown
  description: Stop a Rook Ceph cluster for work on its nodes, and start it again.
params:
  clients: {type: string, required: true, description: "A label selector for the Deployments and StatefulSets that use Ceph, in any namespace."}
  namespace: {type: string, default: rook-ceph, description: The namespace of the Ceph cluster and its toolbox.}
  operator: {type: string, default: rook-ceph, description: The namespace of the Rook operator.}
  patience: {type: duration, default: 15m, description: How long each part may take to stop or to start.}
  work: {type: duration, default: 8h, description: How long the work on the nodes may take.}
vars:
  daemons: [rgw, nfs, mds, exporter, crashcollector, osd, mgr, mon]
steps:
  - name: Work with Ceph stopped
    timeout: ${{ params.patience }}
    target: {resource: deployments, namespace: "${{ params.namespace }}", name: rook-ceph-tools}
    steps:
      # A noout that somebody else has set shows as a warning, so the run never clears theirs.
      - name: Ask Ceph how it is
        id: health
        readOnly: true
        exec: {command: [ceph, health]}

      - name: Check that it is healthy
        assert: {that: trim(steps.health.stdout) == "HEALTH_OK"}

      - name: Find the clients' Deployments
        id: deployments
        confirm: {resource: deployments, allNamespaces: true, selector: "${{ params.clients }}", optional: true}

      - name: Find their StatefulSets
        id: sets
        confirm: {resource: statefulsets, allNamespaces: true, selector: "${{ params.clients }}", optional: true}

      - name: Stop Ceph for the work
        temporary:
          - name: Stop the clients
            scale: {from: "${{ concat(steps.deployments.objects, steps.sets.objects) }}", replicas: 0}

          - name: Keep stopped OSDs in the cluster
            repeatable: true
            exec: {command: [ceph, osd, set, noout]}
            undo:
              - name: Wait until every OSD is up
                readOnly: true
                exec:
                  command: [ceph, osd, stat, --format, json]
                  until: exitCode == 0 && fromJSON(stdout).num_up_osds >= fromJSON(stdout).num_in_osds
              - name: Clear the flag
                repeatable: true
                exec: {command: [ceph, osd, unset, noout]}

          - name: Stop the operator
            scale: {namespace: "${{ params.operator }}", name: rook-ceph-operator, replicas: 0}

          - name: Stop the daemons
            forEach: vars.daemons
            scale: {selector: "app=rook-ceph-${{ item }}", optional: true, replicas: 0}
        steps:
          - name: Check that no mon or OSD is left
            checkpoint: true
            assert:
              resource: pods
              selector: app in (rook-ceph-mon, rook-ceph-osd)
              optional: true
              that: none(objects, active(#))

          - name: Wait for the work on the nodes
            timeout: ${{ params.work }}
            approval: {message: "Ceph is down. Is the work on the nodes done, so that it may start again?"}

      - name: Wait until Ceph is healthy again
        readOnly: true
        exec:
          command: [ceph, health]
          until: trim(stdout) == "HEALTH_OK"
