apiVersion: runbook/v1
kind: Runbook
metadata:
  name: infra-placement
  description: Label the infra nodes, and give the node selector and the tolerations that lead to them.
params:
  nodes: {type: list, items: string, description: Nodes to give the infra role; by default those that have it.}
  nodeSelector: {type: labels, description: Labels to select in place of the infra role.}
  tolerations: {type: list, items: toleration, description: More tolerations.}
vars:
  role: node-role.kubernetes.io/infra
steps:
  - name: Check that the nodes are chosen in one way
    when: len(params.nodes) > 0
    assert:
      that: len(params.nodeSelector) == 0
      message: Give nodes or nodeSelector, but not both.

  - name: Prepare the infra nodes
    when: len(params.nodeSelector) == 0
    steps:
      - name: Label the infra nodes
        id: infra
        use: parts/infra-nodes
        with:
          nodes: ${{ params.nodes }}

      # These operators take no affinity, and a selector matches only one value.
      - name: Choose among them
        id: chosen
        confirm:
          from: ${{ steps.infra.nodes }}
          where: len(params.nodes) == 0 or object.metadata.name in params.nodes
      - name: Check that the label has one value
        assert:
          that: len(uniq(map(steps.chosen.objects, .metadata.labels[vars.role]))) == 1
          message: >-
            The nodes ${{ join(names(steps.chosen.objects), ", ") }} have different values for ${{ vars.role }}.
            Give them all the same, or name those that agree in nodes.

      - name: Check that new machines would get the label
        onFailure: warn
        steps:
          - name: Find the nodes' Machines
            id: machines
            confirm:
              resource: machines.machine.openshift.io
              namespace: openshift-machine-api
              all: true
              optional: true
              where: >-
                object.status?.nodeRef?.name in names(steps.chosen.objects) or
                any(steps.chosen.objects,
                  .metadata.annotations["machine.openshift.io/machine"] == "openshift-machine-api/" + object.metadata.name)
          - name: Check their MachineSets
            when: len(steps.machines.objects) > 0
            assert:
              resource: machinesets.machine.openshift.io
              namespace: openshift-machine-api
              all: true
              optional: true
              where: >-
                any(steps.machines.objects, any(.metadata.ownerReferences, .kind == "MachineSet" and .name == object.metadata.name))
              each: object.spec.template.spec.metadata.labels[vars.role] != nil
              message: >-
                This MachineSet lacks the label ${{ vars.role }}, so a node that it replaces comes back without it.
                Add the label to its spec.template.spec.metadata.labels.
outputs:
  nodeSelector: >-
    ${{ len(params.nodeSelector) > 0 ? params.nodeSelector :
      fromPairs([[vars.role, steps.chosen.objects[0].metadata.labels[vars.role] ]]) }}
  tolerations: '${{ uniq(concat([{key: vars.role, operator: "Exists"}], params.tolerations)) }}'
