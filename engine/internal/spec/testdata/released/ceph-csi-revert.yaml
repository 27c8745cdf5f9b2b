apiVersion: runbook/v1
kind: Runbook
metadata:
  name: ceph-csi-revert
  description: Take the infra placement off the Ceph CSI drivers, whoever added it.

params:
  namespace:
    type: string
    default: openshift-storage
    description: The namespace of the Drivers.
  drivers:
    type: list
    items: string
    description: The drivers to revert, as rbd, cephfs, nfs or full names. By default, all.

vars:
  toleration: {key: node-role.kubernetes.io/infra, operator: Exists, effect: NoSchedule}
  # Both of ceph-csi-infra's modes; whichever is there goes.
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions: [{key: node-role.kubernetes.io/infra, operator: Exists}]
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

  # A field that ends equal to its default here is deleted, so that the Driver
  # follows ODF's defaults again.
  - name: Read the drivers' defaults
    id: config
    confirm:
      resource: operatorconfigs.csi.ceph.io
      namespace: ${{ params.namespace }}
      name: ceph-csi-operator-config
      optional: true

  - name: Revert one driver at a time
    forEach: names(steps.drivers.objects)
    as: driver
    steps:
      # Without the toleration, the node plugin leaves nodes that still have the
      # infra taint. The plan names them, and refuses if pods there use the
      # driver's volumes: take the taint off first, with release-nodes.
      - name: Release the node plugin
        place:
          resource: drivers.csi.ceph.io
          namespace: ${{ params.namespace }}
          name: ${{ driver }}
          workloads: workload.kind == "DaemonSet"
          path: spec.nodePlugin
          remove: true
          affinity:
            nodeAffinity: ${{ vars.nodeAffinity }}
          tolerations:
            - ${{ vars.toleration }}
          inherit:
            from: ${{ steps.config.objects[0].spec.driverSpecDefaults.nodePlugin }}
            fields: [affinity, tolerations]
            onCreate: [topology]

      - name: Wait for the node plugin
        rollout:
          resource: drivers.csi.ceph.io
          namespace: ${{ params.namespace }}
          name: ${{ driver }}
          workloads: workload.kind == "DaemonSet"

      - name: Release the controllers
        place:
          resource: drivers.csi.ceph.io
          namespace: ${{ params.namespace }}
          name: ${{ driver }}
          workloads: workload.kind == "Deployment"
          path: spec.controllerPlugin
          remove: true
          affinity:
            nodeAffinity: ${{ vars.nodeAffinity }}
          tolerations:
            - ${{ vars.toleration }}
          inherit:
            from: ${{ steps.config.objects[0].spec.driverSpecDefaults.controllerPlugin }}
            fields: [affinity, tolerations]
            onCreate: [hostNetwork, deploymentStrategy]

      - name: Wait for the controllers
        rollout:
          resource: drivers.csi.ceph.io
          namespace: ${{ params.namespace }}
          name: ${{ driver }}
          workloads: workload.kind == "Deployment"
          evictStale: true

  - name: Verify that every controller is Ready
    verify:
      from: ${{ steps.drivers.objects }}
      workloads: workload.kind == "Deployment"
      each: condition(pod, "Ready")

outputs:
  drivers: ${{ names(steps.drivers.objects) }}
