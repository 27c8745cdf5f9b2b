apiVersion: runbook/v1
kind: Runbook
metadata:
  name: chosen-nodes
  description: Find nodes by name or by selector, once, so that changing their labels does not change the set.
params:
  nodes: {type: list, items: string, description: The nodes' names.}
  selector: {type: string, description: A label selector in place of nodes.}
steps:
  - name: Check that the nodes are chosen in one way
    assert:
      that: (params.nodes == nil) != (params.selector == nil)
      message: Give either nodes or selector.
  - name: Confirm the nodes
    id: chosen
    confirm:
      resource: nodes
      names: ${{ params.nodes }}
      selector: ${{ params.selector }}
outputs:
  names: ${{ names(steps.chosen.objects) }}
