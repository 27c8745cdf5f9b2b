apiVersion: runbook/v1
kind: Runbook
metadata:
  name: dedicate-nodes
  description: Label and taint nodes, moving other pods off within their disruption budgets.
params:
  nodes: {type: list, items: string, description: The nodes to dedicate.}
  selector: {type: string, description: A label selector in place of nodes.}
  labels: {type: labels, description: The labels to set.}
  taints: {type: list, items: taint, description: "The taints to add, each as key=value:Effect."}
  batch: {type: string, description: "How many nodes to taint at a time: a count or a percentage. By default, all."}
  overwrite: {type: bool, default: false, description: Replace another value under the same key.}
steps:
  - name: Check that there is something to do
    assert:
      that: len(params.labels) + len(params.taints) > 0
      message: Give labels, taints or both.

  - name: Find the nodes
    id: nodes
    use: parts/chosen-nodes
    with:
      nodes: ${{ params.nodes }}
      selector: ${{ params.selector }}

  # Labels go first, so that pods which wait for them can start.
  - name: Label the nodes
    when: len(params.labels) > 0
    label:
      resource: nodes
      names: ${{ steps.nodes.names }}
      set: ${{ params.labels }}
      overwrite: ${{ params.overwrite }}

  # On its own, NoExecute deletes pods at once and ignores their budgets.
  - name: Taint the nodes
    when: len(params.taints) > 0
    taint:
      names: ${{ steps.nodes.names }}
      add: ${{ params.taints }}
      overwrite: ${{ params.overwrite }}
      evict: true
      batch: ${{ params.batch }}
outputs:
  nodes: ${{ steps.nodes.names }}
