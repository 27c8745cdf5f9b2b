# runbook run examples/openshift-eus-update.yaml --set via=4.19.21 --set to=4.20.8
#
# Follows the EUS-to-EUS (control plane only) update in the OpenShift manual: the control plane
# takes two minor versions while the other pools are paused, so that their nodes reboot once.
# Update your operators, and give the acknowledgements that each version asks for, beforehand.
#
# If an update fails, nothing goes back and the pools stay paused. `runbook resume ID` goes on.
apiVersion: runbook/v1
kind: Runbook
metadata:
  name: openshift-eus-update
  description: Update OpenShift from one EUS version to the next, rebooting the workers once.
params:
  via: {type: string, required: true, description: "The version in between, such as 4.19.21."}
  to: {type: string, required: true, description: "The EUS version to reach, such as 4.20.8."}
  offer: {type: duration, default: 15m, description: How long to wait until the cluster is offered a version and may take it.}
  patience: {type: duration, default: 4h, description: "How long each update, and then the pools, may take."}
steps:
  - name: Check that every pool is up to date
    assert:
      resource: machineconfigpools.machineconfiguration.openshift.io
      all: true
      each: condition(object, "Updated") && not condition(object, "Degraded") && not object.spec.paused
      message: Unpause the pool, and let it finish its update.

  - name: Update the control plane
    target: {resource: clusterversions.config.openshift.io, name: version}
    temporary:
      - name: Pause the other pools
        patch:
          resource: machineconfigpools.machineconfiguration.openshift.io
          all: true
          where: object.metadata.name != "master"
          merge: {spec: {paused: true}}
    steps:
      - name: Choose the EUS channel
        patch:
          merge:
            spec:
              channel: eus-${{ join(split(params.to, ".")[:2], ".") }}

      - name: Take both versions
        forEach: "[params.via, params.to]"
        as: version
        steps:
          - name: Wait until ${{ version }} is offered, and nothing blocks it
            timeout: ${{ params.offer }}
            wait:
              until: >-
                any(object.status.availableUpdates, .version == version)
                && none(object.status.conditions, .type == "Upgradeable" && .status == "False")

          - name: Start the update
            irreversible: true
            patch:
              merge:
                spec:
                  desiredUpdate:
                    version: ${{ version }}
                    image: null # That of an earlier update would win over the version.
                    force: false

          - name: Wait until it is complete
            timeout: ${{ params.patience }}
            wait:
              until: object.status.history[0].version == version && object.status.history[0].state == "Completed"

  - name: Wait until the pools have caught up
    timeout: ${{ params.patience }}
    wait:
      resource: machineconfigpools.machineconfiguration.openshift.io
      all: true
      until: condition(object, "Updated") && object.status.configuration.name == object.spec.configuration.name
      failWhen: condition(object, "Degraded")
