apiVersion: runbook/v1
kind: Runbook
metadata:
  name: ceph-csi-infra
  description: Move the Ceph CSI controllers to the infra nodes (ODF 4.19 and later).

params:
  namespace:
    type: string
    default: openshift-storage
    description: The namespace of the Drivers.
  drivers:
    type: list
    items: string
    description: The drivers to move, as rbd, cephfs, nfs or full names. By default, all.
  nodes:
    type: list
    items: string
    description: Nodes to give the infra role. By default, only those that have it are used.
  taint:
    type: bool
    default: false
    description: Keep other pods off the infra nodes, with node-role.kubernetes.io/infra=:NoSchedule.
  mode:
    type: string
    enum: [required, preferred]
    default: required
    description: With preferred, a controller may run elsewhere, which is reported and is no failure.
  nodePlugin:
    type: string
    enum: [auto, tolerate, unchanged, infra-only]
    default: auto
    description: >-
      With auto, the node plugin gets the tolerations if taint is set, and with tolerate always.
      With infra-only, it runs on the infra nodes alone, and volumes can be mounted nowhere else.
  tolerations:
    type: list
    items: toleration
    description: More tolerations, for other taints that the infra nodes carry.

vars:
  infra: node-role.kubernetes.io/infra
  tolerations: ${{ concat([toleration(vars.infra + ":NoSchedule")], params.tolerations) }}
  tolerate: ${{ params.nodePlugin == "tolerate" or params.nodePlugin == "auto" and params.taint }}
  nodeAffinity:
    required:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions: [{key: node-role.kubernetes.io/infra, operator: Exists}]
    preferred:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 100
          preference:
            matchExpressions: [{key: node-role.kubernetes.io/infra, operator: Exists}]

steps:
  # A Driver's name is [PREFIX.]TYPE.csi.ceph.com.
  - name: Check the names of the drivers
    forEach: params.drivers
    assert:
      resource: drivers.csi.ceph.io
      namespace: ${{ params.namespace }}
      all: true
      that: any(names(objects), item in [#, split(#, ".")[-4]])
      message: There is no driver ${{ item }}. Choose from ${{ join(names(objects), ", ") }}.

  - name: Confirm the Drivers
    id: drivers
    confirm:
      resource: drivers.csi.ceph.io
      namespace: ${{ params.namespace }}
      all: true
      where: >-
        params.drivers == nil or
        any(params.drivers, # in [object.metadata.name, split(object.metadata.name, ".")[-4]])
      count: ">=1"
      fields: [spec.controllerPlugin.affinity.nodeAffinity]

  # A field that is set on a Driver hides its default, so each edit starts from these.
  - name: Read the drivers' defaults
    use: parts/ceph-defaults
    with:
      namespace: ${{ params.namespace }}

  # No object states the operator's version, but the one that began to obey
  # nodePlugin.affinity also made Recreate the controllers' default strategy.
  - name: Check that the operator can confine the node plugin
    when: params.nodePlugin == "infra-only"
    forEach: steps.drivers.objects
    as: driver
    assert:
      resource: deployments
      namespace: ${{ params.namespace }}
      name: ${{ driver.metadata.name }}-ctrlplugin
      each: >-
        object.spec.strategy.type == "Recreate" or
        effective(driver).spec.controllerPlugin.deploymentStrategy != nil
      message: Before ODF 4.21 the operator ignores nodePlugin.affinity. Upgrade, or leave nodePlugin at auto.

  - name: Prepare the infra nodes
    id: infra
    use: parts/infra-nodes
    with:
      nodes: ${{ params.nodes }}

  - name: Move one driver at a time
    forEach: names(steps.drivers.objects)
    as: driver
    target:
      resource: drivers.csi.ceph.io
      namespace: ${{ params.namespace }}
      name: ${{ driver }}
    steps:
      # A Driver has no status: this step ends when the operator has written the
      # placement into the Deployment.
      - name: Place the controllers
        place:
          workloads: workload.kind == "Deployment"
          path: spec.controllerPlugin
          affinity:
            nodeAffinity: ${{ vars.nodeAffinity[params.mode] }}
          tolerations: ${{ vars.tolerations }}

      # Before ODF 4.21 the update is rolling, and never ends if an old pod sits
      # on every infra node. Evicting them one at a time frees it.
      - name: Wait for the controllers
        rollout:
          workloads: workload.kind == "Deployment"
          evictStale: true

      - name: Verify the controllers' nodes
        when: params.mode == "required"
        verify:
          workloads: workload.kind == "Deployment"
          onNodes: ${{ vars.infra }}

      - name: Report controllers on other nodes
        when: params.mode == "preferred"
        onFailure: warn
        verify:
          workloads: workload.kind == "Deployment"
          onNodes: ${{ vars.infra }}

      - name: Let the node plugin tolerate the taint
        when: vars.tolerate
        place:
          workloads: workload.kind == "DaemonSet"
          path: spec.nodePlugin
          tolerations: ${{ vars.tolerations }}

      # The plan refuses this while pods on other nodes use the driver's volumes.
      - name: Confine the node plugin to the infra nodes
        when: params.nodePlugin == "infra-only"
        place:
          workloads: workload.kind == "DaemonSet"
          path: spec.nodePlugin
          affinity:
            nodeAffinity: ${{ vars.nodeAffinity.required }}
          tolerations: ${{ vars.tolerations }}

      - name: Wait for the node plugin
        when: params.nodePlugin == "infra-only" or vars.tolerate
        rollout:
          workloads: workload.kind == "DaemonSet"

      - name: Verify the node plugin's nodes
        when: params.nodePlugin == "infra-only"
        verify:
          workloads: workload.kind == "DaemonSet"
          onNodes: ${{ vars.infra }}

  # Last, when all that must stay tolerates it. A node that has this taint with
  # another value keeps that one, which the toleration covers too.
  - name: Taint the infra nodes
    when: params.taint
    taint:
      selector: ${{ vars.infra }}
      where: not hasTaint(object, vars.infra + ":NoSchedule")
      add: ["node-role.kubernetes.io/infra=:NoSchedule"]

  - name: Verify that every controller is Ready where it belongs
    verify:
      from: ${{ steps.drivers.objects }}
      workloads: workload.kind == "Deployment"
      each: condition(pod, "Ready") and (hasLabel(node, vars.infra) or params.mode == "preferred")

outputs:
  drivers: ${{ names(steps.drivers.objects) }}
  nodes: ${{ names(steps.infra.nodes) }}
