package actions

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/runbook/runbook/test/drive"
)

func TestHTTPThroughAService(t *testing.T) {
	w := newWorld(t)
	w.sub("the request arrives as it was written, and only in a run", func(w world) {
		s := w.service("plain", answering(http.StatusOK, "done"))
		runbook := w.runbook(`
vars: {odd: "a?b#c%%41 d"}
steps:
- {name: Root, readOnly: true, http: {service: {name: plain, port: http}}}
- name: Put
  id: put
  irreversible: true
  http:
    service: {namespace: shop, name: plain, port: 8080, path: "/things/${{ vars.odd }}/?q=${{ vars.odd }}"}
    method: PUT
    query: {path: other, timeout: 1ms, watch: true}
    headers: {X-Note: hello}
    body: as it is
outputs: {body: "${{ steps.put.body }}"}`)
		w.JSON(0, "plan", runbook, "-n", "shop")
		w.had(s)
		w.equal("the answer", w.run(0, runbook).Outputs["body"], "done")
		hits := w.had(s, "GET /", "PUT /things/a%3Fb%23c%2541%20d/?q=a%3Fb%23c%2541%20d&path=other&timeout=1ms&watch=true")
		w.equal("the body", hits[1].body, "as it is")
		w.equal("the header", hits[1].Header.Get("X-Note"), "hello")
	})

	w.sub("neither a Retry-After nor a lost answer has it sent again", func(w world) {
		busy := w.service("busy", func(out http.ResponseWriter, _ *http.Request) {
			out.Header().Set("Retry-After", "1")
			out.WriteHeader(http.StatusTooManyRequests)
		})
		w.fails(w.runbook(`steps: [{name: Act, irreversible: true, http: {service: {name: busy, port: http}, method: POST}}]`), "status 429")
		w.had(busy, "POST /")
		rude := w.service("rude", hangingUp)
		w.fails(w.runbook(`steps: [{name: Act, irreversible: true, http: {service: {name: rude, port: http}, method: DELETE, expect: 503}}]`), "its answer was lost")
		w.had(rude, "DELETE /")
	})

	w.sub("the API server's refusal does not pass for the Service's answer", func(w world) {
		w.Apply(w.t, "{apiVersion: v1, kind: Service, metadata: {name: empty, namespace: shop}, spec: {ports: [{port: 80}]}}")
		for _, service := range []string{"name: absent", "name: absent, port: 80", "name: empty", "name: empty, port: 81", "name: empty, scheme: https"} {
			run := w.fails(w.runbook(`steps: [{name: Act, irreversible: true, http: {service: {%s}, method: DELETE, expect: [404, 503]}}]`, service), "nothing was run")
			w.leftItsRequest(run, "not-begun")
		}
	})

	w.sub("a redirect cannot lead the cluster's login out of the Service", func(w world) {
		s := w.service("moved", func(out http.ResponseWriter, r *http.Request) {
			if target := map[string]string{"/old": "/new", "/out": "../../../../../../version"}[r.URL.Path]; target != "" {
				out.Header().Set("Location", target)
				out.WriteHeader(http.StatusFound)
			}
		})
		w.fails(w.runbook(`steps:
- {name: Moved, readOnly: true, http: {service: {name: moved, port: http, path: /old}}}
- {name: Out, readOnly: true, http: {service: {name: moved, port: http, path: /out}}}`), "step 2", "status 302")
		w.had(s, "GET /old", "GET /new", "GET /out")
	})

	w.sub("it takes the verb of its method on that port", func(w world) {
		s := w.service("guarded", answering(http.StatusOK, ""))
		grant := func(verb string) {
			w.Apply(w.t, fmt.Sprintf(`
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: caller}
rules:
- {apiGroups: ["", coordination.k8s.io], resources: [secrets, leases, events, namespaces], verbs: ["*"]}
- {apiGroups: [""], resources: [services/proxy], resourceNames: ["guarded:8080"], verbs: [%s]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: caller}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: caller}
subjects: [{kind: ServiceAccount, namespace: shop, name: caller}]
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: caller, namespace: shop}}`, verb))
		}
		runbook := w.runbook(`steps: [{name: Act, irreversible: true, http: {service: {name: guarded, port: 8080}, method: PUT, expect: [200, 403]}}]`)
		grant("get")
		w.User = drive.User{T: w.t, Kubeconfig: w.KubeconfigForServiceAccount(w.t, "shop", "caller")}
		w.Run("run", runbook, "-n", "shop", "--yes").Exits(3).Says(`update services/proxy "guarded:8080"`)
		w.leftItsRequest(w.Run("run", runbook, "-n", "shop", "--yes", "--skip-rehearsal", "-o", "json").Result(), "not-begun")
		w.had(s)
		grant("update")
		w.run(0, runbook)
		w.equal("the login at the Service", w.had(s, "PUT /")[0].Header.Get("Authorization"), "")

		direct := w.site(answering(http.StatusOK, ""))
		w.run(0, w.runbook(`steps: [{name: Ask, readOnly: true, http: {url: %q}}]`, direct.URL))
		w.equal("the login at a URL", w.had(direct, "GET /")[0].Header.Get("Authorization"), "")
	})
}
