apiVersion: runbook/v1
kind: Runbook
metadata:
  name: move-web
  description: Make one change of each kind.
params:
  password: {type: string, secret: true, required: true}
steps:
  - name: Check the node
    assert: {resource: nodes, name: infra-1, each: 'condition(object, "Ready")'}
  - name: Label the node
    label: {resource: nodes, name: infra-1, set: {example.com/role: web}}
  - name: Move web
    place:
      resource: deployments
      namespace: shop
      name: web
      nodeSelector: {example.com/role: web}
      tolerations: ["dedicated=web:NoSchedule"]
  - name: Wait for the rollout
    rollout: {resource: deployments, namespace: shop, name: web}
  - name: Taint the node
    taint: {name: infra-1, add: ["dedicated=web:NoSchedule"]}
  - name: Change the password
    patch: {resource: secrets, namespace: shop, name: login, merge: {data: {password: "${{ toBase64(params.password) }}"}}}
  - name: Create the new settings
    apply:
      objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: shop}, data: {tier: web}}]
  - name: Delete the old settings
    delete: {resource: configmaps, namespace: shop, name: retired}
