package txntest

import (
	"context"
	"errors"
	"net/http"

	"github.com/runbook/runbook/engine/internal/cluster"
)

// A Web is what answers a Cluster's requests and queries. Without one of its functions,
// every request gets an empty 200, and no query has data.
type Web struct {
	Answer  func(cluster.Request) cluster.Response
	Measure func(query string) ([]cluster.Series, error)
}

// Request implements txn.World. Intercept sees the request, and its error is a lost answer.
func (p *Process) Request(_ context.Context, r cluster.Request) (*cluster.Response, error) {
	if err := context.Cause(p.alive); err != nil {
		return nil, &cluster.RequestError{Err: err}
	}
	answers := make(chan cluster.Response, 1)
	err := p.request(Request{Send: func() error {
		answer := cluster.Response{Status: http.StatusOK}
		if p.cluster.Web.Answer != nil {
			answer = p.cluster.Web.Answer(r)
		}
		answers <- answer
		return nil
	}})
	if err != nil {
		return nil, &cluster.RequestError{Err: err, Sent: true}
	}
	return new(<-answers), nil
}

// Measure implements txn.World.
func (p *Process) Measure(_ context.Context, _ cluster.Endpoint, query string) ([]cluster.Series, error) {
	if p.cluster.Web.Measure == nil {
		return nil, context.Cause(p.alive)
	}
	series, err := p.cluster.Web.Measure(query)
	return series, errors.Join(err, context.Cause(p.alive))
}
