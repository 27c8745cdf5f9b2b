# runbook run examples/strimzi-rolling-restart.yaml --set namespace=kafka --set cluster=events
#
# Follows "Performing a rolling update using a pod management annotation" in the Strimzi manual.
# The operator restarts the pods in an order that is safe for Kafka, and then removes the annotation.
#
# If it does not finish, the request is withdrawn, so that no restart begins later, unwatched.
apiVersion: runbook/v1
kind: Runbook
metadata:
  name: strimzi-rolling-restart
  description: Have Strimzi restart a Kafka cluster, one set of pods after another.
params:
  namespace: {type: string, required: true, description: The Kafka cluster's namespace.}
  cluster: {type: string, required: true, description: The Kafka cluster's name.}
  patience: {type: duration, default: 1h, description: How long each set of pods may take.}
steps:
  - name: Check that Kafka is ready
    assert:
      resource: kafkas.kafka.strimzi.io
      namespace: ${{ params.namespace }}
      name: ${{ params.cluster }}
      each: condition(object, "Ready")

  - name: Find its sets of pods
    id: sets
    confirm:
      resource: strimzipodsets.core.strimzi.io
      namespace: ${{ params.namespace }}
      selector: strimzi.io/kind=Kafka,strimzi.io/cluster=${{ params.cluster }}

  - name: Restart each set
    forEach: names(steps.sets.objects)
    as: set
    checkpoint: true
    timeout: ${{ params.patience }}
    target: {resource: strimzipodsets.core.strimzi.io, namespace: "${{ params.namespace }}", name: "${{ set }}"}
    steps:
      - name: Note the pods of ${{ set }}
        id: old
        confirm: {resource: pods, selector: "strimzi.io/controller-name=${{ set }}"}

      - name: Ask for their restart
        annotate:
          set: {strimzi.io/manual-rolling-update: "true"}
          consumed: true

      - name: Wait until the operator has finished
        wait:
          until: >-
            object.metadata.annotations["strimzi.io/manual-rolling-update"] == nil
            && object.status.readyPods == object.status.pods

      # The annotation can also go without a restart, if the operator was busy with the set.
      - name: Check that every pod is new
        assert:
          resource: pods
          names: ${{ names(steps.old.objects) }}
          each: object.metadata.uid not in map(steps.old.objects, .metadata.uid)
          message: The operator dropped the request without restarting this pod. See its log, and run this again.
