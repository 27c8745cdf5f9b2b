apiVersion: runbook/v1
kind: Runbook
metadata:
  name: workload-placement
  description: Place a Deployment, StatefulSet or DaemonSet, and verify its pods.
params:
  resource: {type: string, default: deployments, description: "deployments, statefulsets or daemonsets, as kubectl takes them."}
  namespace: {type: string, description: The workload's namespace; by default the context's.}
  name: {type: string, required: true, description: The workload's name.}
  nodeSelector: {type: labels, description: Labels that its nodes must have.}
  affinity: {type: map, description: "Affinity to add, as in a pod spec."}
  tolerations: {type: list, items: toleration, description: Tolerations to add.}
  replace: {type: bool, default: false, description: "Overwrite each field that is given, instead of adding to it."}
  evictStale: {type: bool, default: false, description: "Evict old pods that keep their replacements out, or whose strategy is OnDelete."}
steps:
  - name: Check that there is something to do
    assert:
      that: len(params.nodeSelector) + len(params.affinity) + len(params.tolerations) > 0
      message: Give nodeSelector, affinity or tolerations.

  - name: Confirm the workload
    id: workload
    confirm:
      resource: ${{ params.resource }}
      namespace: ${{ params.namespace }}
      name: ${{ params.name }}

  - name: Check its kind
    assert:
      that: steps.workload.objects[0].kind in ["Deployment", "StatefulSet", "DaemonSet"]
      message: Set resource to deployments, statefulsets or daemonsets.

  - name: Add the placement
    place:
      from: ${{ steps.workload.objects }}
      nodeSelector: ${{ params.nodeSelector }}
      affinity: ${{ params.affinity }}
      tolerations: ${{ params.tolerations }}
      replace: ${{ params.replace }}

  - name: Wait for the rollout
    rollout:
      from: ${{ steps.workload.objects }}
      evictStale: ${{ params.evictStale }}

  - name: Verify the pods
    use: parts/verify-placement
    with:
      of: ${{ steps.workload.objects }}
      nodeSelector: ${{ params.nodeSelector }}
      tolerations: ${{ params.tolerations }}
