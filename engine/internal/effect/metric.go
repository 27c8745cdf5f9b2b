package effect

import (
	"context"
	"fmt"
	"net/http"

	"github.com/runbook/runbook/engine/internal/cluster"
)

// Measure is the work of asking Prometheus once. It fills in the series, and journals
// nothing, since nothing changes.
func Measure(at cluster.Endpoint, query string, series *[]cluster.Series) Work {
	return func(ctx context.Context, s *Step) error {
		if at.Service != nil {
			s.Needs.Require(at.Service.Access(http.MethodGet))
		}
		found, err := s.Aside.Measure(ctx, at, query)
		if err != nil {
			return fmt.Errorf("%s: %w", at, shorten(err, s.Secrets))
		}
		for i := range found {
			found[i].Name = excerpt(found[i].Name, s.Secrets)
		}
		*series = found
		return nil
	}
}
