# runbook run examples/olm-approve-upgrade.yaml --set namespace=logging --set subscription=loki --set install=loki-operator.v6.2.1
#
# Follows "Manually approving a pending Operator upgrade" in the OpenShift manual. One InstallPlan
# may upgrade several operators of its namespace, so it is approved only if it holds what you name.
#
# OLM does not downgrade. If the upgrade fails, the approval stays, and `runbook resume ID` waits again.
apiVersion: runbook/v1
kind: Runbook
metadata:
  name: olm-approve-upgrade
  description: Approve an operator's pending InstallPlan, and see the upgrade through.
params:
  namespace: {type: string, required: true, description: The Subscription's namespace.}
  subscription: {type: string, required: true, description: The Subscription's name.}
  install: {type: list, items: string, required: true, description: Every ClusterServiceVersion that the plan is to install.}
  patience: {type: duration, default: 15m, description: How long each stage of the upgrade may take.}
steps:
  - name: Find the Subscription
    id: subscription
    confirm:
      resource: subscriptions.operators.coreos.com
      namespace: ${{ params.namespace }}
      name: ${{ params.subscription }}

  - name: Check that it has a plan
    assert:
      that: steps.subscription.objects[0].status.installPlanRef != nil
      message: OLM has made no InstallPlan for the Subscription. Look at its conditions and its catalog.

  - name: Upgrade
    timeout: ${{ params.patience }}
    target:
      resource: installplans.operators.coreos.com
      namespace: ${{ params.namespace }}
      name: ${{ steps.subscription.objects[0].status.installPlanRef.name }}
    steps:
      - name: Review the plan
        assert:
          each: sort(object.spec.clusterServiceVersionNames) == sort(params.install)
          message: It installs ${{ join(object.spec.clusterServiceVersionNames, ", ") }}. If you want that, name each in install.

      # The plan owns no Deployment. With steers, the run ends only once the operator is as available as it was.
      - name: Ask a person
        approval: {message: 'OLM does not downgrade. May it install ${{ join(params.install, ", ") }}?'}

      - name: Approve it
        irreversible: true
        patch:
          merge: {spec: {approved: true}}
          steers:
            - resource: deployments
              namespace: ${{ params.namespace }}
              selector: olm.owner=${{ steps.subscription.objects[0].status.installedCSV }}
              optional: true # a first installation has none

      - name: Wait until it has been carried out
        wait:
          until: object.status.phase == "Complete"
          failWhen: object.status.phase == "Failed"

      - name: Wait until the new operators run
        wait:
          resource: clusterserviceversions.operators.coreos.com
          names: ${{ params.install }}
          until: object.status.phase == "Succeeded"
          failWhen: object.status.phase == "Failed"
