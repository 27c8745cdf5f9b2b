data:
  replicas: 2
  nodeSelector: {}
  affinity: {}
  tolerations: []
  topologySpreadConstraints: []

virtual:
  replicas: 1
  nodeSelector: {}
  affinity: {}
  tolerations: []
  topologySpreadConstraints: []

coordinator:
  replicas: 1
  nodeSelector: {}
  affinity: {}
  tolerations: []
  topologySpreadConstraints: []

broker:
  replicas: 1
  nodeSelector: {}
  affinity: {}
  tolerations: []
  topologySpreadConstraints: []

ingest:
  replicas: 1
  nodeSelector: {}
  affinity: {}
  tolerations:
    - {key: imply.io/ingest, operator: Exists, effect: NoExecute}
  topologySpreadConstraints: []

gateway:
  replicas: 1

image: example.com/lumi

license:
  key: evaluation

hook:
  enabled: false
  # A ConfigMap is done at once. A Job is done when a test ends its pod.
  kind: ConfigMap
  events: pre-upgrade
  deletePolicy: hook-succeeded
