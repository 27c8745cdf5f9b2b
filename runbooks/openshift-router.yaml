apiVersion: runbook/v1
kind: Runbook
metadata:
  name: openshift-router
  description: Move OpenShift's router to the infra nodes. An external load balancer must know them first.
params:
  nodes: {type: list, items: string, description: Nodes to give the infra role; by default those that have it.}
  nodeSelector: {type: labels, description: Labels to select in place of the infra role.}
  tolerations: {type: list, items: toleration, description: "More tolerations, for other taints that the nodes carry."}
  name: {type: string, default: default, description: The IngressController's name.}
steps:
  - name: Find the IngressController
    id: controller
    confirm:
      resource: ingresscontrollers.operator.openshift.io
      namespace: openshift-ingress-operator
      name: ${{ params.name }}
      optional: true

  # A misspelt name must not pass for a cluster without a router.
  - name: Check the name
    when: params.name != "default"
    assert:
      that: len(steps.controller.objects) > 0
      message: There is no IngressController ${{ params.name }} in openshift-ingress-operator.

  - name: Move the router, if it is installed
    when: len(steps.controller.objects) > 0
    target: &router
      resource: deployments
      namespace: openshift-ingress
      name: router-${{ params.name }}
    steps:
      - name: Check the operator
        use: parts/cluster-operator-healthy
        with: {name: ingress}

      - name: Prepare the nodes
        id: infra
        use: parts/infra-placement
        with:
          nodes: ${{ params.nodes }}
          nodeSelector: ${{ params.nodeSelector }}
          tolerations: ${{ params.tolerations }}

      - name: Place the router, whose new nodes any external load balancer must know
        place:
          from: ${{ steps.controller.objects }}
          path: spec.nodePlacement
          steers: [*router]
          operator: {nodeSelector: replace}
          nodeSelector: ${{ steps.infra.nodeSelector }}
          tolerations: ${{ steps.infra.tolerations }}
          overwrite: true

      # An old router takes no new connections, and may keep its open ones for an hour.
      - name: Wait for the router
        rollout: {evictStale: true, ignoreTerminating: true}

      - name: Verify the router's nodes
        verify:
          workloads: workload.spec.replicas != 0
          optional: true
          onNodes: ${{ steps.infra.nodeSelector }}

      - name: Check the operator again
        use: parts/cluster-operator-settled
        with: {name: ingress}
outputs:
  moved: '${{ steps.infra == nil ? [] : ["openshift-ingress/router-" + params.name] }}'
  skipped: '${{ steps.infra == nil ? ["router: there is no IngressController"] : [] }}'
