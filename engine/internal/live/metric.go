package live

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	prometheus "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/runbook/runbook/engine/internal/cluster"
)

// maxMeasurement is the most bytes that the answer to a query may have.
const maxMeasurement = 8 << 20

// Measure implements cluster.Meter.
func (c *Cluster) Measure(ctx context.Context, at cluster.Endpoint, query string) ([]cluster.Series, error) {
	// Without a time, the server goes by its own clock.
	value, warnings, err := prometheus.NewAPI(querier{c, at}).Query(ctx, query, time.Time{})
	failure, answered := errors.AsType[*prometheus.Error](err)
	switch {
	case answered && failure.Type == prometheus.ErrBadResponse:
		return nil, errors.New("the answer is not that of Prometheus's API; check the address, which ends before /api/v1")
	case answered:
		return nil, fmt.Errorf("the query failed: %w", err)
	case err != nil:
		return nil, err
	case len(warnings) > 0:
		return nil, fmt.Errorf("the answer may be partial, since it comes with a warning: %s", strings.Join(warnings, "; "))
	}
	return seriesOf(value)
}

func seriesOf(value model.Value) (all []cluster.Series, _ error) {
	switch value := value.(type) {
	case *model.Scalar:
		return []cluster.Series{{Value: float64(value.Value)}}, nil
	case model.Matrix:
		return nil, errors.New("the query gives a range of values for each series; reduce it to one, as with max_over_time or rate")
	case model.Vector:
		for _, sample := range value {
			switch {
			case sample == nil, sample.Histogram == nil && sample.Timestamp == 0:
				return nil, errors.New("the answer has a series without a value")
			case sample.Histogram != nil:
				return nil, errors.New("the query gives a histogram; reduce it to a number, as with histogram_quantile or histogram_count")
			}
			labels := make(map[string]string, len(sample.Metric))
			for name, text := range sample.Metric {
				labels[string(name)] = string(text)
			}
			all = append(all, cluster.Series{Name: sample.Metric.String(), Labels: labels, Value: float64(sample.Value)})
		}
		return all, nil
	}
	return nil, errors.New("the answer has no result")
}

// A querier carries the requests of Prometheus's client, under the rules of Request.
type querier struct {
	cluster *Cluster
	at      cluster.Endpoint
}

func (querier) URL(path string, _ map[string]string) *url.URL { return &url.URL{Path: path} }

// Do sends the client's form as a GET, so that the right to read is enough.
func (q querier) Do(ctx context.Context, req *http.Request) (*http.Response, []byte, error) {
	form := []byte(req.URL.RawQuery)
	if req.Body != nil {
		form, _ = io.ReadAll(req.Body) // it is in memory
	}
	at := q.at
	base, given, _ := strings.Cut(at.URL, "?")
	at.URL = strings.TrimSuffix(base, "/") + req.URL.Path
	// Thanos would otherwise answer from those of its stores that it can reach.
	at = at.WithQuery(string(form)).WithQuery("partial_response=false").WithQuery(given)

	answer, err := q.cluster.Request(ctx, cluster.Request{Endpoint: at, Method: http.MethodGet, ReadOnly: true, Limit: maxMeasurement + 1})
	switch {
	case err != nil:
		return nil, nil, fmt.Errorf("there is no answer: %w", err)
	case len(answer.Body) > maxMeasurement:
		return nil, nil, fmt.Errorf("the answer is longer than the limit of %d MiB; have the query give fewer series, as with sum or max", maxMeasurement>>20)
	case answer.Redirect() != "":
		return nil, nil, fmt.Errorf("the answer is a redirect to %s, which is not followed; give that address, or a token if it is a login", answer.Redirect())
	case answer.Status != http.StatusOK && answer.Status != http.StatusBadRequest && answer.Status != http.StatusUnprocessableEntity:
		return nil, nil, fmt.Errorf("the query failed with the status %d: %s", answer.Status, answer.Body)
	}
	return &http.Response{StatusCode: answer.Status, Body: http.NoBody}, answer.Body, nil
}
