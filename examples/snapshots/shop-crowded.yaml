# To lay over shop.yaml: a Deployment in the blue pool, whose third pod has no room there.
apiVersion: apps/v1
kind: Deployment
metadata: {name: cache, namespace: shop}
spec:
  replicas: 3
  selector: {matchLabels: {app: cache}}
  template:
    metadata: {labels: {app: cache}}
    spec:
      nodeSelector: {example.com/pool: blue}
      containers: [{name: main, image: cache, resources: {requests: {cpu: '6'}}}]
status: {replicas: 3, updatedReplicas: 3, readyReplicas: 2, availableReplicas: 2}
---
apiVersion: v1
kind: Pod
metadata:
  name: cache-5b7c-a
  namespace: shop
  labels: {app: cache, pod-template-hash: 5b7c}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: cache-5b7c, controller: true}]
spec:
  nodeName: worker-1
  nodeSelector: {example.com/pool: blue}
  containers: [{name: main, image: cache, resources: {requests: {cpu: '6'}}}]
status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: cache-5b7c-b
  namespace: shop
  labels: {app: cache, pod-template-hash: 5b7c}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: cache-5b7c, controller: true}]
spec:
  nodeName: worker-2
  nodeSelector: {example.com/pool: blue}
  containers: [{name: main, image: cache, resources: {requests: {cpu: '6'}}}]
status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: cache-5b7c-c
  namespace: shop
  labels: {app: cache, pod-template-hash: 5b7c}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: cache-5b7c, controller: true}]
spec:
  nodeSelector: {example.com/pool: blue}
  containers: [{name: main, image: cache, resources: {requests: {cpu: '6'}}}]
status: {phase: Pending, conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]}
