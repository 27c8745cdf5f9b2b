# runbook run namespace-placement -f examples/namespace-placement.params.yaml
namespace: shop
nodeSelector: {example.com/role: batch}
tolerations: [dedicated=batch]
restart: true
