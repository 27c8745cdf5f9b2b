package live

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/runbook/runbook/engine/internal/cluster"
)

// fewAttempts bounds the repeats of a failure that seldom passes.
const fewAttempts = 5

// An attempt is one try at a request, with its answer or its error.
type attempt struct {
	req *http.Request
	// earlier counts the request's attempts before this one, the first of which began then.
	earlier int
	began   time.Time

	resp *http.Response
	err  error
}

// status is 0 without an answer.
func (a attempt) status() int {
	if a.resp == nil {
		return 0
	}
	return a.resp.StatusCode
}

func (a attempt) stillWanted() bool { return a.req.Context().Err() == nil }

func (a attempt) canResend() bool {
	return a.stillWanted() && (a.req.Body == nil || a.req.GetBody != nil)
}

// metOutage also covers a load balancer, which answers for a server that is away.
func (a attempt) metOutage() bool {
	return a.err != nil && a.stillWanted() || a.status() >= http.StatusBadGateway
}

func (a attempt) metSilence() bool {
	return errors.Is(a.err, context.DeadlineExceeded) && a.stillWanted()
}

// metBudget reports whether a 429 is about one pod rather than the server's load.
func (a attempt) metBudget() bool {
	return a.status() == http.StatusTooManyRequests && a.req.Method == http.MethodPost && strings.HasSuffix(a.req.URL.Path, "/eviction")
}

// forbiddenByRoles reports whether RBAC refused the request, rather than admission.
func (a attempt) forbiddenByRoles() bool {
	if a.status() != http.StatusForbidden {
		return false
	}
	refusal, _ := readBody(a.resp.Body) // the caller gets as much as there was
	a.resp.Body = buffered{bytes.NewBuffer(refusal)}
	return cluster.DeniedByRoles(string(refusal))
}

// repeatable reports whether the failure may pass, and cannot have stored anything.
func (a attempt) repeatable() bool {
	switch {
	case errors.Is(a.err, cluster.ErrLockLost):
		return false
	case a.err != nil:
		network, ok := errors.AsType[*net.OpError](a.err)
		return !stores(a.req) || ok && network.Op == "dial"
	case a.status() == http.StatusTooManyRequests:
		return !a.metBudget()
	case a.status() == http.StatusUnauthorized:
		return a.earlier < fewAttempts // with credentials that are read afresh
	case a.status() < http.StatusInternalServerError, stores(a.req):
		return false
	case a.req.Method == http.MethodGet && !strings.Contains(a.req.URL.Path, "/openapi/"):
		return true
	}
	// A dry run that keeps failing has met a broken webhook or admission plugin.
	return a.earlier < fewAttempts
}
