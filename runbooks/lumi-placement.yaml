apiVersion: runbook/v1
kind: Runbook
metadata:
  name: lumi-placement
  description: Place the node types of Imply Lumi Enterprise, through its Helm release.
params:
  release: {type: string, description: The Helm release. Leave it and namespace out to prepare nodes before the install.}
  namespace: {type: string, description: The release's namespace.}
  chart: {type: string, description: "The installed chart: a path, or a repository or OCI reference."}
  nodeTypes:
    type: map
    required: true
    description: The placement of any of data, virtual, coordinator, broker and ingest.
    fields:
      data: &nodeType
        type: map
        fields:
          nodes: {type: list, items: string, description: Nodes to give the label and the taint.}
          label: {type: labels, description: "Becomes the nodeSelector. With nodes or taint, by default example.com/lumi-role=TYPE."}
          taint: {type: taint, description: "Added to the type's nodes, and tolerated by its key."}
          nodeSelector: {type: labels, description: More labels that its nodes must have.}
          affinity: {type: map, description: "Affinity to add, as in a pod spec."}
          tolerations: {type: list, items: toleration, description: More tolerations.}
          topologySpreadConstraints: {type: list, description: Spread constraints for the type's pods as a group.}
      virtual: *nodeType
      coordinator: *nodeType
      broker: *nodeType
      ingest: *nodeType
  acceptTelemetryLoss: {type: bool, default: false, description: Permit taints that keep the telemetry agent off a node.}
vars:
  agentTolerations: ["imply.io/agent:NoExecute", "imply.io/ingest:NoExecute", "imply.io/is_arm:NoExecute"]
  # For each type: the label of its own nodes, if it has any.
  labels: >-
    ${{ mapValues(params.nodeTypes,
      .label ?? (.nodes != nil || .taint != nil ? {"example.com/lumi-role": #key} : {})) }}
  # For each type: the toleration of its own taint, if it has one.
  tolerations: >-
    ${{ mapValues(params.nodeTypes, .taint != nil ? [{key: taint(.taint).key, operator: "Exists"}] : []) }}
  # For each type: its Helm values.
  placement: >-
    ${{ mapValues(params.nodeTypes, compact({
      nodeSelector: merge(.nodeSelector, vars.labels[#key]),
      tolerations: concat(vars.tolerations[#key], .tolerations),
      affinity: .affinity,
      topologySpreadConstraints: .topologySpreadConstraints
    })) }}
  # For each type that has a taint: that taint.
  taints: ${{ compact(mapValues(params.nodeTypes, .taint)) }}
steps:
  - name: Check the release's parameters
    assert:
      that: (params.release == nil) == (params.namespace == nil) && (params.release != nil || params.chart == nil)
      message: Give both release and namespace or, before the install, none of release, namespace and chart.

  - name: Check that there is something to do
    assert:
      that: "len(vars.placement) > 0 && all(values(vars.placement), len(#) > 0)"
      message: Give at least one node type, and nodes, a label or some other placement for each.

  - name: Check that the telemetry agent tolerates the ${{ type }} taint
    when: not params.acceptTelemetryLoss
    forEach: keys(vars.taints)
    as: type
    vars:
      taint: ${{ vars.taints[type] }}
    assert:
      that: tolerates(vars.agentTolerations, vars.taint) || taint(vars.taint).effect == "PreferNoSchedule"
      message: >-
        ${{ vars.taint }} would cost these nodes their telemetry.
        Use one of ${{ join(vars.agentTolerations, ", ") }}, with any value, or set acceptTelemetryLoss.

  - name: Label the ${{ type }} nodes
    forEach: "filter(keys(params.nodeTypes), params.nodeTypes[#].nodes != nil)"
    as: type
    label:
      resource: nodes
      names: ${{ params.nodeTypes[type].nodes }}
      set: ${{ vars.labels[type] }}

  - name: Merge the placement into the release's values
    id: upgrade
    when: params.release != nil
    helm:
      release: ${{ params.release }}
      namespace: ${{ params.namespace }}
      chart: ${{ params.chart }}
      place: ${{ vars.placement }}

  # The chart is not public, so a type's workloads are those that its values govern.
  - name: Wait for the ${{ type.key }} pods
    forEach: steps.upgrade.placed
    as: type
    rollout:
      from: ${{ type.value }}
      evictStale: true

  - &verify
    name: Verify the pods
    forEach: steps.upgrade.placed
    as: type
    use: parts/verify-placement
    with:
      of: ${{ type.value }}
      nodeSelector: ${{ vars.placement[type.key].nodeSelector }}
      tolerations: ${{ vars.placement[type.key].tolerations }}

  - name: Keep other pods off
    when: len(vars.taints) > 0
    steps:
      - name: Taint the ${{ type }} nodes
        forEach: keys(vars.taints)
        as: type
        vars:
          nodes: ${{ params.nodeTypes[type].nodes }}
        taint:
          names: ${{ vars.nodes }}
          selector: "${{ vars.nodes == nil ? selector(vars.labels[type]) : nil }}"
          add: ${{ vars.taints[type] }}
          evict: true
      - *verify
outputs:
  # Keep these in your own values.yaml, or an upgrade from that file drops them.
  values: ${{ steps.upgrade.values ?? vars.placement }}
