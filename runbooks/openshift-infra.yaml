apiVersion: runbook/v1
kind: Runbook
metadata:
  name: openshift-infra
  description: Move OpenShift's router, registry and monitoring, with Ceph CSI and GitOps, to the infra nodes.
params:
  nodes: {type: list, items: string, description: Nodes to give the infra role; by default those that have it.}
  taint: {type: bool, default: false, description: "Keep other pods off the infra nodes, with node-role.kubernetes.io/infra=:NoSchedule."}
  components:
    type: list
    items: {type: string, enum: [router, registry, monitoring, ceph-csi, gitops]}
    default: [router, registry, monitoring, ceph-csi, gitops]
    description: What to move. One that is not installed is skipped.
  tolerations: {type: list, items: toleration, description: "More tolerations, for other taints that the infra nodes carry."}
vars:
  taint: node-role.kubernetes.io/infra:NoSchedule
  # Labels and taints concern these, though nothing of theirs is moved.
  bystanders: [dns, machine-config]
steps:
  - name: Check the operators that follow the nodes
    forEach: vars.bystanders
    onFailure: warn
    use: parts/cluster-operator-healthy
    with: &bystander
      name: ${{ item }}

  - name: Prepare the infra nodes
    id: infra
    use: parts/infra-placement
    with:
      nodes: ${{ params.nodes }}
      tolerations: ${{ params.tolerations }}

  - name: Move the router
    id: router
    when: '"router" in params.components'
    use: openshift-router
    with: &placement
      nodeSelector: ${{ steps.infra.nodeSelector }}
      tolerations: ${{ params.tolerations }}

  - name: Move the registry
    id: registry
    when: '"registry" in params.components'
    use: openshift-registry
    with: *placement

  - name: Move monitoring
    id: monitoring
    when: '"monitoring" in params.components'
    use: openshift-monitoring
    with: *placement

  - name: Look for Ceph CSI
    id: drivers
    when: '"ceph-csi" in params.components'
    confirm: {resource: drivers.csi.ceph.io, namespace: openshift-storage, all: true, optional: true}

  # Prometheus and the registry may mount Ceph volumes on the infra nodes, so the node plugin must stay there.
  - name: Move the Ceph CSI controllers, if they are installed
    id: ceph
    when: len(steps.drivers.objects) > 0
    use: ceph-csi-infra
    with:
      nodePlugin: '${{ params.taint ? "tolerate" : "auto" }}'
      tolerations: ${{ params.tolerations }}

  - name: Look for GitOps
    id: services
    when: '"gitops" in params.components'
    confirm: {resource: gitopsservices.pipelines.openshift.io, name: cluster, optional: true}

  - name: Move GitOps, if it is installed
    when: len(steps.services.objects) > 0
    use: gitops-infra
    with:
      nodes: ${{ params.nodes }}
      tolerations: ${{ steps.infra.tolerations }}

  # Last, when all that was moved tolerates it. A node that has this taint with another value keeps that one.
  - name: Taint the infra nodes
    when: params.taint
    taint:
      selector: ${{ steps.infra.nodeSelector }}
      where: not hasTaint(object, vars.taint)
      add: ["${{ vars.taint }}"]

  - name: Check the operators that follow the nodes again
    forEach: vars.bystanders
    onFailure: warn
    use: parts/cluster-operator-healthy
    with: *bystander
outputs:
  moved: >-
    ${{ concat(steps.router.moved, steps.registry.moved, steps.monitoring.moved,
      map(steps.ceph.drivers, "openshift-storage/" + # + "-ctrlplugin"),
      len(steps.services.objects) > 0 ? ["openshift-gitops/*"] : []) }}
  skipped: >-
    ${{ concat(steps.router.skipped, steps.registry.skipped, steps.monitoring.skipped,
      steps.drivers != nil and steps.ceph == nil ? ["ceph-csi: there is no Driver in openshift-storage"] : [],
      steps.services != nil and len(steps.services.objects) == 0 ? ["gitops: it is not installed"] : []) }}
