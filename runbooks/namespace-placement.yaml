apiVersion: runbook/v1
kind: Runbook
metadata:
  name: namespace-placement
  description: Give a namespace default tolerations and a default node selector.
params:
  namespace: {type: string, required: true, description: The namespace.}
  tolerations: {type: list, items: toleration, description: Tolerations for every new pod.}
  nodeSelector: {type: labels, description: Labels that every new pod's node must have.}
  restart: {type: bool, default: false, description: "Replace the pods that lack the defaults, one at a time, and verify them."}
  replace: {type: bool, default: false, description: "Overwrite each default that is given, instead of adding to it."}
steps:
  - name: Check that there is something to do
    assert:
      that: len(params.tolerations) + len(params.nodeSelector) > 0
      message: Give tolerations, nodeSelector or both.

  - name: Confirm the namespace
    id: namespace
    confirm:
      resource: namespaces
      name: ${{ params.namespace }}

  # The step ends when a dry-run pod gets the defaults, which proves that their
  # admission plugins are on.
  - name: Set the defaults
    timeout: 1m
    place:
      from: ${{ steps.namespace.objects }}
      tolerations: ${{ params.tolerations }}
      nodeSelector: ${{ params.nodeSelector }}
      replace: ${{ params.replace }}

  - name: Bring the defaults to the running pods
    when: params.restart
    vars:
      defaults:
        nodeSelector: ${{ params.nodeSelector }}
        tolerations: ${{ params.tolerations }}
      # Evicting any other pod would lose it, or the work of its Job.
      replacers: [ReplicaSet, ReplicationController, StatefulSet, DaemonSet]
    steps:
      - name: Find the pods that lack the defaults
        id: lacking
        confirm:
          resource: pods
          namespace: ${{ params.namespace }}
          all: true
          optional: true
          where: active(object) and not hasPlacement(object, vars.defaults)

      - name: Restart them
        restart:
          from: ${{ steps.lacking.objects }}
          optional: true
          where: any(object.metadata.ownerReferences, .kind in vars.replacers)

      - name: Verify the pods
        use: parts/verify-placement
        with:
          of: ${{ steps.namespace.objects }}
          optional: true
          nodeSelector: ${{ params.nodeSelector }}
          tolerations: ${{ params.tolerations }}

      - name: Report the pods that were not restarted
        onFailure: warn
        assert:
          from: ${{ steps.lacking.objects }}
          optional: true
          each: any(object.metadata.ownerReferences, .kind in vars.replacers)
          message: No workload would replace this pod, so it runs on without the defaults.
