package live

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"github.com/runbook/runbook/engine/internal/cluster"
)

const (
	connectTimeout = 10 * time.Second
	maxRedirects   = 5
)

// A route is the way to an endpoint.
type route struct {
	transport http.RoundTripper
	// prefix goes before the endpoint's URL, and no redirect may leave its path.
	prefix url.URL
}

// Request implements cluster.Requester. It keeps clear of the Cluster's own transport, which
// repeats requests and reads answers of any length.
func (c *Cluster) Request(ctx context.Context, r cluster.Request) (*cluster.Response, error) {
	if r.Service != nil || !r.ReadOnly {
		locked, release, err := c.whileLocked(ctx)
		if err != nil {
			return nil, &cluster.RequestError{Err: err}
		}
		defer release()
		ctx = locked
	}
	if r.Service != nil {
		return c.throughProxy(ctx, r)
	}
	transport := singleUse()
	if r.CA != "" {
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(r.CA)) {
			return nil, &cluster.RequestError{Err: errors.New("the CA holds no certificate in PEM form")}
		}
	}
	return c.sendVia(ctx, route{transport: transport}, r)
}

// whileLocked waits for a valid lock, and returns a context that ends when that is lost. A
// request may take longer than one term of the Lease, so it is not held to that.
func (c *Cluster) whileLocked(ctx context.Context) (context.Context, func(), error) {
	if _, err := c.transport.hold(ctx); err != nil {
		return nil, nil, err
	}
	held := (*c.transport.gate.Load()).Held()
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(held, func() { cancel(context.Cause(held)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}, nil
}

// singleUse returns a transport that gives each request a connection of its own. net/http
// sends a request again only when a connection that it has used before fails.
func singleUse() *http.Transport {
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout: connectTimeout, DisableKeepAlives: true, MaxResponseHeaderBytes: 256 << 10,
	}
}

func (c *Cluster) sendVia(ctx context.Context, via route, r cluster.Request) (*cluster.Response, error) {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	req, err := http.NewRequestWithContext(ctx, r.Method, via.prefix.String()+r.URL, strings.NewReader(r.Body))
	if err != nil {
		return nil, &cluster.RequestError{Err: explain(err)}
	}
	req.Header.Set("User-Agent", c.Config.UserAgent)
	for name, values := range r.Header {
		req.Header[name] = values
	}
	req.Host = r.Header.Get("Host")

	client := http.Client{Transport: via.transport, CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
		if !r.ReadOnly || len(earlier) > maxRedirects || !via.stays(req.URL, next.URL) {
			return http.ErrUseLastResponse
		}
		return nil
	}}
	resp, err := client.Do(req)
	if err != nil {
		// Under TLS 1.3, a server turns a client down only after the client has begun to send.
		turnedDown := strings.HasSuffix(err.Error(), "remote error: tls: certificate required")
		return nil, &cluster.RequestError{Err: explain(err), Sent: connected.Load() && !turnedDown}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, r.Limit))
	if err != nil {
		return nil, &cluster.RequestError{Err: fmt.Errorf("it broke off after the status %d: %w", resp.StatusCode, err), Sent: true}
	}
	return &cluster.Response{Status: resp.StatusCode, Header: resp.Header, Body: body}, nil
}

// stays reports whether a redirect keeps to the address that the first request had.
func (via route) stays(first, next *url.URL) bool {
	within := strings.HasPrefix(path.Clean("/"+next.Path)+"/", via.prefix.Path+"/")
	return within && next.Scheme == first.Scheme && strings.EqualFold(next.Host, first.Host)
}

// explain drops the URL, which net/http respells so that a secret in it is not known again.
func explain(err error) error {
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return fmt.Errorf("%w; give the certificate of the server's authority as ca, caSecret or caConfigMap", err)
	}
	return err
}
