# runbook run examples/cnpg-drain.yaml --set node=worker-2
#
# Follows "Kubernetes Upgrade" in the CloudNativePG manual. The operator moves a primary off a
# node that is cordoned. An instance whose volume is on the node stays down until the node is back.
#
# Once the node is drained, it stays cordoned until somebody says that the work is done,
# with `runbook approve ID`, or runs `runbook rollback ID`.
apiVersion: runbook/v1
kind: Runbook
metadata:
  name: cnpg-drain
  description: Take a node out for maintenance, after its PostgreSQL primaries have switched over.
params:
  node: {type: string, required: true, description: The node to work on.}
  switchover: {type: duration, default: 10m, description: How long each switchover may take.}
  work: {type: duration, default: 4h, description: How long the work on the node may take.}
steps:
  - name: Find the primaries on the node
    id: primaries
    confirm:
      resource: pods
      allNamespaces: true
      selector: cnpg.io/instanceRole=primary
      where: object.spec.nodeName == params.node
      optional: true

  - name: Check that each has a standby to take over
    forEach: steps.primaries.objects
    assert:
      resource: clusters.postgresql.cnpg.io
      namespace: ${{ item.metadata.namespace }}
      name: ${{ item.metadata.labels["cnpg.io/cluster"] }}
      each: object.spec.instances > 1 && object.status.readyInstances == object.spec.instances
      message: A switchover needs at least two instances, and all of them ready. Add one, or mend the cluster.

  - name: Work on the node
    temporary:
      - name: Cordon it
        cordon: {name: "${{ params.node }}"}
    steps:
      - name: Wait for the switchovers
        forEach: steps.primaries.objects
        timeout: ${{ params.switchover }}
        wait:
          resource: clusters.postgresql.cnpg.io
          namespace: ${{ item.metadata.namespace }}
          name: ${{ item.metadata.labels["cnpg.io/cluster"] }}
          until: >-
            object.status.currentPrimary != item.metadata.name
            && object.status.currentPrimary == object.status.targetPrimary
            && object.status.readyInstances == object.spec.instances

      - name: Drain the node
        allow: [budget] # A plan cannot foresee the switchover. The drain itself keeps to every budget.
        checkpoint: true
        drain: {name: "${{ params.node }}"}

      - name: Wait for the work on the node
        timeout: ${{ params.work }}
        approval: {message: "Node ${{ params.node }} is drained. Is the work on it done?"}

      - name: Wait until it is Ready
        wait:
          resource: nodes
          name: ${{ params.node }}
          until: condition(object, "Ready")

  - name: Wait until those clusters have all their instances again
    forEach: steps.primaries.objects
    wait:
      resource: clusters.postgresql.cnpg.io
      namespace: ${{ item.metadata.namespace }}
      name: ${{ item.metadata.labels["cnpg.io/cluster"] }}
      until: object.status.readyInstances == object.spec.instances
