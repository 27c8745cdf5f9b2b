apiVersion: runbook/v1
kind: Runbook
metadata:
  name: openshift-registry
  description: Move OpenShift's image registry to the infra nodes.
params:
  nodes: {type: list, items: string, description: Nodes to give the infra role; by default those that have it.}
  nodeSelector: {type: labels, description: Labels to select in place of the infra role.}
  tolerations: {type: list, items: toleration, description: "More tolerations, for other taints that the nodes carry."}
steps:
  - name: Find the registry's configuration
    id: config
    confirm:
      resource: configs.imageregistry.operator.openshift.io
      name: cluster
      optional: true

  - name: Move the registry, unless it is absent or Removed
    when: any(steps.config.objects, .spec.managementState != "Removed")
    vars:
      spec: ${{ steps.config.objects[0].spec }}
    target: &registry
      resource: deployments
      namespace: openshift-image-registry
      name: image-registry
    steps:
      - name: Check that the operator manages the registry
        assert:
          that: vars.spec.managementState != "Unmanaged"
          message: The registry is Unmanaged, so its operator would not move it. Set spec.managementState to Managed first.

      - name: Check the operator
        use: parts/cluster-operator-healthy
        with: {name: image-registry}

      - name: Prepare the nodes
        id: infra
        use: parts/infra-placement
        with:
          nodes: ${{ params.nodes }}
          nodeSelector: ${{ params.nodeSelector }}
          tolerations: ${{ params.tolerations }}

      - name: Check that a new pod keeps the images
        onFailure: warn
        assert:
          where: &moving >-
            not hasPlacement(object, {nodeSelector: steps.infra.nodeSelector, tolerations: steps.infra.tolerations})
          each: vars.spec.storage.emptyDir == nil
          message: The registry is on emptyDir, and loses all its images when it moves. Give it lasting storage first, or push them again.

      - name: Check that the registry stays up
        onFailure: warn
        assert:
          where: *moving
          each: vars.spec.storage.pvc == nil or object.spec.replicas > 1 and object.spec.strategy.type != "Recreate"
          message: The registry is on a single claim, and is down until its new pod has the volume. Pulls and pushes fail for that time.

      - name: Place the registry
        place:
          from: ${{ steps.config.objects }}
          namespace: openshift-image-registry
          workloads: workload.kind == "Deployment"
          path: spec
          steers: [*registry]
          operator: {topologySpreadConstraints: drop}
          nodeSelector: ${{ steps.infra.nodeSelector }}
          tolerations: ${{ steps.infra.tolerations }}
          overwrite: true

      - name: Wait for the registry
        rollout: {evictStale: true}

      - name: Verify the registry's nodes
        verify:
          workloads: workload.spec.replicas != 0
          optional: true
          onNodes: ${{ steps.infra.nodeSelector }}

      - name: Check the operator again
        use: parts/cluster-operator-settled
        with: {name: image-registry}
outputs:
  moved: '${{ steps.infra == nil ? [] : ["openshift-image-registry/image-registry"] }}'
  skipped: '${{ steps.infra != nil ? [] : ["registry: it is " + (steps.config.objects[0].spec.managementState ?? "not installed")] }}'
