# To lay over shop.yaml: a CloudNativePG cluster whose primary is on worker-1, and one without a standby on worker-3.
apiVersion: v1
kind: List
items:
  - apiVersion: postgresql.cnpg.io/v1
    kind: Cluster
    metadata: {name: db, namespace: shop}
    spec: {instances: 2}
    status: {readyInstances: 2, currentPrimary: db-1, targetPrimary: db-1}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: db-1
      namespace: shop
      labels: {cnpg.io/cluster: db, cnpg.io/instanceRole: primary}
      ownerReferences: [{apiVersion: postgresql.cnpg.io/v1, kind: Cluster, name: db, controller: true}]
    spec: {nodeName: worker-1, containers: [{name: main, image: 'postgresql:17'}]}
    status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: db-2
      namespace: shop
      labels: {cnpg.io/cluster: db, cnpg.io/instanceRole: replica}
      ownerReferences: [{apiVersion: postgresql.cnpg.io/v1, kind: Cluster, name: db, controller: true}]
    spec: {nodeName: worker-2, containers: [{name: main, image: 'postgresql:17'}]}
    status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}
  - apiVersion: postgresql.cnpg.io/v1
    kind: Cluster
    metadata: {name: lone, namespace: shop}
    spec: {instances: 1}
    status: {readyInstances: 1, currentPrimary: lone-1, targetPrimary: lone-1}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: lone-1
      namespace: shop
      labels: {cnpg.io/cluster: lone, cnpg.io/instanceRole: primary}
      ownerReferences: [{apiVersion: postgresql.cnpg.io/v1, kind: Cluster, name: lone, controller: true}]
    spec: {nodeName: worker-3, containers: [{name: main, image: 'postgresql:17'}]}
    status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}
