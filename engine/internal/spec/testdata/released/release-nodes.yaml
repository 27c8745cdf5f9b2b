apiVersion: runbook/v1
kind: Runbook
metadata:
  name: release-nodes
  description: Take taints and labels off nodes, unless pods still need a label.
params:
  nodes: {type: list, items: string, description: The nodes to release.}
  selector: {type: string, description: A label selector in place of nodes.}
  labels: {type: labels, description: The labels to remove. A key without a value goes whatever its value.}
  taints: {type: list, items: string, description: "The taints to remove, each as key, key:Effect or key=value:Effect."}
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

  - name: Remove the taints
    when: len(params.taints) > 0
    taint:
      names: ${{ steps.nodes.names }}
      remove: ${{ params.taints }}

  # A pod keeps running when its node loses a label. The harm comes later, when
  # its replacement has nowhere to go, so here that finding refuses the run.
  - name: Remove the labels
    when: len(params.labels) > 0
    deny: [stranded]
    label:
      resource: nodes
      names: ${{ steps.nodes.names }}
      remove: "${{ map(toPairs(params.labels), #[1] == '' ? #[0] : join(#, '=')) }}"
outputs:
  nodes: ${{ steps.nodes.names }}
