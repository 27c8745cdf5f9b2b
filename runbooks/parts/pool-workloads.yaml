apiVersion: runbook/v1
kind: Runbook
metadata:
  name: pool-workloads
  description: Find the DaemonSets, Deployments and StatefulSets that select a pool of nodes.
params:
  pool: {type: string, required: true, description: A label selector for the pool.}
steps:
  - name: Find the DaemonSets
    id: daemonSets
    confirm: {resource: daemonsets, allNamespaces: true, all: true, optional: true, where: "selects(object, params.pool)"}
  - name: Find the Deployments
    id: deployments
    confirm: {resource: deployments, allNamespaces: true, all: true, optional: true, where: "selects(object, params.pool)"}
  - name: Find the StatefulSets
    id: statefulSets
    confirm: {resource: statefulsets, allNamespaces: true, all: true, optional: true, where: "selects(object, params.pool)"}
outputs:
  workloads: ${{ concat(steps.daemonSets.objects, steps.deployments.objects, steps.statefulSets.objects) }}
