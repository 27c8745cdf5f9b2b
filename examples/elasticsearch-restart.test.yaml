apiVersion: runbook/v1
kind: Test
runbook: elasticsearch-restart.yaml
snapshot: [snapshots/shop.yaml, snapshots/elasticsearch.yaml]
namespace: search
params: {url: "https://search.example.com:9200", password: only-for-this-test, pods: app=elasticsearch}
cases:
  - name: Each node is restarted in turn
    given:
      Check that the cluster is green: {body: {status: green}}
      Check that nobody has restricted shard allocation: {body: {persistent: {}, transient: {}}}
      Allocate only primary shards: {body: {acknowledged: true}}
      Flush, so that recovery is short: {status: 200}
      Wait until the node has joined: {body: [{name: elasticsearch-0}, {name: elasticsearch-1}]}
      Allocate all shards again: {body: {acknowledged: true}}
      Wait until the shards have recovered: {body: {status: green}}
    expect:
      outcome: succeeded
      that: len(result.evictions) == 2 && none(result.steps, .status == "unverified")

  - name: If the first node does not join, allocation is restored and the second is left alone
    given:
      Wait until the node has joined: {body: [{name: elasticsearch-1}]}
      Allocate all shards again: {body: {acknowledged: true}}
    expect:
      outcome: rolled-back
      that: map(result.evictions, .pod) == ["elasticsearch-0"]

  - name: A cluster that is yellow is not touched
    given:
      Check that the cluster is green: {body: {status: yellow}}
    expect:
      outcome: rolled-back
      that: len(result.actions) == 1 && len(result.evictions) == 0

  - name: A selector that picks no pod refuses it
    params: {pods: app=opensearch}
    expect:
      outcome: refused
      that: result.reason contains "app=opensearch"
