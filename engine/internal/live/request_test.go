package live

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/runbook/runbook/engine/internal/cluster"
)

func TestNoRequestThatMayChangeSomethingIsSentWithoutTheLock(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was asked for", r.URL) }))
	defer server.Close()
	c, err := newCluster(&rest.Config{Host: server.URL}, "test")
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range []cluster.Request{
		{Method: http.MethodGet, Endpoint: cluster.Endpoint{URL: server.URL}},
		{Method: http.MethodGet, Endpoint: cluster.Endpoint{URL: "/", Service: &cluster.Service{Namespace: "shop", Name: "web"}}, ReadOnly: true},
	} {
		_, err := c.Request(t.Context(), r)
		if !errors.Is(err, cluster.ErrLockLost) || errors.Is(err, cluster.ErrUncertain) {
			t.Errorf("%s: got %v, want a lock that is not held", r.Endpoint, err)
		}
	}
}
