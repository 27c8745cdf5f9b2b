apiVersion: runbook/v1
kind: Runbook
metadata:
  name: cluster-operator-settled
  description: Wait until one of OpenShift's ClusterOperators, if it exists, is healthy and at rest. That says nothing about where pods are.
params:
  name: {type: string, required: true, description: The ClusterOperator's name.}
steps:
  - name: Wait for the ClusterOperator ${{ params.name }}
    wait:
      resource: clusteroperators.config.openshift.io
      name: ${{ params.name }}
      optional: true
      until: condition(object, "Available") and not condition(object, "Degraded") and not condition(object, "Progressing")
