# runbook run examples/rolling-maintenance.yaml --set pool=example.com/pool=blue --set image=2025.12
#
# The work itself is done by something else, here an agent on each node: it reads
# one annotation, updates the node, and answers in another.
apiVersion: runbook/v1
kind: Runbook
metadata:
  name: rolling-maintenance
  description: Update a node pool a few nodes at a time, keeping its workloads up.
params:
  pool: {type: string, required: true, description: A label selector for the pool.}
  image: {type: string, required: true, description: The image that each node should run.}
  batch: {type: string, default: 1, description: "How many nodes to take out at a time: a count or a percentage."}
steps:
  - name: Find the nodes that need the update
    id: outdated
    confirm:
      resource: nodes
      selector: ${{ params.pool }}
      where: object.metadata.annotations["example.com/current-image"] != params.image

  - name: Check that they are in service
    assert:
      from: ${{ steps.outdated.objects }}
      optional: true
      each: condition(object, "Ready") && not object.spec.unschedulable
      message: It would be uncordoned at the end. Mend it first, or take it out of the pool.

  - name: Update the pool
    forEach: names(steps.outdated.objects)
    batch: ${{ params.batch }}
    as: nodes
    steps:
      - name: Cordon ${{ join(nodes, ", ") }}
        cordon:
          names: ${{ nodes }}

      - name: Drain them
        drain:
          names: ${{ nodes }}

      - name: Ask for the new image
        patch:
          resource: nodes
          names: ${{ nodes }}
          merge:
            metadata:
              annotations:
                example.com/desired-image: ${{ params.image }}

      - name: Wait until they run it
        timeout: 30m
        wait:
          resource: nodes
          names: ${{ nodes }}
          until: object.metadata.annotations["example.com/current-image"] == params.image && condition(object, "Ready")

      - name: Uncordon them
        uncordon:
          names: ${{ nodes }}
outputs:
  updated: ${{ names(steps.outdated.objects) }}
