# Three workers, and a web shop under a disruption budget. The other YAML files here are laid over this one.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata:
      name: worker-1
      labels: {kubernetes.io/hostname: worker-1, kubernetes.io/os: linux, node-role.kubernetes.io/worker: '', example.com/pool: blue}
      annotations: {example.com/current-image: '2025.11'}
    status: {allocatable: {cpu: '8', memory: 32Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}
  - apiVersion: v1
    kind: Node
    metadata:
      name: worker-2
      labels: {kubernetes.io/hostname: worker-2, kubernetes.io/os: linux, node-role.kubernetes.io/worker: '', example.com/pool: blue}
      annotations: {example.com/current-image: '2025.11'}
    status: {allocatable: {cpu: '8', memory: 32Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}
  - apiVersion: v1
    kind: Node
    metadata:
      name: worker-3
      labels: {kubernetes.io/hostname: worker-3, kubernetes.io/os: linux, node-role.kubernetes.io/worker: '', example.com/pool: green}
      annotations: {example.com/current-image: '2025.11'}
    status: {allocatable: {cpu: '8', memory: 32Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}
  - apiVersion: v1
    kind: Namespace
    metadata: {name: default}
  - apiVersion: v1
    kind: Namespace
    metadata: {name: kube-system}
  - apiVersion: v1
    kind: Namespace
    metadata: {name: shop}
  - apiVersion: v1
    kind: ServiceAccount
    metadata: {name: default, namespace: shop}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web, namespace: shop, labels: {app: web, example.com/storage: ceph}}
    spec:
      replicas: 2
      selector: {matchLabels: {app: web}}
      template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: 'shop/web:6'}]}}
    status: {replicas: 2, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 2}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: web-6d4f-a
      namespace: shop
      labels: {app: web, pod-template-hash: 6d4f}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-6d4f, controller: true}]
    spec: {nodeName: worker-1, containers: [{name: main, image: 'shop/web:6'}]}
    status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: web-6d4f-b
      namespace: shop
      labels: {app: web, pod-template-hash: 6d4f}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-6d4f, controller: true}]
    spec: {nodeName: worker-2, containers: [{name: main, image: 'shop/web:6'}]}
    status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: web, namespace: shop}
    spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}
    status: {expectedPods: 2, currentHealthy: 2, desiredHealthy: 1, disruptionsAllowed: 1}
# An empty list says that there are none. A kind that is left out would be unknown.
---
{apiVersion: apps/v1, kind: DaemonSetList, items: []}
---
{apiVersion: apps/v1, kind: StatefulSetList, items: []}
---
{apiVersion: batch/v1, kind: CronJobList, items: []}
---
{apiVersion: batch/v1, kind: JobList, items: []}
---
{apiVersion: v1, kind: ConfigMapList, items: []}
---
{apiVersion: v1, kind: LimitRangeList, items: []}
---
{apiVersion: v1, kind: PersistentVolumeList, items: []}
---
{apiVersion: v1, kind: PersistentVolumeClaimList, items: []}
---
{apiVersion: v1, kind: ResourceQuotaList, items: []}
---
{apiVersion: v1, kind: ServiceList, items: []}
