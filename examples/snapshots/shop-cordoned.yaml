# To lay over shop.yaml: somebody has cordoned worker-2.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata:
      name: worker-2
      labels: {kubernetes.io/hostname: worker-2, kubernetes.io/os: linux, node-role.kubernetes.io/worker: '', example.com/pool: blue}
      annotations: {example.com/current-image: '2025.11'}
    spec: {unschedulable: true}
    status: {allocatable: {cpu: '8', memory: 32Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}
