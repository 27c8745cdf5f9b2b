apiVersion: runbook/v1
kind: Test
runbook: openshift-infra
snapshot: ../../examples/snapshots/openshift-infra.json
params: {nodes: [infra-1, infra-2], taint: true}
cases:
  - name: Everything moves, the taint comes last, and the DNS pods are warned of
    expect:
      outcome: succeeded
      that:
        - len(result.outputs.moved) == 11
        - last(result.changes).fields[0].path startsWith "spec.taints"
        - any(result.findings, .kind == "stranded" && .object.name == "dns-default")
        - none(result.steps, .status == "unverified")

  - name: Only the chosen components move
    params: {components: [router], taint: false}
    expect:
      outcome: succeeded
      that: result.outputs.moved == ["openshift-ingress/router-default"]

  - name: A failure at the taint brings all three components back
    given:
      Taint the infra nodes: {fail: true}
    expect:
      outcome: rolled-back
      that: sort(uniq(map(result.reverted, .object.kind))) == ["Config", "ConfigMap", "IngressController", "Node"]
