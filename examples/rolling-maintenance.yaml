# runbook run examples/rolling-maintenance.yaml --set pool=example.com/pool=blue --set image=2025.12
#
# The work itself is done by something else, here an agent on each node: it reads
# one annotation, updates the node, and answers in another.
#
# If a node does not answer, it stays cordoned and the finished nodes keep the new image.
# `runbook resume ID` goes on, and `runbook rollback ID` takes the nodes back, drained.
apiVersion: runbook/v1
kind: Runbook
metadata:
  name: rolling-maintenance
  description: Update a node pool a few nodes at a time, keeping its workloads up.
params:
  pool: {type: string, required: true, description: A label selector for the pool.}
  image: {type: string, required: true, description: The image that each node should run.}
  batch: {type: string, default: 1, description: "How many nodes to take out at a time: a count or a percentage."}
  patience: {type: duration, default: 30m, description: How long a node may take to change its image.}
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
      message: It is out of service already. Mend it first, or take it out of the pool.

  - name: Update the pool
    forEach: steps.outdated.objects
    batch: ${{ params.batch }}
    as: nodes
    checkpoint: true
    target: {resource: nodes, names: "${{ names(nodes) }}"}
    temporary:
      - name: Cordon ${{ join(names(nodes), ", ") }}
        cordon: {}
      - name: Drain them
        drain: {}
    steps:
      - name: Ask for the new image
        checkpoint: true # The agent may be at work from here on, even if it says nothing.
        annotate:
          set: {example.com/desired-image: "${{ params.image }}"}
          overwrite: true
        undo:
          - name: Check that their earlier images are known
            assert:
              that: all(nodes, .metadata.annotations["example.com/current-image"] != nil)
              message: A node had no annotation example.com/current-image before the run, so there is no image to go back to.
          - name: Ask for the earlier image
            forEach: nodes
            annotate:
              name: ${{ item.metadata.name }}
              set:
                example.com/desired-image: ${{ item.metadata.annotations["example.com/current-image"] }}
              overwrite: true
          - name: Wait until they run it again
            timeout: ${{ params.patience }}
            wait:
              until: >-
                object.metadata.annotations["example.com/current-image"] == object.metadata.annotations["example.com/desired-image"]
                && condition(object, "Ready")
          - name: Remove the request where there was none
            forEach: filter(nodes, .metadata.annotations["example.com/desired-image"] == nil)
            annotate:
              name: ${{ item.metadata.name }}
              remove: [example.com/desired-image]

      - name: Wait until they run it
        timeout: ${{ params.patience }}
        wait:
          until: object.metadata.annotations["example.com/current-image"] == params.image && condition(object, "Ready")
outputs:
  updated: ${{ names(steps.outdated.objects) }}
