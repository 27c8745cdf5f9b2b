# To lay over shop.yaml: OpenShift's version, pools and etcd, and an operator whose upgrade waits for approval.
apiVersion: v1
kind: List
items:
  - apiVersion: config.openshift.io/v1
    kind: ClusterVersion
    metadata: {name: version}
    spec: {channel: stable-4.18}
    status:
      availableUpdates: [{version: 4.19.21}]
      conditions: [{type: Upgradeable, status: 'True'}]
      history: [{version: 4.18.30, state: Completed}]
  - apiVersion: machineconfiguration.openshift.io/v1
    kind: MachineConfigPool
    metadata: {name: master}
    spec: {paused: false, configuration: {name: rendered-master}}
    status:
      configuration: {name: rendered-master}
      conditions: [{type: Updated, status: 'True'}, {type: Degraded, status: 'False'}]
  - apiVersion: machineconfiguration.openshift.io/v1
    kind: MachineConfigPool
    metadata: {name: worker}
    spec: {paused: false, configuration: {name: rendered-worker}}
    status:
      configuration: {name: rendered-worker}
      conditions: [{type: Updated, status: 'True'}, {type: Degraded, status: 'False'}]
  - apiVersion: v1
    kind: Node
    metadata: {name: control-plane-1, labels: {kubernetes.io/hostname: control-plane-1, kubernetes.io/os: linux}}
    spec: {taints: [{key: node-role.kubernetes.io/master, effect: NoSchedule}]}
    status: {allocatable: {cpu: '8', memory: 32Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}
  - apiVersion: v1
    kind: Namespace
    metadata: {name: openshift-etcd}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: etcd-control-plane-1
      namespace: openshift-etcd
      labels: {k8s-app: etcd}
      ownerReferences: [{apiVersion: v1, kind: Node, name: control-plane-1, controller: true}]
    spec: {nodeName: control-plane-1, containers: [{name: etcdctl, image: 'etcd:3'}]}
    status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}
  - apiVersion: v1
    kind: Namespace
    metadata: {name: logging}
  - apiVersion: operators.coreos.com/v1alpha1
    kind: Subscription
    metadata: {name: loki, namespace: logging}
    spec: {installPlanApproval: Manual}
    status: {installPlanRef: {name: install-x7k2p}}
  - apiVersion: operators.coreos.com/v1alpha1
    kind: InstallPlan
    metadata: {name: install-x7k2p, namespace: logging}
    spec: {approved: false, clusterServiceVersionNames: [loki-operator.v6.2.1]}
    status: {phase: RequiresApproval}
  - apiVersion: operators.coreos.com/v1alpha1
    kind: ClusterServiceVersion
    metadata: {name: loki-operator.v6.2.0, namespace: logging}
    status: {phase: Succeeded}
