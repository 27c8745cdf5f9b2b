# runbook run argocd-placement -f examples/argocd-placement.params.yaml
namespace: argocd
name: argocd
nodes: [infra-1, infra-2, infra-3]
nodeSelector: {example.com/role: argocd}
taints: ["dedicated=argocd:NoSchedule"]
