apiVersion: runbook/v1
kind: Test
runbook: argocd-placement
snapshot: [../../examples/snapshots/shop.yaml, ../../examples/snapshots/gitops.yaml]
params:
  namespace: argocd
  name: argocd
  nodes: [worker-3]
  nodeSelector: {example.com/role: argocd}
  taints: ["dedicated=argocd:NoSchedule"]
cases:
  - name: The instance moves to its own node
    expect:
      outcome: succeeded
      that: len(result.moves) == 2 && all(result.moves, .to == ["worker-3"])

  - name: A rollout that fails takes the placement and the label back
    given:
      Wait for the rollout: {fail: true}
    expect:
      outcome: rolled-back
      that: map(result.reverted, .object.kind) == ["ArgoCD", "Node"]

  - name: The instance of a GitopsService is refused
    params: {namespace: openshift-gitops, name: openshift-gitops}
    expect:
      outcome: refused
      that: result.reason contains "Run gitops-infra instead"
