# To lay over shop.yaml: a Rook Ceph cluster with one daemon of each kind that it needs.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Namespace
    metadata: {name: rook-ceph}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: rook-ceph-operator, namespace: rook-ceph, labels: {app: rook-ceph-operator}}
    spec:
      replicas: 1
      selector: {matchLabels: {app: rook-ceph-operator}}
      template: {metadata: {labels: {app: rook-ceph-operator}}, spec: {containers: [{name: main, image: 'rook/ceph:1'}]}}
    status: {replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: rook-ceph-operator-6d4f-a
      namespace: rook-ceph
      labels: {app: rook-ceph-operator, pod-template-hash: 6d4f}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: rook-ceph-operator-6d4f, controller: true}]
    spec: {nodeName: worker-3, containers: [{name: main, image: 'rook/ceph:1'}]}
    status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: rook-ceph-tools, namespace: rook-ceph, labels: {app: rook-ceph-tools}}
    spec:
      replicas: 1
      selector: {matchLabels: {app: rook-ceph-tools}}
      template: {metadata: {labels: {app: rook-ceph-tools}}, spec: {containers: [{name: main, image: 'rook/ceph:1'}]}}
    status: {replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: rook-ceph-tools-6d4f-a
      namespace: rook-ceph
      labels: {app: rook-ceph-tools, pod-template-hash: 6d4f}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: rook-ceph-tools-6d4f, controller: true}]
    spec: {nodeName: worker-3, containers: [{name: main, image: 'rook/ceph:1'}]}
    status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: rook-ceph-mon, namespace: rook-ceph, labels: {app: rook-ceph-mon}}
    spec:
      replicas: 1
      selector: {matchLabels: {app: rook-ceph-mon}}
      template: {metadata: {labels: {app: rook-ceph-mon}}, spec: {containers: [{name: main, image: 'rook/ceph:1'}]}}
    status: {replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: rook-ceph-mon-6d4f-a
      namespace: rook-ceph
      labels: {app: rook-ceph-mon, pod-template-hash: 6d4f}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: rook-ceph-mon-6d4f, controller: true}]
    spec: {nodeName: worker-3, containers: [{name: main, image: 'rook/ceph:1'}]}
    status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: rook-ceph-osd, namespace: rook-ceph, labels: {app: rook-ceph-osd}}
    spec:
      replicas: 1
      selector: {matchLabels: {app: rook-ceph-osd}}
      template: {metadata: {labels: {app: rook-ceph-osd}}, spec: {containers: [{name: main, image: 'rook/ceph:1'}]}}
    status: {replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: rook-ceph-osd-6d4f-a
      namespace: rook-ceph
      labels: {app: rook-ceph-osd, pod-template-hash: 6d4f}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: rook-ceph-osd-6d4f, controller: true}]
    spec: {nodeName: worker-3, containers: [{name: main, image: 'rook/ceph:1'}]}
    status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}
