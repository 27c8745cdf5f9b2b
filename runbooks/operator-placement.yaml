apiVersion: runbook/v1
kind: Runbook
metadata:
  name: operator-placement
  description: Move an operator that OLM installed, through its Subscription. What it operates stays.
params:
  namespace: {type: string, required: true, description: The Subscription's namespace.}
  subscription: {type: string, required: true, description: The Subscription's name.}
  nodes: {type: list, items: string, description: Nodes to give the infra role; by default those that have it.}
  nodeSelector: {type: labels, description: Labels to select in place of the infra role.}
  tolerations: {type: list, items: toleration, description: "More tolerations, for other taints that the nodes carry."}
steps:
  - name: Confirm the Subscription
    id: subscription
    confirm:
      resource: subscriptions.operators.coreos.com
      namespace: ${{ params.namespace }}
      name: ${{ params.subscription }}
      fields: [spec.config.nodeSelector, spec.config.tolerations]

  - name: Check that it has installed an operator
    assert:
      that: len(steps.subscription.objects[0].status.installedCSV) > 0
      message: The Subscription has installed nothing yet. Approve its InstallPlan, or look at its conditions.

  - name: Move the operator
    vars:
      csv: ${{ steps.subscription.objects[0].status.installedCSV }}
    target: &operator
      resource: deployments
      namespace: ${{ params.namespace }}
      selector: olm.owner=${{ vars.csv }}
    steps:
      - name: Check the ClusterServiceVersion
        assert:
          resource: clusterserviceversions.operators.coreos.com
          name: ${{ vars.csv }}
          optional: true
          each: object.status.phase not in ["Replacing", "Deleting"]
          message: The operator is being upgraded. Wait until that has ended.

      - name: Prepare the nodes
        id: infra
        use: parts/infra-placement
        with:
          nodes: ${{ params.nodes }}
          nodeSelector: ${{ params.nodeSelector }}
          tolerations: ${{ params.tolerations }}

      - name: Place the operator
        place:
          from: ${{ steps.subscription.objects }}
          path: spec.config
          steers: [*operator]
          operator: {nodeSelector: replace, tolerations: merge}
          nodeSelector: ${{ steps.infra.nodeSelector }}
          tolerations: ${{ steps.infra.tolerations }}
          overwrite: true

      - name: Wait for the operator
        rollout: {evictStale: true}

      - name: Verify the operator's nodes
        verify:
          workloads: workload.spec.replicas != 0
          optional: true
          onNodes: ${{ steps.infra.nodeSelector }}

      - name: Wait for the ClusterServiceVersion
        wait:
          resource: clusterserviceversions.operators.coreos.com
          name: ${{ vars.csv }}
          optional: true
          until: object.status.phase == "Succeeded"
