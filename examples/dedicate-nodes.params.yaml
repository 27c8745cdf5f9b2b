# runbook run dedicate-nodes -f examples/dedicate-nodes.params.yaml
nodes: [worker-1, worker-2]
labels: {example.com/role: batch}
taints: ["dedicated=batch:NoSchedule", "dedicated=batch:NoExecute"]
batch: 1
