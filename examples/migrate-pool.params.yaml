# runbook run migrate-pool -f examples/migrate-pool.params.yaml
from: pool=old
to: pool=new
# The new pool keeps other pods off with this taint.
tolerations: ["dedicated=shop:NoSchedule"]
batch: 2
