package corpus

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/runbook/runbook/test/lab"
)

const etcdPod = `
apiVersion: v1
kind: Pod
metadata: {name: etcd-n1, namespace: openshift-etcd, labels: {k8s-app: etcd}}
spec: {nodeName: n1, containers: [{name: etcd, image: etcd}, {name: etcdctl, image: etcd}]}`

// The first member leads. IDs take all of 64 bits.
const etcdStatus = `[
{"Endpoint": "a", "Status": {"header": {"member_id": 11152829341231244409}, "leader": 11152829341231244409}},
{"Endpoint": "b", "Status": {"header": {"member_id": 2674246207235297731}, "leader": 11152829341231244409}},
{"Endpoint": "c", "Status": {"header": {"member_id": 17237436991929493444}, "leader": 11152829341231244409}}]`

func TestEtcdDefragment(t *testing.T) {
	w := newWorld(t)
	prometheus := lab.Prometheus(t)
	prometheus.Set(t, "etcd_mvcc_db_total_size_in_bytes", 100)
	prometheus.Set(t, "etcd_mvcc_db_total_size_in_use_in_bytes", 40)
	prometheus.Set(t, "etcd_server_has_leader", 3)
	w.Apply(t, etcdPod)
	w.WaitSettled(t, "openshift-etcd")

	var failing atomic.Value
	done := &diary{}
	do := func(what string) int {
		done.note("%s", what)
		if failing.Load() == what {
			return 1
		}
		return 0
	}
	w.Kubelet.OnJob(func(_ context.Context, call lab.Call) int { return do("backup on " + call.Pod.Spec.NodeName) })
	w.Kubelet.OnExec(func(_ context.Context, call lab.Call) int {
		switch command := strings.Join(call.Command, " "); {
		case strings.HasPrefix(command, "etcdctl endpoint status"):
			fmt.Fprint(call.Stdout, etcdStatus)
		case command == "etcdctl alarm list":
			fmt.Fprintln(call.Stdout, "memberID:2674246207235297731 alarm:NOSPACE")
		default:
			return do(strings.Join(call.Command[len(call.Command)-2:], " "))
		}
		return 0
	})
	runbook := example("etcd-defragment", "node=n1", "prometheus="+prometheus.URL, "rest=100ms")
	all := []string{"backup on n1", "--endpoints=b defrag", "--endpoints=c defrag", "--endpoints=a defrag", "alarm disarm"}

	for _, c := range []struct {
		name, failing string
		code          int
		done          []string
	}{
		{"the backup is first, and the leader last", "", 0, all},
		{"without a backup no member is touched", all[0], 1, all[:1]},
		{"after a member fails, the leader is spared", all[2], 1, all[:3]},
	} {
		w.sub(c.name, func(w world) {
			failing.Store(c.failing)
			w.JSON(c.code, runbook.run()...)
			w.equal("done", done.take(), c.done)
		})
	}

	w.sub("nothing begins without a majority", func(w world) {
		prometheus.Set(w.t, "etcd_server_has_leader", 1)
		w.JSON(3, runbook.run()...).Says("A majority of the members has a leader")
		w.equal("done", done.take(), []string(nil))
	})
}
