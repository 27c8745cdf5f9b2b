apiVersion: runbook/v1
kind: Runbook
metadata:
  name: cluster-operator-healthy
  description: Check that one of OpenShift's ClusterOperators, if it exists, is available and not degraded.
params:
  name: {type: string, required: true, description: The ClusterOperator's name.}
steps:
  - name: Check the ClusterOperator ${{ params.name }}
    assert:
      resource: clusteroperators.config.openshift.io
      name: ${{ params.name }}
      optional: true
      each: condition(object, "Available") and not condition(object, "Degraded")
      message: It is degraded or not available. Mend what `oc describe clusteroperator ${{ params.name }}` reports first.
