apiVersion: runbook/v1
kind: Runbook
metadata:
  name: ceph-defaults
  description: Declare what the Ceph CSI operator gives a Driver from its OperatorConfig.
params:
  namespace: {type: string, required: true, description: The namespace of the Drivers.}
steps:
  # ODF keeps the toleration of its own storage taint here. A field that is set
  # on a Driver hides its default, and so does the plugin's section for a few more.
  - name: Read the drivers' defaults
    id: config
    confirm:
      resource: operatorconfigs.csi.ceph.io
      namespace: ${{ params.namespace }}
      name: ceph-csi-operator-config
      optional: true
    inheritance:
      - kind: Driver.csi.ceph.io
        path: spec.controllerPlugin
        from: ${{ steps.config.objects[0].spec.driverSpecDefaults.controllerPlugin }}
        fields: [affinity, tolerations]
        onCreate: [hostNetwork, deploymentStrategy]
      - kind: Driver.csi.ceph.io
        path: spec.nodePlugin
        from: ${{ steps.config.objects[0].spec.driverSpecDefaults.nodePlugin }}
        fields: [affinity, tolerations]
        onCreate: [topology]
