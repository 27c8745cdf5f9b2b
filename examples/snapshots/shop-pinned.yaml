# To lay over shop.yaml: a CronJob, a DaemonSet and a Deployment that select the blue pool.
apiVersion: v1
kind: List
items:
  - apiVersion: batch/v1
    kind: CronJob
    metadata: {name: report, namespace: shop}
    spec:
      schedule: '@daily'
      jobTemplate:
        spec:
          template:
            spec: {nodeSelector: {example.com/pool: blue}, restartPolicy: Never, containers: [{name: main, image: 'shop/report:2'}]}
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: agent, namespace: shop}
    spec:
      selector: {matchLabels: {app: agent}}
      template:
        metadata: {labels: {app: agent}}
        spec: {nodeSelector: {example.com/pool: blue}, containers: [{name: main, image: 'shop/agent:1'}]}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: api, namespace: shop, annotations: {meta.helm.sh/release-name: api}}
    spec:
      replicas: 1
      selector: {matchLabels: {app: api}}
      template:
        metadata: {labels: {app: api}}
        spec: {nodeSelector: {example.com/pool: blue, kubernetes.io/os: linux}, containers: [{name: main, image: 'shop/api:3'}]}
    status: {replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: api-77b9-a
      namespace: shop
      labels: {app: api, pod-template-hash: 77b9}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: api-77b9, controller: true}]
    spec: {nodeName: worker-1, nodeSelector: {example.com/pool: blue, kubernetes.io/os: linux}, containers: [{name: main, image: 'shop/api:3'}]}
    status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}
