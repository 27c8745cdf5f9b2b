package actions

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"unicode/utf8"
)

func TestHTTP(t *testing.T) {
	w := newWorld(t)
	w.sub("a plan sends nothing, and a run keeps each value in its place", func(w world) {
		s := w.site(answering(http.StatusCreated, `{"id": "a/b?c#d"}`))
		runbook := w.runbook(`
params: {base: {type: string}, odd: {type: string, default: "a&b=c#d /é"}}
steps:
- name: Create
  id: made
  irreversible: true
  http:
    method: POST
    url: ${{ params.base }}/things?note=${{ params.odd }}
    query: {filter: [x, "${{ params.odd }}"]}
    headers: {X-Note: "${{ params.odd }}"}
    body: {text: "${{ params.odd }}", reset: null, n: 3}
- name: Read
  readOnly: true
  http: {url: "${{ params.base }}/things/${{ fromJSON(steps.made.body).id }}", expect: [200, 201]}
outputs: {status: "${{ steps.made.status }}", length: "${{ steps.made.headers['Content-Length'] }}"}`)
		plan := w.JSON(0, "plan", runbook, "--set", "base="+s.URL+"/")
		w.equal("the planned step", plan.Steps[0].Status, "unverified")
		w.had(s)

		run := w.run(0, runbook, "--set", "base="+s.URL+"/")
		hits := w.had(s, "POST /things?note=a%26b%3Dc%23d%20%2F%C3%A9&filter=x&filter=a%26b%3Dc%23d+%2F%C3%A9", "GET /things/a%2Fb%3Fc%23d")
		w.equal("the body", hits[0].body, `{"n":3,"reset":null,"text":"a&b=c#d /é"}`)
		w.equal("the type", hits[0].Header.Get("Content-Type"), "application/json")
		w.equal("the header", hits[0].Header.Get("X-Note"), "a&b=c#d /é")
		w.equal("the status", run.Outputs["status"], 201.0)
		w.equal("the length", run.Outputs["length"], "17")
	})

	w.sub("an unexpected answer shows a short, printable start", func(w world) {
		s := w.site(answering(http.StatusConflict, "busy\x1b[2J\xff\n"+strings.Repeat("x", 5000)))
		run := w.fails(w.runbook(`steps: [{name: Ask, readOnly: true, http: {url: %q}}]`, s.URL), "should be 2xx", "status 409", "busy [2J")
		if len(run.Reason) > 1000 {
			w.t.Errorf("the reason has %d bytes", len(run.Reason))
		}
		w.run(0, w.runbook(`steps: [{name: Ask, readOnly: true, http: {url: %q, expect: 409}}]`, s.URL))
		w.fails(w.runbook(`steps: [{name: Ask, readOnly: true, http: {url: %q, expect: status == 409 && body == ""}}]`, s.URL), "is false")
	})

	w.sub("until sits out failures, and can wait for a status", func(w world) {
		var calls atomic.Int64
		answers := []http.HandlerFunc{hangingUp, answering(503, "<html>"), answering(200, `{"ok": false}`), answering(200, `{"ok": true}`), answering(404, "")}
		s := w.site(func(out http.ResponseWriter, r *http.Request) { answers[calls.Add(1)-1](out, r) })
		w.run(0, w.runbook(`steps:
- {name: Ready, readOnly: true, http: {url: "%s/ready", until: fromJSON(body).ok}}
- {name: Gone, readOnly: true, http: {url: "%[1]s/gone", until: status == 404}}`, s.URL))
		w.had(s, "GET /ready", "GET /ready", "GET /ready", "GET /ready", "GET /gone")

		never := w.site(answering(200, "red"))
		w.fails(w.runbook(`steps: [{name: Green, readOnly: true, timeout: 1s, http: {url: %q, until: body == "green"}}]`, never.URL), "timed out", "the body: red")
	})

	w.sub("a lost answer is not asked for again", func(w world) {
		s := w.site(func(out http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/act" {
				hangingUp(out, r)
			}
		})
		run := w.fails(w.runbook(`steps:
- {name: Connect, readOnly: true, http: {url: "%s/look"}}
- {name: Act, irreversible: true, http: {url: "%[1]s/act"}}`, s.URL), "its answer was lost")
		w.leftItsRequest(run, "begun")
		w.had(s, "GET /look", "GET /act")
	})

	w.sub("only a read-only request follows a redirect, and only within its address", func(w world) {
		elsewhere := w.site(answering(200, ""))
		s := w.site(func(out http.ResponseWriter, r *http.Request) {
			targets := map[string]string{"/old": "/new", "/away": elsewhere.URL}
			if target := targets[r.URL.Path]; target != "" {
				http.Redirect(out, r, target, http.StatusTemporaryRedirect)
			}
		})
		w.fails(w.runbook(`steps:
- {name: Moved, readOnly: true, http: {url: "%s/old", token: open-sesame}}
- {name: Away, readOnly: true, http: {url: "%[1]s/away", token: open-sesame}}`, s.URL), "It redirects to "+elsewhere.URL)
		w.fails(w.runbook(`steps: [{name: Act, irreversible: true, http: {url: "%s/old", method: POST}}]`, s.URL), "status 307")
		hits := w.had(s, "GET /old", "GET /new", "GET /away", "POST /old")
		w.equal("the token", hits[1].Header.Get("Authorization"), "Bearer open-sesame")
		w.equal("the login without a token", hits[3].Header.Get("Authorization"), "")
		w.had(elsewhere)
	})

	w.sub("an endless body is cut, though not inside a secret", func(w world) {
		s := w.site(func(out http.ResponseWriter, r *http.Request) {
			for r.Context().Err() == nil {
				fmt.Fprint(out, strings.Repeat("é-open-sesame-and-more", 100))
			}
		})
		run := w.run(0, w.runbook(`
steps: [{name: Read, id: read, readOnly: true, http: {url: %q, token: open-sesame-and-more}}]
outputs: {body: "${{ steps.read.body }}"}`, s.URL))
		body := run.Outputs["body"].(string)
		if !utf8.ValidString(body) || len(body) > 1<<20 || body != "(secret)" && !strings.HasSuffix(body, "[cut: the body is longer than 1 MiB]") {
			w.t.Errorf("the body has %d bytes, and ends in %q", len(body), body[max(0, len(body)-80):])
		}
		w.hides(run, "open-")
	})
}

