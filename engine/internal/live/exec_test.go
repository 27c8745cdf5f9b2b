package live

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/runbook/runbook/engine/internal/cluster"
)

func TestNoCommandIsSentWithoutTheLock(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("the server got %s %s", r.Method, r.URL)
	}))
	defer server.Close()
	c, err := newCluster(&rest.Config{Host: server.URL}, "test")
	if err != nil {
		t.Fatal(err)
	}
	in := cluster.Container{Pod: cluster.Ref{Resource: cluster.Pods, Namespace: "shop", Name: "db-0"}}
	_, err = c.Exec(t.Context(), cluster.Command{In: in, Args: []string{"ls"}, Stdout: io.Discard, Stderr: io.Discard})
	if !errors.Is(err, cluster.ErrLockLost) || !errors.Is(err, cluster.ErrNotRun) {
		t.Errorf("got %v", err)
	}
}
