apiVersion: runbook/v1
kind: Runbook
metadata:
  name: move-web
  description: Make one change of each kind.
params:
  password: {type: string, secret: true, required: true}
steps:
  - name: Find the node
    id: node
    confirm: {resource: nodes, name: infra-1}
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
  - name: Change the password
    patch: {resource: secrets, namespace: shop, name: login, merge: {data: {password: "${{ toBase64(params.password) }}"}}}
  - name: Restart web
    restart: {resource: deployments, namespace: shop, name: web}
  - name: Create the new settings
    apply:
      objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: shop}, data: {tier: web}}]
  - name: Delete the old settings
    delete: {resource: configmaps, namespace: shop, name: retired}
  - name: Change the banner
    helm: {release: banner, namespace: shop, values: {text: moved}}
  # A resumed run has this step's input only from the journal.
  - name: Taint the node
    taint: {name: "${{ steps.node.objects[0].metadata.name }}", add: ["dedicated=web:NoSchedule"]}
