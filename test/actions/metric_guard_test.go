package actions

import (
	"fmt"
	"testing"

	"github.com/runbook/runbook/test/lab"
)

func TestGuardsStopARunInMidStep(t *testing.T) {
	w := newWorld(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: flags, namespace: shop}}")
	p := lab.Prometheus(t)
	w.Serve(t, "shop", "prometheus", 9090, p.Handler())
	metric := fmt.Sprintf("metric: {url: %q, query: errors, that: value < 0.01}", p.URL)
	const request = `readOnly: true, http: {service: {name: prometheus, port: 9090, path: /api/v1/query}, query: {query: errors < 0.01},
    expect: status == 200 && len(fromJSON(body).data.result) > 0}`
	guarded := func(w world, check string) string {
		return w.runbook(`
guards:
- {name: Errors stay low, every: 200ms, %s}
steps:
- {name: Switch on, label: {resource: configmaps, name: flags, set: {feature: "on"}}}
- {name: Soak, pause: {for: 1h}}`, check)
	}
	raise := func(w world) { p.Set(w.t, "errors", 0.5) }

	for _, test := range []struct {
		name, check string
		spoil       func(world)
		reason      string
	}{
		{"a metric that rises", metric, raise, "is 0.5, so `value < 0.01` is false"},
		{"an answer that changes", request, raise, "the answer has the status 200"},
		{"a Prometheus that is gone", metric, func(world) { p.Stop() }, "there is no answer"},
	} {
		w.sub(test.name, func(w world) {
			p.Set(w.t, "errors", 0)
			run := w.Start("run", guarded(w, test.check), "-n", "shop", "--yes")
			run.AwaitLog("name=Soak")
			w.equal("the label", w.kubectl("get", "configmap", "flags", "-o", "jsonpath={.metadata.labels.feature}"), "on")
			test.spoil(w)
			run.Wait().Exits(1).Says("Errors stay low", test.reason)
			w.equal("the label", w.kubectl("get", "configmap", "flags", "-o", "jsonpath={.metadata.labels.feature}"), "")
		})
	}

	w.sub("one that does not hold at the start lets nothing be written", func(w world) {
		w.run(refused, guarded(w, metric)).Says("there is no answer")
	})
}
