apiVersion: v1
items:
- apiVersion: v1
  kind: Namespace
  metadata: {name: kube-system, uid: 5d1c1c0e-shop}
- apiVersion: v1
  kind: Namespace
  metadata: {name: shop}
- apiVersion: v1
  kind: Node
  metadata:
    name: worker-1
    managedFields: [{manager: kubelet}]
# Between items.
- apiVersion: v1
  kind: Secret
  metadata: {name: token, namespace: shop}
  stringData: {token: MARKER}
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: web
    namespace: shop
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        - MARKER
      kapp.k14s.io/original: '{"env":[{"name":"A","value":"MARKER"}]}'
  spec:
    replicas: 3
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec:
        nodeSelector: {tier: new}
        containers: [{name: web, image: web, env: [{name: A, value: MARKER}]}]
- apiVersion: apps/v1
  kind: DaemonSet
  metadata: {name: agent, namespace: kube-system, uid: agent-uid}
  spec:
    selector: {matchLabels: {app: agent}}
    template: {metadata: {labels: {app: agent}}}
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-new-a
    namespace: shop
    creationTimestamp: 2026-02-01T00:00:00Z
    labels: {app: web, pod-template-hash: new}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-new, uid: new-uid, controller: true}]
  spec:
    nodeName: worker-2
    containers: [{name: web, image: web, env: [{name: A, value: MARKER}]}]
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-old-a
    namespace: shop
    creationTimestamp: 2026-01-01T00:00:00Z
    labels: {app: web, pod-template-hash: old}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-old, controller: true}]
  spec: {nodeName: worker-1}
- apiVersion: v1
  kind: Pod
  metadata:
    name: agent-a
    namespace: kube-system
    labels: {app: agent, controller-revision-hash: abc}
    ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: agent, controller: true}]
  spec: {nodeName: worker-1}
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: geese.example.com}
  spec:
    group: example.com
    scope: Namespaced
    names: {kind: Goose, plural: geese, shortNames: [gs]}
    versions:
    - {name: v1alpha1, served: true}
    - name: v1
      served: true
      schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {flock: {type: object}}}}}}
- apiVersion: example.com/v1
  kind: Goose
  metadata: {name: grey, namespace: shop}
  spec:
    flock: {size: 7, extraEnv: [{name: A, value: MARKER}], env: {B: MARKER}}
- apiVersion: example.com/v1
  kind: Gateway
  metadata: {name: edge}
kind: List
metadata:
  resourceVersion: ""
