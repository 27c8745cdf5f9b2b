package live

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/runbook/runbook/engine/internal/cluster"
)

// throughProxy sends a request to a Service by way of the API server.
func (c *Cluster) throughProxy(ctx context.Context, r cluster.Request) (*cluster.Response, error) {
	via, err := c.routeTo(*r.Service)
	if err != nil {
		return nil, &cluster.RequestError{Err: err}
	}
	answer, err := c.sendVia(ctx, via, r)
	if err != nil {
		return nil, err
	}
	if err := proxyFailure(answer); err != nil {
		return nil, err
	}
	return answer, nil
}

func (c *Cluster) routeTo(service cluster.Service) (route, error) {
	server, err := url.Parse(c.Config.Host)
	if err != nil {
		return route{}, err
	}
	server.Path = path.Join("/", server.Path, "api/v1/namespaces", service.Namespace, "services", service.ProxyName(), "proxy")
	base, err := unshared(c.direct)
	if err != nil {
		return route{}, err
	}
	transport, err := rest.HTTPWrappersForConfig(c.direct, base)
	return route{transport: transport, prefix: *server}, err
}

// unshared returns a transport to the API server that uses no connection twice.
func unshared(config *rest.Config) (_ http.RoundTripper, err error) {
	if config.Transport != nil {
		return config.Transport, nil // a program that embeds the engine has chosen its own
	}
	transport := singleUse()
	if config.Proxy != nil {
		transport.Proxy = config.Proxy
	}
	if config.Dial != nil {
		transport.DialContext = config.Dial
	}
	transport.TLSClientConfig, err = rest.TLSConfigFor(config)
	return transport, err
}

// proxyFailure returns an error if an answer is the API server's own. Its 404 for a missing
// Service must not pass for the Service's 404.
func proxyFailure(answer *cluster.Response) error {
	var status metav1.Status
	err := json.Unmarshal(answer.Body, &status)
	if err != nil || status.Kind != "Status" || status.Status != metav1.StatusFailure || int(status.Code) != answer.Status {
		return nil //nolint:nilerr // any other body is the Service's
	}
	refusal := &apierrors.StatusError{ErrStatus: status}
	cause, tried := strings.CutPrefix(status.Message, "error trying to reach service: ")
	switch {
	case tried:
		unconnected := strings.HasPrefix(cause, "dial ") || strings.HasPrefix(cause, "proxyconnect ") || strings.Contains(cause, "handshake")
		return &cluster.RequestError{Err: fmt.Errorf("the API server says: %w", refusal), Sent: !unconnected}
	case status.Code == http.StatusUnauthorized,
		status.Details != nil && (status.Details.Kind == "services" || status.Details.Kind == "endpoints"),
		strings.HasPrefix(status.Message, "no endpoints available for service "),
		strings.HasPrefix(status.Message, "no service port "),
		status.Message == "dryRun is not supported":
		return &cluster.RequestError{Err: fmt.Errorf("the API server did not pass the request on: %w", refusal)}
	case status.Code >= http.StatusInternalServerError:
		return &cluster.RequestError{Err: fmt.Errorf("the API server says: %w", refusal), Sent: true}
	}
	return nil
}
