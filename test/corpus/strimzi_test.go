package corpus

import (
	"fmt"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const podSet = `
apiVersion: core.strimzi.io/v1beta2
kind: StrimziPodSet
metadata: {name: %s, namespace: kafka, labels: {strimzi.io/kind: Kafka, strimzi.io/cluster: events}}
status: {pods: 1, readyPods: 1}`

func kafkaPod(set resident) string {
	return fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata:
  name: %[1]s-0
  namespace: kafka
  labels: {strimzi.io/controller-name: %[1]s}
  ownerReferences: [{apiVersion: core.strimzi.io/v1beta2, kind: StrimziPodSet, name: %[1]s, uid: %[2]s, controller: true}]
spec: {containers: [{name: kafka, image: kafka}]}`, set.GetName(), set.GetUID())
}

func TestStrimziRollingRestart(t *testing.T) {
	w := newWorld(t)
	w.define("kafka.strimzi.io/v1beta2", "Kafka", "kafkas", "Namespaced")
	sets := w.define("core.strimzi.io/v1beta2", "StrimziPodSet", "strimzipodsets", "Namespaced")
	w.Apply(t, `{apiVersion: kafka.strimzi.io/v1beta2, kind: Kafka, metadata: {name: events, namespace: kafka}, status: {conditions: [{type: Ready, status: "True"}]}}`)
	w.Apply(t, fmt.Sprintf(podSet+"\n---"+podSet, "brokers", "controllers"))
	for _, set := range w.residents(sets, "") {
		w.Apply(t, kafkaPod(set))
	}
	w.WaitSettled(t, "kafka")

	const request = "strimzi.io/manual-rolling-update"
	var fault atomic.Value // what goes wrong with the second set
	operator := &diary{}
	w.operate(sets, func(set resident) {
		second := set.GetName() == "controllers"
		if set.GetAnnotations()[request] != "true" || second && fault.Load() == "stuck" {
			return
		}
		if !second || fault.Load() != "dropped" {
			operator.note("%s", set.GetName())
			w.check(w.Client.CoreV1().Pods("kafka").Delete(t.Context(), set.GetName()+"-0", *metav1.NewDeleteOptions(0)))
			w.check(w.ApplyYAML(t.Context(), kafkaPod(set)))
		}
		set.merge("metadata: {annotations: {" + request + ": null}}")
	})

	for _, c := range []struct {
		name, fault string
		code        int
		says        string
		restarted   []string
	}{
		{"the sets restart in turn", "", 0, "succeeded", []string{"brokers", "controllers"}},
		{"a request that is not met is withdrawn", "stuck", 4, request, []string{"brokers"}},
		{"a request that is dropped is no success", "dropped", 4, "without restarting this pod", []string{"brokers"}},
	} {
		w.sub(c.name, func(w world) {
			fault.Store(c.fault)
			runbook := example("strimzi-rolling-restart", "namespace=kafka", "cluster=events", "patience="+shortPatience)
			w.JSON(c.code, w.reviewed(runbook).run()...).Says(c.says)
			w.equal("restarted", operator.take(), c.restarted)
			for _, set := range w.residents(sets, "") {
				w.equal("the request on "+set.GetName(), set.GetAnnotations()[request], "")
			}
		})
	}
}