func TestHTTPCredentials(t *testing.T) {
	w := newWorld(t)
	echo := func(out http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/echo" {
			out.WriteHeader(http.StatusUnauthorized)
			fmt.Fprint(out, r.Header.Get("Authorization"), " ", r.Header.Get("X-Api-Key"), " ", r.URL.RawQuery)
		}
	}
	w.sub("they are secret, however they are given", func(w world) {
		s := w.site(echo)
		runbook := w.runbook(`
params: {key: {type: string}, hidden: {type: string, secret: true}}
steps:
- {name: Literal, readOnly: true, http: {url: %q, token: written-token}}
- {name: Basic, readOnly: true, http: {url: %[1]q, username: ann, password: written-password}}
- name: Headers
  readOnly: true
  http:
    url: %[1]s/echo?q=${{ params.hidden }}
    headers: {authorization: ApiKey written-header, X-Api-Key: "${{ params.key }}"}`, s.URL)
		args := []string{"--set", "key=undeclared-key", "--set", "hidden=needs&escaping"}
		secrets := []string{"written-", "undeclared-key", "escaping"}
		plan := w.Run(append([]string{"plan", runbook, "-o", "json"}, args...)...).Exits(0)
		for _, secret := range secrets {
			if strings.Contains(plan.Stdout+plan.Stderr, secret) {
				w.t.Errorf("%q shows in %s", secret, plan)
			}
		}
		for _, more := range [][]string{nil, {"--skip-rehearsal"}} {
			run := w.run(1, runbook, append(args, more...)...)
			run.Says("status 401")
			w.hides(run, secrets...)
		}
		hits := s.seen()
		user, password, _ := hits[1].BasicAuth()
		w.equal("the login", user+":"+password, "ann:written-password")
		w.equal("the key", hits[2].Header.Get("X-Api-Key"), "undeclared-key")
	})

	w.sub("they come from Secrets and ConfigMaps", func(w world) {
		s := w.secureSite(echo)
		w.Apply(w.t, fmt.Sprintf(`
{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: shop}, stringData: {token: "stored-token\n", ca.crt: %q}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: trust, namespace: shop}, data: {ca.crt: %[1]q}}`, s.CA))
		run := w.fails(w.runbook(`steps:
- {name: Written, readOnly: true, http: {url: %q, ca: %q}}
- {name: Secret, readOnly: true, http: {url: %[1]q, caSecret: {name: login, key: ca.crt}}}
- {name: Both, readOnly: true, http: {url: "%[1]s/echo", tokenSecret: {name: login, key: token}, caConfigMap: {name: trust, key: ca.crt}}}`, s.URL, s.CA), "status 401")
		w.hides(run, "stored-token")
		w.equal("the token", w.had(s, "GET /", "GET /", "GET /echo")[2].Header.Get("Authorization"), "Bearer stored-token")

		misspelt := w.runbook(`steps: [{name: Ask, readOnly: true, http: {url: %q, tokenSecret: {name: login, key: tokne}}}]`, s.URL)
		w.Run("run", misspelt, "-n", "shop", "--yes").Exits(3).Says(`secret shop/login has no value under the key "tokne"`)
	})

	w.sub("nothing is sent to a server that is not trusted", func(w world) {
		s := w.secureSite(echo)
		run := w.fails(w.runbook(`steps: [{name: Act, irreversible: true, http: {url: %q, method: POST}}]`, s.URL), "nothing was run", "caSecret")
		w.leftItsRequest(run, "not-begun")
		w.had(s)
	})
}
