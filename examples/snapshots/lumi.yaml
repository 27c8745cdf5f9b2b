# To lay over shop.yaml: the coordinator of a Lumi release. A snapshot holds no Helm release, so the upgrade is unverified.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Namespace
    metadata: {name: lumi}
  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: lumi-coordinator
      namespace: lumi
      labels: {app: lumi-coordinator}
      annotations: {meta.helm.sh/release-name: lumi, meta.helm.sh/release-namespace: lumi}
    spec:
      replicas: 1
      selector: {matchLabels: {app: lumi-coordinator}}
      template: {metadata: {labels: {app: lumi-coordinator}}, spec: {containers: [{name: main, image: 'lumi:1'}]}}
    status: {replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: lumi-coordinator-6d4f-a
      namespace: lumi
      labels: {app: lumi-coordinator, pod-template-hash: 6d4f}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: lumi-coordinator-6d4f, controller: true}]
    spec: {nodeName: worker-1, containers: [{name: main, image: 'lumi:1'}]}
    status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}
