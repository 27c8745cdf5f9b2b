# To lay over shop.yaml: worker-3 is dedicated, and runs a workload that needs its label.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata: {name: worker-3, labels: {kubernetes.io/hostname: worker-3, kubernetes.io/os: linux, example.com/role: batch}}
    spec: {taints: [{key: dedicated, value: batch, effect: NoSchedule}]}
    status: {allocatable: {cpu: '8', memory: 32Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: reports, namespace: default, labels: {app: reports}}
    spec:
      replicas: 1
      selector: {matchLabels: {app: reports}}
      template: {metadata: {labels: {app: reports}}, spec: {nodeSelector: {example.com/role: batch}, tolerations: [{key: dedicated, operator: Exists}], containers: [{name: main, image: 'shop/reports:2'}]}}
    status: {replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: reports-6d4f-a
      namespace: default
      labels: {app: reports, pod-template-hash: 6d4f}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: reports-6d4f, controller: true}]
    spec:
      nodeName: worker-3
      nodeSelector: {example.com/role: batch}
      tolerations: [{key: dedicated, operator: Exists}]
      containers: [{name: main, image: 'shop/reports:2'}]
    status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}
