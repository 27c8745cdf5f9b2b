apiVersion: runbook/v1
kind: Runbook
metadata:
  name: monitoring-config
  description: Move the components of one monitoring stack, one at a time, through its ConfigMap.
params:
  namespace: {type: string, required: true, description: The stack's namespace.}
  configMap: {type: string, required: true, description: The ConfigMap that holds its config.yaml.}
  components:
    type: list
    required: true
    description: Each key of config.yaml, with the workloads that it steers.
    items: {type: map, fields: {key: string, workloads: {type: list, items: string}}}
  nodeSelector: {type: labels, required: true, description: Labels that the nodes must have.}
  tolerations: {type: list, items: toleration, description: Tolerations for those nodes' taints.}
vars:
  known: ${{ flatten(map(params.components, .workloads)) }}
steps:
  - name: Find the Deployments
    id: deployments
    confirm: &known
      resource: deployments
      namespace: ${{ params.namespace }}
      names: ${{ vars.known }}
      optional: true
  - name: Find the StatefulSets
    id: statefulSets
    confirm:
      <<: *known
      resource: statefulsets

  # The operator refuses a ConfigMap without this key.
  - name: Create the ConfigMap, if it is absent
    when: len(steps.deployments.objects) + len(steps.statefulSets.objects) > 0
    apply:
      ifAbsent: true
      namespace: ${{ params.namespace }}
      objects:
        - apiVersion: v1
          kind: ConfigMap
          metadata: {name: "${{ params.configMap }}"}
          data: {config.yaml: ""}

  - name: Move one component at a time
    forEach: params.components
    as: component
    vars:
      workloads: ${{ filter(concat(steps.deployments.objects, steps.statefulSets.objects), .metadata.name in component.workloads) }}
    steps:
      - name: Move ${{ component.key }}, if it is installed
        when: len(vars.workloads) > 0
        steps:
          - name: Place ${{ component.key }}
            place:
              resource: configmaps
              namespace: ${{ params.namespace }}
              name: ${{ params.configMap }}
              document: data["config.yaml"]
              path: ${{ component.key }}
              steers:
                - from: ${{ vars.workloads }}
              operator: {nodeSelector: replace}
              nodeSelector: ${{ params.nodeSelector }}
              tolerations: ${{ params.tolerations }}
              overwrite: true
          - name: Wait for ${{ component.key }}
            rollout:
              from: ${{ vars.workloads }}
              evictStale: true
          - name: Verify the nodes of ${{ component.key }}
            verify:
              from: ${{ vars.workloads }}
              onNodes: ${{ params.nodeSelector }}
outputs:
  moved: >-
    ${{ map(names(concat(steps.deployments.objects, steps.statefulSets.objects)), params.namespace + "/" + #) }}
  absent: >-
    ${{ map(filter(vars.known, # not in names(concat(steps.deployments.objects, steps.statefulSets.objects))), params.namespace + "/" + #) }}
