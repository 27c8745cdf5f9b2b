# runbook run workload-placement -f examples/workload-placement.params.yaml
resource: deployments
namespace: shop
name: web
nodeSelector: {example.com/role: batch}
tolerations: [dedicated=batch]
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions: [{key: kubernetes.io/os, operator: In, values: [linux]}]
