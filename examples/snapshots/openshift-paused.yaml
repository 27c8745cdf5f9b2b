# To lay over openshift.yaml: somebody has paused the workers' pool.
apiVersion: v1
kind: List
items:
  - apiVersion: machineconfiguration.openshift.io/v1
    kind: MachineConfigPool
    metadata: {name: worker}
    spec: {paused: true, configuration: {name: rendered-worker}}
    status:
      configuration: {name: rendered-worker}
      conditions: [{type: Updated, status: 'True'}, {type: Degraded, status: 'False'}]
