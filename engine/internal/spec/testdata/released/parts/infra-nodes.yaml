apiVersion: runbook/v1
kind: Runbook
metadata:
  name: infra-nodes
  description: Give nodes the infra role, and find all that have it.
params:
  nodes:
    type: list
    items: string
    description: Nodes to give the infra role. By default, only those that have it are used.
vars:
  role: node-role.kubernetes.io/infra
steps:
  # A node that has the key keeps its value: others may select on it.
  - name: Label the nodes
    when: len(params.nodes) > 0
    label:
      resource: nodes
      names: ${{ params.nodes }}
      where: not hasLabel(object, vars.role)
      set: {node-role.kubernetes.io/infra: ""}
  - name: Find the infra nodes
    id: infra
    confirm:
      resource: nodes
      selector: ${{ vars.role }}
      optional: true
  - name: Check that there are infra nodes
    assert:
      that: len(steps.infra.objects) > 0
      message: No node has the label ${{ vars.role }}. Name the nodes to use, with --set nodes=A,B,C.
outputs:
  nodes: ${{ steps.infra.objects }}
