# runbook run examples/prometheus-grow-volumes.yaml --set namespace=monitoring --set name=main --set size=200Gi
#
# Follows "Resizing volumes" in the Prometheus Operator's manual. A StatefulSet's claim template
# cannot be changed, so the StatefulSet is replaced while its pods run on.
#
# Volumes do not shrink. After a failure among the claims the operator stays paused, since it
# would restart the pods to replace the StatefulSet. `runbook resume ID` goes on.
apiVersion: runbook/v1
kind: Runbook
metadata:
  name: prometheus-grow-volumes
  description: Give a Prometheus larger volumes without restarting it.
params:
  namespace: {type: string, required: true, description: The Prometheus resource's namespace.}
  name: {type: string, required: true, description: Its name.}
  size: {type: string, required: true, description: "The new size of each volume, such as 200Gi."}
  patience: {type: duration, default: 15m, description: How long the volumes may take to grow.}
vars:
  # A PrometheusAgent of the same name would have the first label too.
  own: operator.prometheus.io/name=${{ params.name }},app.kubernetes.io/name=prometheus
  request: {resources: {requests: {storage: "${{ params.size }}"}}}
steps:
  - name: Find the claims
    id: claims
    confirm: {resource: persistentvolumeclaims, namespace: "${{ params.namespace }}", selector: "${{ vars.own }}"}

  - name: Check that none would shrink
    assert:
      from: ${{ steps.claims.objects }}
      each: quantity(object.spec.resources.requests.storage) <= quantity(params.size)

  - name: Check that their classes let them grow
    assert:
      resource: storageclasses
      names: ${{ uniq(map(steps.claims.objects, .spec.storageClassName)) }}
      each: object.allowVolumeExpansion == true

  - name: Find the StatefulSets
    id: sets
    confirm:
      resource: statefulsets
      namespace: ${{ params.namespace }}
      selector: operator.prometheus.io/name=${{ params.name }}
      where: any(object.metadata.ownerReferences, .kind == "Prometheus")

  - name: Resize with the operator paused
    target: {resource: prometheuses.monitoring.coreos.com, namespace: "${{ params.namespace }}", name: "${{ params.name }}"}
    temporary:
      - name: Pause the operator
        patch:
          merge: {spec: {paused: true}}
    steps:
      - name: Raise the size for new claims
        patch:
          merge: {spec: {storage: {volumeClaimTemplate: {spec: "${{ vars.request }}"}}}}

      - name: Raise it in each claim
        irreversible: true
        patch:
          from: ${{ steps.claims.objects }}
          merge: {spec: "${{ vars.request }}"}

      - name: Delete the StatefulSets, and keep their pods
        checkpoint: true # The old ones must not come back.
        delete:
          from: ${{ steps.sets.objects }}
          cascade: orphan
          replaced: true

  - name: Wait until the operator has replaced them
    wait:
      resource: statefulsets
      namespace: ${{ params.namespace }}
      names: ${{ names(steps.sets.objects) }}
      until: >-
        quantity(object.spec.volumeClaimTemplates[0].spec.resources.requests.storage) == quantity(params.size)
        && object.status.readyReplicas == object.spec.replicas

  - name: Wait until the volumes have grown
    timeout: ${{ params.patience }}
    wait:
      from: ${{ steps.claims.objects }}
      until: quantity(object.status.capacity.storage) >= quantity(params.size)
