# To lay over shop.yaml: a Prometheus with a volume of 100Gi that may grow.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Namespace
    metadata: {name: monitoring}
  - apiVersion: storage.k8s.io/v1
    kind: StorageClass
    metadata: {name: fast}
    provisioner: disk.example.com
    allowVolumeExpansion: true
  - apiVersion: monitoring.coreos.com/v1
    kind: Prometheus
    metadata: {name: main, namespace: monitoring}
    spec: {storage: {volumeClaimTemplate: {spec: {resources: {requests: {storage: 100Gi}}}}}}
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata:
      name: prometheus-main
      namespace: monitoring
      labels: {operator.prometheus.io/name: main, app.kubernetes.io/name: prometheus}
      ownerReferences: [{apiVersion: monitoring.coreos.com/v1, kind: Prometheus, name: main, controller: true}]
    spec:
      replicas: 1
      serviceName: prometheus-main
      selector: {matchLabels: {operator.prometheus.io/name: main, app.kubernetes.io/name: prometheus}}
      template: {metadata: {labels: {operator.prometheus.io/name: main, app.kubernetes.io/name: prometheus}}, spec: {containers: [{name: main, image: 'prometheus:3'}]}}
      volumeClaimTemplates: [{metadata: {name: db}, spec: {resources: {requests: {storage: 100Gi}}}}]
    status:
      replicas: 1
      updatedReplicas: 1
      readyReplicas: 1
      availableReplicas: 1
      currentRevision: prometheus-main-7c9b
      updateRevision: prometheus-main-7c9b
  - apiVersion: v1
    kind: Pod
    metadata:
      name: prometheus-main-0
      namespace: monitoring
      labels: {operator.prometheus.io/name: main, app.kubernetes.io/name: prometheus, controller-revision-hash: prometheus-main-7c9b}
      ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: prometheus-main, controller: true}]
    spec: {nodeName: worker-3, containers: [{name: main, image: 'prometheus:3'}]}
    status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata:
      name: db-prometheus-main-0
      namespace: monitoring
      labels: {operator.prometheus.io/name: main, app.kubernetes.io/name: prometheus}
    spec: {storageClassName: fast, accessModes: [ReadWriteOnce], resources: {requests: {storage: 100Gi}}}
    status: {phase: Bound, capacity: {storage: 100Gi}}
