apiVersion: runbook/v1
kind: Runbook
metadata:
  name: argocd-notifications
  description: Give an Argo CD instance's notifications controller the placement that its operator would create it with.
params:
  namespace: {type: string, required: true, description: The namespace of the ArgoCD object.}
  name: {type: string, required: true, description: The name of the ArgoCD object.}
  nodeSelector: {type: labels, description: The instance's whole node selector.}
  tolerations: {type: list, items: toleration, description: All of the instance's tolerations.}
steps:
  # The operator neither updates this Deployment's placement nor reverts an edit of it.
  - name: Place the notifications Deployment
    allow: [drift]
    place:
      resource: deployments
      namespace: ${{ params.namespace }}
      all: true
      optional: true
      where: >-
        object.metadata.name endsWith "-notifications-controller" &&
        any(object.metadata.ownerReferences, .kind == "ArgoCD" && .name == params.name)
      nodeSelector: "${{ fromPairs(concat([['kubernetes.io/os', 'linux']], toPairs(params.nodeSelector))) }}"
      tolerations: ${{ params.tolerations }}
      replace: true
