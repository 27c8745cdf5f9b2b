# A change that a server-side dry run accepts and a plan refuses. Do not copy it:
# the tolerations that it sets hide ODF's default one, so no controller can run on
# an infra node that has the storage taint. ceph-csi-infra is the safe way.
#
#   runbook plan examples/ceph-vendor-patch.yaml --snapshot examples/snapshots/odf.json
apiVersion: runbook/v1
kind: Runbook
metadata:
  name: ceph-vendor-patch
  description: Move the RBD controllers to the infra nodes, following the vendor's document to the letter.

params:
  nodes:
    type: list
    items: string
    default: [infra-1, infra-2, infra-3]
    description: Nodes to give the infra role.

steps:
  - name: Label the nodes
    label:
      resource: nodes
      names: ${{ params.nodes }}
      set: {node-role.kubernetes.io/infra: ""}

  - name: Patch the Driver
    place:
      resource: drivers.csi.ceph.io
      namespace: openshift-storage
      name: openshift-storage.rbd.csi.ceph.com
      workloads: workload.kind == "Deployment"
      path: spec.controllerPlugin
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: node-role.kubernetes.io/infra, operator: Exists}]
      tolerations: [{key: node-role.kubernetes.io/infra, operator: Exists, effect: NoSchedule}]

  - name: Wait for the controllers
    rollout:
      resource: deployments
      namespace: openshift-storage
      name: openshift-storage.rbd.csi.ceph.com-ctrlplugin
