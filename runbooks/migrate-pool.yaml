apiVersion: runbook/v1
kind: Runbook
metadata:
  name: migrate-pool
  description: Point the workloads that select one node pool at another, and drain the old nodes.
params:
  from: {type: string, required: true, description: "A label selector for the old pool, such as pool=old."}
  to: {type: string, required: true, description: "A label selector for the new pool, such as pool=new."}
  tolerations: {type: list, items: toleration, description: "Tolerations for the workloads that are pointed at the new pool, if that is tainted."}
  batch: {type: string, default: 1, description: "How many nodes to drain at a time: a count or a percentage."}
  workloadBatch: {type: string, default: 5, description: "How many workloads to roll out at a time: a count or a percentage."}
  patience: {type: duration, default: 30m, description: How long to wait for running Jobs that select the old pool.}
steps:
  - name: Find the old pool
    id: old
    confirm: {resource: nodes, selector: "${{ params.from }}"}

  - name: Find the new pool
    id: new
    confirm: {resource: nodes, selector: "${{ params.to }}", optional: true}

  - name: Check that the new pool has a node in service
    assert:
      that: 'any(steps.new.objects, condition(#, "Ready") and not .spec.unschedulable)'
      message: No node that matches ${{ params.to }} is Ready and schedulable. Check the selector, or add a node to that pool first.

  - name: Check that no node is in both pools
    vars:
      shared: "${{ filter(names(steps.old.objects), # in names(steps.new.objects)) }}"
    assert:
      that: len(vars.shared) == 0
      message: >-
        These nodes match both from and to: ${{ join(vars.shared, ", ") }}.
        Narrow one of the selectors, as in from=role=worker,generation!=2.

  - name: Find the DaemonSets that select the old pool
    id: daemonSets
    confirm: {resource: daemonsets, allNamespaces: true, all: true, optional: true, where: "selects(object, params.from)"}

  - name: Find the CronJobs that select the old pool
    id: cronJobs
    confirm: {resource: cronjobs, allNamespaces: true, all: true, optional: true, where: "selects(object, params.from)"}

  - name: Find the Deployments that select the old pool
    id: deployments
    confirm: {resource: deployments, allNamespaces: true, all: true, optional: true, where: "selects(object, params.from)"}

  - name: Find the StatefulSets that select the old pool
    id: statefulSets
    confirm: {resource: statefulsets, allNamespaces: true, all: true, optional: true, where: "selects(object, params.from)"}

  # A DaemonSet may be what mounts a pod's volumes or drives its GPU, so it is in both pools while pods move.
  - name: Extend the DaemonSets to the new pool
    forEach: steps.daemonSets.objects
    batch: ${{ params.workloadBatch }}
    as: workloads
    steps:
      - name: Extend ${{ join(names(workloads), ", ") }}
        use: parts/repoint-workloads
        with:
          workloads: ${{ workloads }}
          from: ${{ params.from }}
          to: ${{ params.to }}
          tolerations: ${{ params.tolerations }}
          both: true
      - name: Check that they are there
        assert:
          from: ${{ workloads }}
          optional: true
          each: >-
            len(nodesFor(object, steps.old.objects)) == 0 or any(nodesFor(object, steps.new.objects),
            all(.spec.taints, .effect == "PreferNoSchedule" or .key startsWith "node.kubernetes.io/" or tolerates(object, #)))
          message: It would run on no node of the new pool. Give tolerations for that pool's taints, or check its other node rules.

  # No pod shows that a CronJob has lost its nodes until its next run, so here that finding refuses.
  - name: Point the CronJobs at the new pool
    when: len(steps.cronJobs.objects) > 0
    deny: [stranded]
    repoint:
      from: ${{ steps.cronJobs.objects }}
      optional: true
      old: ${{ params.from }}
      new: ${{ params.to }}
      tolerations: ${{ params.tolerations }}

  - name: Move the Deployments and StatefulSets
    forEach: concat(steps.deployments.objects, steps.statefulSets.objects)
    batch: ${{ params.workloadBatch }}
    as: workloads
    deny: [stranded]
    use: parts/repoint-workloads
    with:
      workloads: ${{ workloads }}
      from: ${{ params.from }}
      to: ${{ params.to }}
      tolerations: ${{ params.tolerations }}

  - name: Check that no ${{ resource }} select the old pool
    forEach: [deployments, statefulsets]
    as: resource
    assert:
      resource: ${{ resource }}
      allNamespaces: true
      all: true
      optional: true
      where: selects(object, params.from)
      each: not selects(object, params.from)
      message: It selects the old pool. If Helm, an operator or Argo CD has put that back, change it there, and run this again.

  # A Job's template cannot be changed, so an evicted pod of it would have nowhere to go.
  - name: Let the Jobs that select the old pool finish
    timeout: ${{ params.patience }}
    wait:
      resource: jobs
      allNamespaces: true
      all: true
      optional: true
      where: not object.spec.suspend and selects(object, params.from)
      until: condition(object, "Complete") or condition(object, "Failed")

  # Cordoning comes after the workloads, so that an undo opens the nodes before it sends pods
  # back. It takes all at once, so that no pod is evicted twice.
  - name: Cordon the old pool
    cordon: {selector: "${{ params.from }}", optional: true}

  - name: Find the nodes to drain
    id: cordoned
    confirm: {resource: nodes, selector: "${{ params.from }}", optional: true}

  - name: Drain ${{ join(nodes, ", ") }}
    forEach: names(steps.cordoned.objects)
    batch: ${{ params.batch }}
    as: nodes
    drain:
      names: ${{ nodes }}
      optional: true
      keep: hasLabel(pod, "job-name") and selects(pod, params.from)

  - name: Let the pods of any later Jobs finish
    timeout: ${{ params.patience }}
    wait:
      resource: pods
      allNamespaces: true
      selector: job-name
      optional: true
      where: selects(object, params.from) and object.spec.nodeName in names(steps.cordoned.objects)
      until: not active(object)

  - name: Take the DaemonSets off the old pool
    forEach: steps.daemonSets.objects
    batch: ${{ params.workloadBatch }}
    as: workloads
    allow: [stranded]
    use: parts/repoint-workloads
    with:
      workloads: ${{ workloads }}
      from: ${{ params.from }}
      to: ${{ params.to }}
      tolerations: ${{ params.tolerations }}

  - name: Report what still depends on the old pool
    onFailure: warn
    steps:
      - name: Find the other nodes
        id: others
        confirm: {resource: nodes, all: true, where: "object.metadata.name not in names(steps.cordoned.objects)"}
      - name: Report ${{ resource }} that fit only old nodes
        forEach: [deployments, statefulsets, daemonsets, cronjobs]
        as: resource
        assert:
          resource: ${{ resource }}
          allNamespaces: true
          all: true
          optional: true
          where: len(nodesFor(object, steps.old.objects)) > 0 and len(nodesFor(object, steps.new.objects)) == 0
          each: len(nodesFor(object, steps.others.objects)) > 0
          message: Only nodes of the old pool meet its node rules. Change those before you remove the pool.

  - name: Report nodes that have joined the old pool
    onFailure: warn
    assert:
      resource: nodes
      selector: ${{ params.from }}
      optional: true
      each: object.spec.unschedulable
      message: It is not cordoned, and may have pods. Keep the old pool from growing, and run this again.
outputs:
  workloads: >-
    ${{ map(concat(steps.daemonSets.objects, steps.cronJobs.objects, steps.deployments.objects, steps.statefulSets.objects),
    lower(.kind) + " " + .metadata.namespace + "/" + .metadata.name) }}
  drained: ${{ names(steps.cordoned.objects) }}
