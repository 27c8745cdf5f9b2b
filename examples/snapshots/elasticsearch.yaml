# To lay over shop.yaml: an Elasticsearch cluster of two nodes.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Namespace
    metadata: {name: search}
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: elasticsearch, namespace: search, labels: {app: elasticsearch}}
    spec:
      replicas: 2
      serviceName: elasticsearch
      selector: {matchLabels: {app: elasticsearch}}
      template: {metadata: {labels: {app: elasticsearch}}, spec: {containers: [{name: main, image: 'elasticsearch:9'}]}}
    status:
      replicas: 2
      updatedReplicas: 2
      readyReplicas: 2
      availableReplicas: 2
      currentRevision: elasticsearch-7c9b
      updateRevision: elasticsearch-7c9b
  - apiVersion: v1
    kind: Pod
    metadata:
      name: elasticsearch-0
      namespace: search
      labels: {app: elasticsearch, controller-revision-hash: elasticsearch-7c9b}
      ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: elasticsearch, controller: true}]
    spec: {nodeName: worker-1, containers: [{name: main, image: 'elasticsearch:9'}]}
    status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: elasticsearch-1
      namespace: search
      labels: {app: elasticsearch, controller-revision-hash: elasticsearch-7c9b}
      ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: elasticsearch, controller: true}]
    spec: {nodeName: worker-2, containers: [{name: main, image: 'elasticsearch:9'}]}
    status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}
