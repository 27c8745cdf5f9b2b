apiVersion: runbook/v1
kind: Runbook
metadata:
  name: argocd-placement
  description: Run an Argo CD instance on chosen nodes.
params:
  namespace: {type: string, required: true, description: The namespace of the ArgoCD object.}
  name: {type: string, required: true, description: The name of the ArgoCD object.}
  nodeSelector: {type: labels, description: Labels that the instance's nodes must have.}
  tolerations: {type: list, items: toleration, description: Tolerations for taints that those nodes already carry.}
  nodes: {type: list, items: string, description: Nodes to give the selector's labels.}
  taints: {type: list, items: taint, description: "Taints to add to the selected nodes, and to tolerate."}
  replace: {type: bool, default: false, description: "Overwrite the instance's selector and tolerations, instead of adding to them."}
vars:
  tolerations: "${{ concat(params.tolerations, map(params.taints, toleration(#))) }}"
  # The operator gives no nodePlacement to the Agent and the Principal.
  agents: -agent-(agent|principal)$
  # Nor does it hand a new one on to the notifications controller.
  heedless: (-agent-(agent|principal)|-notifications-controller)$
steps:
  - name: Check the parameters
    assert:
      that: len(params.nodeSelector) > 0 || len(params.tolerations) > 0 && len(params.nodes) + len(params.taints) == 0
      message: Give nodeSelector. Only tolerations can go without it.

  - name: Confirm the instance
    id: instance
    confirm:
      resource: argocds.argoproj.io
      namespace: ${{ params.namespace }}
      name: ${{ params.name }}
      fields: [spec.nodePlacement.nodeSelector, spec.nodePlacement.tolerations]

  - name: Check that no GitopsService governs it
    assert:
      from: ${{ steps.instance.objects }}
      each: none(object.metadata.ownerReferences, .kind == "GitopsService")
      message: Its GitopsService would overwrite the placement. Run gitops-infra instead.

  - name: Label the nodes
    when: params.nodes != nil
    label:
      resource: nodes
      names: ${{ params.nodes }}
      set: ${{ params.nodeSelector }}

  - name: Set the instance's nodePlacement
    place:
      from: ${{ steps.instance.objects }}
      workloads: not (workload.metadata.name matches vars.heedless)
      path: spec.nodePlacement
      nodeSelector: ${{ params.nodeSelector }}
      tolerations: ${{ vars.tolerations }}
      replace: ${{ params.replace }}

  - name: Read the whole nodePlacement
    id: placed
    confirm:
      from: ${{ steps.instance.objects }}

  - name: Place the notifications controller
    use: parts/argocd-notifications
    with:
      namespace: ${{ params.namespace }}
      name: ${{ params.name }}
      nodeSelector: ${{ steps.placed.objects[0].spec.nodePlacement.nodeSelector }}
      tolerations: ${{ steps.placed.objects[0].spec.nodePlacement.tolerations }}

  # The instance's status.phase is content with the old pods, so ask the workloads.
  - name: Wait for the rollout
    rollout:
      from: ${{ steps.instance.objects }}
      workloads: not (workload.metadata.name matches vars.agents)
      evictStale: true

  - name: Verify the pods
    use: parts/verify-placement
    with: &placed
      of: ${{ steps.instance.objects }}
      except: ${{ vars.agents }}
      nodeSelector: ${{ params.nodeSelector }}
      tolerations: ${{ vars.tolerations }}

  - name: Keep other pods off
    when: len(params.taints) > 0
    steps:
      - name: Taint the nodes
        taint:
          selector: ${{ selector(params.nodeSelector) }}
          add: ${{ params.taints }}
          evict: true
      - name: Verify the pods again
        use: parts/verify-placement
        with: *placed

  - name: Report an Agent or Principal that did not move
    onFailure: warn
    verify:
      from: ${{ steps.instance.objects }}
      workloads: workload.metadata.name matches vars.agents
      optional: true
      onNodes: "${{ len(params.nodeSelector) > 0 ? selector(params.nodeSelector) : nil }}"
      each: "all(vars.tolerations, tolerates(pod, #))"
