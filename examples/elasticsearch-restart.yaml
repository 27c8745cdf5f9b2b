# runbook run examples/elasticsearch-restart.yaml -n search \
#   --set url=https://search.example.com:9200 --set pods=app=elasticsearch -f login.yaml
#
# Each Elasticsearch node must have the name of its pod, as it has in a StatefulSet.
apiVersion: runbook/v1
kind: Runbook
metadata:
  name: elasticsearch-restart
  description: Restart an Elasticsearch cluster one node at a time, without moving its shards around.
params:
  url: {type: string, required: true, description: Elasticsearch's URL.}
  username: {type: string, default: elastic, description: A user who may manage the cluster and flush its indices.}
  password: {type: string, required: true, secret: true, description: That user's password.}
  ca: {type: string, description: "The certificate of Elasticsearch's authority, as PEM."}
  pods: {type: string, required: true, description: A label selector for the pods to restart.}
  recovery: {type: duration, default: 1h, description: How long the shards may take to recover after each restart.}
steps:
  - name: Find the nodes
    id: nodes
    confirm:
      resource: pods
      selector: ${{ params.pods }}

  - name: Check that the cluster is green
    readOnly: true
    http:
      <<: &login
        username: ${{ params.username }}
        password: ${{ params.password }}
        ca: ${{ params.ca }}
      url: ${{ params.url }}/_cluster/health
      expect: status == 200 && fromJSON(body).status == "green"

  # This run ends by clearing the setting, which would lift somebody else's restriction.
  - name: Check that nobody has restricted shard allocation
    readOnly: true
    http:
      <<: *login
      url: ${{ params.url }}/_cluster/settings?flat_settings=true
      expect: >-
        status == 200 && all(values(fromJSON(body)), #["cluster.routing.allocation.enable"] in [nil, "all"])

  - name: Restart each node
    forEach: names(steps.nodes.objects)
    as: node
    steps:
      - name: Restart ${{ node }} with the replicas held in place
        temporary:
          - name: Allocate only primary shards
            repeatable: true
            http:
              <<: &setting
                <<: *login
                method: PUT
                url: ${{ params.url }}/_cluster/settings
                expect: status == 200 && fromJSON(body).acknowledged
              body: {persistent: {cluster.routing.allocation.enable: primaries}}
            undo:
              - name: Allocate all shards again
                repeatable: true
                http:
                  <<: *setting
                  body: {persistent: {cluster.routing.allocation.enable: null}}
        steps:
          # A flush changes no document and no setting.
          - name: Flush, so that recovery is short
            readOnly: true
            http:
              <<: *login
              method: POST
              url: ${{ params.url }}/_flush

          - name: Replace the pod
            restart:
              resource: pods
              name: ${{ node }}

          - name: Wait until the node has joined
            readOnly: true
            http:
              <<: *login
              url: ${{ params.url }}/_cat/nodes?format=json&h=name
              until: any(fromJSON(body), .name == node)

      - name: Wait until the shards have recovered
        readOnly: true
        timeout: ${{ params.recovery }}
        http:
          <<: *login
          url: ${{ params.url }}/_cluster/health
          until: fromJSON(body).status == "green"
outputs:
  restarted: ${{ names(steps.nodes.objects) }}
