# To lay over openshift-infra.json: a monitoring configuration that has a key twice.
apiVersion: v1
kind: ConfigMap
metadata: {name: cluster-monitoring-config, namespace: openshift-monitoring}
data:
  config.yaml: |
    prometheusK8s:
      retention: 15d
    prometheusK8s:
      retention: 30d
