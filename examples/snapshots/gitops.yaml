# To lay over shop.yaml: OpenShift GitOps with its default instance, and an Argo CD instance of its own.
apiVersion: v1
kind: List
items:
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: gitopsservices.pipelines.openshift.io}
    spec:
      group: pipelines.openshift.io
      scope: Cluster
      names: {kind: GitopsService, plural: gitopsservices}
      versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: argocds.argoproj.io}
    spec:
      group: argoproj.io
      scope: Namespaced
      names: {kind: ArgoCD, plural: argocds}
      versions: [{name: v1beta1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
  - apiVersion: pipelines.openshift.io/v1alpha1
    kind: GitopsService
    metadata: {name: cluster}
    spec: {}
  - apiVersion: v1
    kind: Namespace
    metadata: {name: openshift-gitops}
  - apiVersion: argoproj.io/v1beta1
    kind: ArgoCD
    metadata:
      name: openshift-gitops
      namespace: openshift-gitops
      ownerReferences: [{apiVersion: pipelines.openshift.io/v1alpha1, kind: GitopsService, name: cluster, controller: true}]
    spec: {}
  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: openshift-gitops-server
      namespace: openshift-gitops
      labels: {app: openshift-gitops-server}
      ownerReferences: [{apiVersion: argoproj.io/v1beta1, kind: ArgoCD, name: openshift-gitops, controller: true}]
    spec:
      replicas: 1
      selector: {matchLabels: {app: openshift-gitops-server}}
      template: {metadata: {labels: {app: openshift-gitops-server}}, spec: {containers: [{name: main, image: 'argocd:3'}]}}
    status: {replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: openshift-gitops-server-6d4f-a
      namespace: openshift-gitops
      labels: {app: openshift-gitops-server, pod-template-hash: 6d4f}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: openshift-gitops-server-6d4f, controller: true}]
    spec: {nodeName: worker-1, containers: [{name: main, image: 'argocd:3'}]}
    status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata:
      name: openshift-gitops-application-controller
      namespace: openshift-gitops
      labels: {app: openshift-gitops-application-controller}
      ownerReferences: [{apiVersion: argoproj.io/v1beta1, kind: ArgoCD, name: openshift-gitops, controller: true}]
    spec:
      replicas: 1
      serviceName: openshift-gitops-application-controller
      selector: {matchLabels: {app: openshift-gitops-application-controller}}
      template: {metadata: {labels: {app: openshift-gitops-application-controller}}, spec: {containers: [{name: main, image: 'argocd:3'}]}}
    status:
      replicas: 1
      updatedReplicas: 1
      readyReplicas: 1
      availableReplicas: 1
      currentRevision: openshift-gitops-application-controller-7c9b
      updateRevision: openshift-gitops-application-controller-7c9b
  - apiVersion: v1
    kind: Pod
    metadata:
      name: openshift-gitops-application-controller-0
      namespace: openshift-gitops
      labels: {app: openshift-gitops-application-controller, controller-revision-hash: openshift-gitops-application-controller-7c9b}
      ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: openshift-gitops-application-controller, controller: true}]
    spec: {nodeName: worker-2, containers: [{name: main, image: 'argocd:3'}]}
    status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}
  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: cluster
      namespace: openshift-gitops
      labels: {app: cluster}
      ownerReferences: [{apiVersion: pipelines.openshift.io/v1alpha1, kind: GitopsService, name: cluster, controller: true}]
    spec:
      replicas: 1
      selector: {matchLabels: {app: cluster}}
      template: {metadata: {labels: {app: cluster}}, spec: {containers: [{name: main, image: 'gitops-backend:1'}]}}
    status: {replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: cluster-6d4f-a
      namespace: openshift-gitops
      labels: {app: cluster, pod-template-hash: 6d4f}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: cluster-6d4f, controller: true}]
    spec: {nodeName: worker-1, containers: [{name: main, image: 'gitops-backend:1'}]}
    status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}
  - apiVersion: v1
    kind: Namespace
    metadata: {name: argocd}
  - apiVersion: argoproj.io/v1beta1
    kind: ArgoCD
    metadata: {name: argocd, namespace: argocd}
    spec: {}
  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: argocd-server
      namespace: argocd
      labels: {app: argocd-server}
      ownerReferences: [{apiVersion: argoproj.io/v1beta1, kind: ArgoCD, name: argocd, controller: true}]
    spec:
      replicas: 1
      selector: {matchLabels: {app: argocd-server}}
      template: {metadata: {labels: {app: argocd-server}}, spec: {containers: [{name: main, image: 'argocd:3'}]}}
    status: {replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: argocd-server-6d4f-a
      namespace: argocd
      labels: {app: argocd-server, pod-template-hash: 6d4f}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: argocd-server-6d4f, controller: true}]
    spec: {nodeName: worker-1, containers: [{name: main, image: 'argocd:3'}]}
    status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata:
      name: argocd-application-controller
      namespace: argocd
      labels: {app: argocd-application-controller}
      ownerReferences: [{apiVersion: argoproj.io/v1beta1, kind: ArgoCD, name: argocd, controller: true}]
    spec:
      replicas: 1
      serviceName: argocd-application-controller
      selector: {matchLabels: {app: argocd-application-controller}}
      template: {metadata: {labels: {app: argocd-application-controller}}, spec: {containers: [{name: main, image: 'argocd:3'}]}}
    status:
      replicas: 1
      updatedReplicas: 1
      readyReplicas: 1
      availableReplicas: 1
      currentRevision: argocd-application-controller-7c9b
      updateRevision: argocd-application-controller-7c9b
  - apiVersion: v1
    kind: Pod
    metadata:
      name: argocd-application-controller-0
      namespace: argocd
      labels: {app: argocd-application-controller, controller-revision-hash: argocd-application-controller-7c9b}
      ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: argocd-application-controller, controller: true}]
    spec: {nodeName: worker-2, containers: [{name: main, image: 'argocd:3'}]}
    status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}
