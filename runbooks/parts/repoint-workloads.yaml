apiVersion: runbook/v1
kind: Runbook
metadata:
  name: repoint-workloads
  description: Point workloads at another pool of nodes, and wait for their rollouts.
params:
  workloads: {type: list, required: true, description: "DaemonSets, Deployments and StatefulSets, as they were read."}
  from: {type: string, required: true, description: A label selector for the old pool.}
  to: {type: string, required: true, description: A label selector for the new pool.}
  both: {type: bool, default: false, description: Go on selecting the old pool too.}
  tolerations: {type: list, items: toleration, description: Tolerations to add.}
vars:
  # The pods of an OnDelete workload move when their nodes are drained.
  rolling: ${{ filter(params.workloads, .spec?.updateStrategy?.type != "OnDelete") }}
  # A drain can cost these nothing, so their rollouts need not end. Any other must: a pod of
  # its old template would come back with nowhere to go.
  ailing: >-
    ${{ filter(vars.rolling, .kind == "DaemonSet" ? .status?.numberUnavailable > 0 : .spec?.replicas > 0 and (.status?.readyReplicas ?? 0) == 0) }}
steps:
  - name: Point ${{ join(names(params.workloads), ", ") }} at the new pool
    repoint:
      from: ${{ params.workloads }}
      optional: true
      old: ${{ params.from }}
      new: ${{ params.to }}
      both: ${{ params.both }}
      tolerations: ${{ params.tolerations }}

  - name: Wait for the rollouts
    when: len(vars.rolling) > len(vars.ailing)
    rollout:
      from: "${{ filter(vars.rolling, # not in vars.ailing) }}"
      optional: true

  - name: Wait for the rollouts of those that were broken before
    when: len(vars.ailing) > 0
    onFailure: warn
    rollout:
      from: ${{ vars.ailing }}
      optional: true
