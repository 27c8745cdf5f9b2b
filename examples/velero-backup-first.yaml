# runbook run examples/velero-backup-first.yaml --set namespace=shop --set deployment=web --set container=main --set image=shop/web:8
#
# Follows Velero's "Backup API Type": create a Backup, and go on only if it ends as Completed.
# The change here is a new image; put your own steps in its place.
#
# A rollback undoes the change and keeps the Backup, which is when you may need it.
apiVersion: runbook/v1
kind: Runbook
metadata:
  name: velero-backup-first
  description: Back a namespace up with Velero, and then change it.
params:
  namespace: {type: string, required: true, description: The namespace to back up.}
  deployment: {type: string, required: true, description: The Deployment to change.}
  container: {type: string, required: true, description: Its container.}
  image: {type: string, required: true, description: The container's new image.}
  velero: {type: string, default: velero, description: The namespace of the Velero server.}
  keep: {type: duration, default: 720h, description: How long Velero keeps the backup.}
  patience: {type: duration, default: 1h, description: How long the backup may take.}
vars:
  backup: before-${{ run.id }}
steps:
  - name: Ask for a backup
    undo: []
    apply:
      objects:
        - apiVersion: velero.io/v1
          kind: Backup
          metadata: {name: "${{ vars.backup }}", namespace: "${{ params.velero }}"}
          spec:
            includedNamespaces: ["${{ params.namespace }}"]
            ttl: ${{ string(params.keep) }}

  - name: Wait until it is complete
    timeout: ${{ params.patience }}
    wait:
      resource: backups.velero.io
      namespace: ${{ params.velero }}
      name: ${{ vars.backup }}
      until: object.status.phase == "Completed"
      failWhen: object.status.phase in ["FailedValidation", "PartiallyFailed", "Failed"]

  - name: Make the change
    target: {resource: deployments, namespace: "${{ params.namespace }}", name: "${{ params.deployment }}"}
    steps:
      - name: Check the container's name
        assert:
          each: any(object.spec.template.spec.containers, .name == params.container)
          message: It has no such container, and the next step would add one.
      - name: Set the image
        patch:
          strategic:
            spec:
              template:
                spec:
                  containers: [{name: "${{ params.container }}", image: "${{ params.image }}"}]
      - name: Wait for the new pods
        rollout: {}
outputs:
  backup: ${{ vars.backup }}
