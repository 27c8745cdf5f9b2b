package step

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/eval"
	"github.com/runbook/runbook/engine/internal/spec"
)

// HTTP sends one request.
type HTTP struct {
	Endpoint
	Method string              `json:"method" enum:"GET,HEAD,POST,PUT,PATCH,DELETE" doc:"The method; by default GET."`
	Query  map[string][]string `json:"query" doc:"Parameters to add to the query, each with a value or a list of them."`
	Body   any                 `json:"body" doc:"Text, which is sent as it is, or a map or a list, which is sent as JSON."`
	Expect spec.Expectation    `json:"expect" sees:"status headers body" doc:"A status, a list of them, or an expression that the answer must meet. By default any 2xx passes."`
	Until  spec.Expr           `json:"until" sees:"status headers body" doc:"Repeats a readOnly request until this holds, through failures too. If it reads status, expect has no default."`
}

var httpOutputs = eval.Names{"status": {Kind: eval.Int}, "headers": {Kind: eval.Map, Elem: &eval.Type{Kind: eval.String}}, "body": {Kind: eval.String}}

// Check demands a method for a body, since tools differ in what they take it to be.
func (h *HTTP) Check(given spec.Given) error {
	if given("body") > given("method") {
		return spec.Faultf("body", "a request with a body needs a method, such as POST or PUT")
	}
	return h.Endpoint.Check(given)
}

// Validate checks the statuses and the endpoint.
func (h *HTTP) Validate() error {
	for _, status := range h.Expect.Numbers {
		if status < 200 || status > 599 {
			return spec.Faultf("expect", "%d is not the status of an answer; give one from 200 to 599", status)
		}
	}
	return h.Endpoint.Validate()
}

// Run implements Action.
func (h *HTTP) Run(ctx context.Context, r Runner) (Outputs, error) {
	at, err := h.resolve(ctx, r)
	if err != nil {
		return nil, err
	}
	switch h.Body.(type) {
	case map[string]any, []any:
		if at.Header.Get("Content-Type") == "" {
			at.Header.Set("Content-Type", "application/json")
		}
	}
	at = at.WithQuery(url.Values(h.Query).Encode())
	request := effect.Request{
		Request: cluster.Request{Endpoint: at, Method: cmp.Or(h.Method, http.MethodGet), Body: eval.Text(h.Body)},
		Spec:    h.describe(r, at), Expect: h.expected,
	}
	request.Spec["method"] = request.Method
	if h.Body != nil {
		request.Spec["body"] = h.Body
	}
	if h.Until.IsSet() {
		request.Until = h.awaited
	}
	var outputs Outputs
	err = r.Do(ctx, request.Work(&outputs))
	return outputs, err
}

func succeeded(answer Outputs) bool { return answer["status"].(int64)/100 == 2 }

func (h *HTTP) expected(answer Outputs) (string, error) {
	switch {
	case h.Expect.IsSet():
		return falseOf(h.Expect.Expr, answer)
	case h.Expect.Numbers != nil:
		if slices.Contains(h.Expect.Numbers, answer["status"].(int64)) {
			return "", nil
		}
		return "the status should be " + strings.ReplaceAll(strings.Trim(fmt.Sprint(h.Expect.Numbers), "[]"), " ", " or "), nil
	case succeeded(answer), h.Until.IsSet() && h.Until.Uses("status"):
		return "", nil
	}
	return "the status should be 2xx", nil
}

// awaited goes on waiting if the expression cannot read an error page.
func (h *HTTP) awaited(answer Outputs) (string, error) {
	fault, err := falseOf(h.Until, answer)
	if err != nil && !succeeded(answer) {
		return fmt.Sprintf("`%s` cannot be evaluated", h.Until), nil
	}
	return fault, err
}

// falseOf says that an expression is false of an answer, if it is.
func falseOf(e spec.Expr, answer Outputs) (string, error) {
	holds, err := e.Holds(e.Scope.With("status", answer["status"]).With("headers", answer["headers"]).With("body", answer["body"]))
	if holds || err != nil {
		return "", err
	}
	return fmt.Sprintf("`%s` is false", e), nil
}
