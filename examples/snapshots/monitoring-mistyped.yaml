# To lay over openshift-infra.json: a monitoring configuration whose toleration lacks its dash.
apiVersion: v1
kind: ConfigMap
metadata: {name: cluster-monitoring-config, namespace: openshift-monitoring}
data:
  config.yaml: |
    prometheusK8s:
      tolerations:
        key: storage
        operator: Exists
