# runbook run release-nodes -f examples/release-nodes.params.yaml
nodes: [worker-1, worker-2]
labels: {example.com/role: batch}
# A key alone stands for its taints of every value and effect.
taints: [dedicated]
