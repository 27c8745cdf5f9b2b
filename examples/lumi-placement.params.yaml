# runbook run lumi-placement -f examples/lumi-placement.params.yaml
release: lumi
namespace: lumi
chart: ./lumi-1.4.0.tgz
nodeTypes:
  coordinator:
    nodes: [worker-4]
    taint: imply.io/agent=true:NoExecute
  ingest:
    nodes: [worker-5]
    label: imply.io/server_type=ingest-local-disk-high-mem
    taint: imply.io/ingest=true:NoExecute
  data:
    topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          # Use the labels that your release gives its data pods.
          matchLabels: {app.kubernetes.io/component: data}
