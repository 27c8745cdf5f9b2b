package actions

import (
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"

	"github.com/runbook/runbook/test/lab"
)

func TestMetric(t *testing.T) {
	w := newWorld(t)
	p := lab.Prometheus(t)
	p.Set(t, `errors{app="web"}`, 0.001)
	p.Set(t, `errors{app="db"}`, 1)
	p.Set(t, "broken", math.NaN())
	check := func(w world, url, fields string) string {
		return w.runbook(`steps: [{name: Check, timeout: 5s, metric: {url: %q, %s}}]`, url, fields)
	}

	w.sub("each series and a scalar are checked, in a run alone", func(w world) {
		front := w.site(p.Handler().ServeHTTP)
		w.Serve(w.t, "shop", "prometheus", 9090, p.Handler())
		runbook := w.runbook(`steps:
- {name: Each, metric: {url: "%s/?tenant=a", token: open-sesame, query: errors, that: 'labels.app == "web" ? value < 0.01 : value == 1'}}
- {name: Scalar, metric: {url: %q, query: 1 + 1, that: "value in [2, 3] && value != 3 && value * 2 >= 4 && len(labels) == 0"}}
- {name: Infinite, metric: {url: %[2]q, query: 1 / 0, that: value > 5}}
- {name: Service, metric: {service: {name: prometheus, port: 9090}, query: 'sum(errors{app=~"w.+"})', that: value == 0.001}}`, front.URL, p.URL)
		w.equal("the planned step", w.JSON(0, "plan", runbook, "-n", "shop").Steps[0].Status, "unverified")
		w.had(front)
		run := w.run(0, runbook)
		w.equal("the step", run.Steps[0].Status, "passed")
		hits := w.had(front, "GET /api/v1/query?query=errors&partial_response=false&tenant=a")
		w.equal("the token", hits[0].Header.Get("Authorization"), "Bearer open-sesame")
		w.hides(run, "open-sesame")
	})

	for name, test := range map[string]struct{ fields, reason string }{
		"one bad series": {"query: errors, that: value < 0.01", `errors{app="db", instance="lab", job="lab"} is 1, so ` + "`value < 0.01` is false"},
		"no data":        {"query: absent_errors, that: value < 1", "there is no data for `absent_errors`"},
		"NaN":            {"query: broken, that: value != 1", "is NaN, which is never a pass"},
		"a NaN scalar":   {"query: scalar(errors), that: 'true'", "`scalar(errors)` is NaN"},
		"a range":        {"query: 'errors[1m]', that: 'true'", "a range of values"},
		"a bad query":    {"query: 'errors{', that: 'true'", "the query failed: bad_data"},
	} {
		w.sub(name+" is no pass", func(w world) { w.fails(check(w, p.URL, test.fields), test.reason) })
	}

	w.sub("nor is an answer that cannot be trusted", func(w world) {
		const vector = `{"status": "success", "data": {"resultType": "vector", "result": [%s]}%s}`
		const sample = `{"metric": {}, "value": [1, "0"]}`
		elsewhere := w.site(p.Handler().ServeHTTP)
		for reason, handler := range map[string]http.HandlerFunc{
			"may be partial, since it comes with a warning: a store is down": answering(200, fmt.Sprintf(vector, sample, `, "warnings": ["a store is down"]`)),
			"gives a histogram":            answering(200, fmt.Sprintf(vector, `{"metric": {}, "histogram": [1, {"count": "1", "sum": "1"}]}`, "")),
			"a series without a value":     answering(200, fmt.Sprintf(vector, `{"metric": {}}`, "")),
			"longer than the limit":        answering(200, fmt.Sprintf(vector, strings.Repeat(sample+",", 300_000)+sample, "")),
			"not that of Prometheus's API": answering(200, "<html>"),
			"the status 503: try later":    answering(503, "try later"),
			"is a redirect":                http.RedirectHandler(elsewhere.URL+"/api/v1/query?query=0", http.StatusFound).ServeHTTP,
		} {
			w.fails(check(w, w.site(handler).URL, "query: errors, that: 'true', token: open-sesame"), reason)
		}
		w.had(elsewhere)
	})

	w.sub("for outlasts the timeout, and ends at the first bad look", func(w world) {
		p.Set(w.t, "latency", 1)
		front := w.site(p.Handler().ServeHTTP)
		w.run(0, w.runbook(`steps: [{name: Soak, timeout: 2s, metric: {url: %q, query: latency, that: value < 2, for: 2500ms}}]`, front.URL))
		before := len(front.seen())
		if before < 3 {
			w.t.Errorf("there were %d looks", before)
		}
		soak := w.Start("run", check(w, front.URL, "query: latency, that: value < 2, for: 30s"), "--yes")
		lab.Eventually(w.t, func() error {
			if len(front.seen()) == before {
				return fmt.Errorf("there has been no look after the first %d", before)
			}
			return nil
		})
		p.Set(w.t, "latency", 3)
		soak.Wait().Exits(1).Says("is 3, so `value < 2` is false")
	})
}
