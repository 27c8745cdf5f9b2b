apiVersion: runbook/v1
kind: Runbook
metadata:
  name: gitops-infra
  description: Run OpenShift GitOps on infra nodes.
params:
  nodes: {type: list, items: string, description: Nodes to label as infra; by default those already labelled.}
  taint: {type: bool, default: false, description: "Add infra=reserved:NoSchedule and infra=reserved:NoExecute to the infra nodes."}
  tolerations: {type: list, items: toleration, description: "More tolerations, for other taints that the infra nodes carry."}
  namespace: {type: string, default: openshift-gitops, description: The namespace of the default Argo CD instance.}
vars:
  role: node-role.kubernetes.io/infra
  infra: {node-role.kubernetes.io/infra: ""}
  taints: ["infra=reserved:NoSchedule", "infra=reserved:NoExecute"]
  tolerations: "${{ concat(map(vars.taints, toleration(#)), params.tolerations) }}"
  # The operator gives no placement to the Agent and the Principal.
  agents: -agent-(agent|principal)$
  # Nor does it hand a new one on to the notifications controller.
  heedless: (-agent-(agent|principal)|-notifications-controller)$
steps:
  - name: Confirm the GitopsService
    id: service
    confirm:
      resource: gitopsservices.pipelines.openshift.io
      name: cluster
      fields: [spec.runOnInfra, spec.nodeSelector, spec.tolerations]

  - name: Label the infra nodes
    use: parts/infra-nodes
    with:
      nodes: ${{ params.nodes }}

  - name: Check the label's value
    assert:
      resource: nodes
      selector: ${{ vars.role }}
      where: params.nodes == nil || object.metadata.name in params.nodes
      each: object.metadata.labels[vars.role] == ""
      message: >-
        GitOps selects only nodes where ${{ vars.role }} is empty.
        Empty it on this node, or name the others in nodes.

  # Tolerations come before the taints, which would otherwise delete every pod.
  # The nodeSelector moves the pods in every release; runOnInfra does not.
  - name: Set the selector and the tolerations
    place:
      from: ${{ steps.service.objects }}
      namespace: ${{ params.namespace }}
      workloads: not (workload.metadata.name matches vars.heedless)
      path: spec
      nodeSelector: ${{ vars.infra }}
      tolerations: ${{ vars.tolerations }}

  - name: Read the whole placement
    id: placed
    confirm:
      from: ${{ steps.service.objects }}

  - name: Place the notifications controller
    use: parts/argocd-notifications
    with:
      namespace: ${{ params.namespace }}
      name: openshift-gitops
      nodeSelector: ${{ steps.placed.objects[0].spec.nodeSelector }}
      tolerations: ${{ steps.placed.objects[0].spec.tolerations }}

  - name: Wait for the rollout
    rollout:
      from: ${{ steps.service.objects }}
      namespace: ${{ params.namespace }}
      workloads: not (workload.metadata.name matches vars.agents)
      evictStale: true

  - name: Verify the pods
    verify: &placed
      from: ${{ steps.service.objects }}
      namespace: ${{ params.namespace }}
      workloads: not (workload.metadata.name matches vars.agents)
      onNodes: ${{ selector(vars.infra) }}
      each: "all(vars.tolerations, tolerates(pod, #))"

  # runOnInfra can tie these to the infra nodes too, without the tolerations.
  - name: Report the namespace's workloads that did not move
    onFailure: warn
    verify:
      resource: namespaces
      name: ${{ params.namespace }}
      onNodes: ${{ selector(vars.infra) }}

  # After release 1.21, runOnInfra overwrites this annotation and never brings it back.
  - name: Remember the namespace's node selector
    confirm:
      resource: namespaces
      name: ${{ params.namespace }}
      restore: ['metadata.annotations["openshift.io/node-selector"]']

  # The workloads have the selector already.
  - name: Set runOnInfra
    patch:
      from: ${{ steps.service.objects }}
      merge: {spec: {runOnInfra: true}}
      inert: true

  - name: Keep other pods off
    when: params.taint
    steps:
      - name: Taint the infra nodes
        taint:
          selector: ${{ selector(vars.infra) }}
          add: ${{ vars.taints }}
          evict: true
      - name: Verify the pods again
        verify: *placed
