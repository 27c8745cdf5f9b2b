apiVersion: runbook/v1
kind: Test
runbook: node-maintenance
snapshot: ../../examples/snapshots/shop.yaml
params: {selector: example.com/pool=blue}
cases:
  - name: A Job runs once on each node
    params: {image: tools, command: [update]}
    expect:
      outcome: succeeded
      that:
        - map(result.actions, .spec.node) == ["worker-1", "worker-2"]
        - all(result.actions, .what contains "`update`")

  - name: A failed Job leaves its node cordoned, and the one before in service
    params: {image: tools}
    given:
      4.2.2.1.1: {fail: true}
    expect:
      outcome: needs-attention
      that: map(filter(result.remaining, .object.kind == "Node"), .object.name) == ["worker-2"]

  - name: Without an image, each batch waits for a go-ahead
    expect:
      outcome: succeeded
      that: len(result.actions) == 0 && count(result.steps, .kind == "approval" && .status != "skipped") == 2

  - name: A go-ahead that does not come leaves the node cordoned
    given:
      Wait for the go-ahead: {fail: true}
    expect:
      outcome: needs-attention
      that: map(filter(result.remaining, .object.kind == "Node"), .object.name) == ["worker-1"]

  - name: A failed drain leaves nothing behind
    params: {image: tools}
    given:
      Drain them: {fail: true}
    expect:
      outcome: rolled-back
      that: len(result.actions) == 0

  - name: A node that was cordoned before is not uncordoned
    snapshot: [../../examples/snapshots/shop.yaml, ../../examples/snapshots/shop-cordoned.yaml]
    params: {image: tools}
    expect:
      outcome: succeeded
      that: len(result.actions) == 2 && none(concat(result.changes, result.reverted), .object.name == "worker-2")

  - name: A budget that lets no pod go refuses it
    snapshot: [../../examples/snapshots/shop.yaml, ../../examples/snapshots/shop-strict-budget.yaml]
    expect:
      outcome: refused
      that: any(result.findings, .kind == "budget" && .blocks)
