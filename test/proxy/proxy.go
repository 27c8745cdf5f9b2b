// Package proxy stands on loopback between a client and a lab's API server, and
// lets a test act before each request is forwarded and after it was carried out.
// It owns the means of making faults; which fault comes when is left to the test.
package proxy

import (
	"context"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"sync"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Hooks are called concurrently, and the request waits for them. Either may be
// nil. One that returns nil lets the request go on.
type Hooks struct {
	// Before may edit the request's Query. A fault here keeps the request from
	// the API server.
	Before func(*Request) Fault
	// After is given the API server's status code, so a write with a code below
	// 300 has been stored. A fault here takes the place of the reply.
	After func(r *Request, code int) Fault
}

// A Proxy serves TLS and HTTP/2, as an API server does.
type Proxy struct {
	// Kubeconfig leads through the proxy as the user of the upstream kubeconfig.
	Kubeconfig string

	t         testing.TB
	hooks     Hooks
	server    *httptest.Server
	upstream  *url.URL
	namespace string
	// A client certificate cannot pass through, so the proxy presents the upstream
	// user's credentials, unless the client sends its own in a header.
	asUser, asClient http.RoundTripper

	writing sync.RWMutex // shared by the writes that are under way
	closed  bool
}

type connectionKey struct{}

// Start starts a proxy to the cluster of a kubeconfig. It ends with the test.
func Start(t testing.TB, kubeconfig string, hooks Hooks) *Proxy {
	t.Helper()
	p := &Proxy{t: t, hooks: hooks}
	if err := p.connect(kubeconfig); err != nil {
		t.Fatalf("kubeconfig %s: %v", kubeconfig, err)
	}
	p.server = httptest.NewUnstartedServer(http.HandlerFunc(p.serve))
	p.server.EnableHTTP2 = true
	p.server.Config.ErrorLog = quiet
	p.server.Config.ConnContext = func(ctx context.Context, c net.Conn) context.Context {
		return context.WithValue(ctx, connectionKey{}, c)
	}
	p.server.StartTLS()
	t.Cleanup(p.Close)
	p.Kubeconfig = p.KubeconfigWithTokenFile("")
	return p
}

// quiet hides the complaints about connections that were broken on purpose.
var quiet = log.New(io.Discard, "", 0)

func (p *Proxy) connect(kubeconfig string) error {
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(&clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfig}, nil)
	config, err := loader.ClientConfig()
	if err != nil {
		return err
	}
	var errs [4]error
	p.namespace, _, errs[0] = loader.Namespace()
	p.upstream, errs[1] = url.Parse(config.Host)
	p.asUser, errs[2] = rest.TransportFor(config)
	p.asClient, errs[3] = rest.TransportFor(rest.AnonymousClientConfig(config))
	return errors.Join(errs[:]...)
}

// KubeconfigWithTokenFile returns the path of a kubeconfig whose user is the bearer
// of the token in a file. The API server itself judges that token.
func (p *Proxy) KubeconfigWithTokenFile(file string) string {
	p.t.Helper()
	const name = "proxy"
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.server.Certificate().Raw})
	path := filepath.Join(p.t.TempDir(), "kubeconfig")
	err := clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: p.server.URL, CertificateAuthorityData: authority}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {TokenFile: file}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: p.namespace}},
		CurrentContext: name,
	}, path)
	if err != nil {
		p.t.Fatal(err)
	}
	return path
}

// CloseConnections cuts every client off, which breaks its watches. It may connect again.
func (p *Proxy) CloseConnections() { p.server.CloseClientConnections() }

// Close waits for the writes that are under way, even those of a client that has
// died, and forwards nothing afterwards. A hook must not call it.
func (p *Proxy) Close() {
	p.writing.Lock()
	p.closed = true
	p.writing.Unlock()
	_ = p.server.Listener.Close() // so that no connection slips in before the next line
	p.server.CloseClientConnections()
	p.server.Close()
}

var errReplaced = errors.New("a hook replaced the reply")

func (p *Proxy) serve(w http.ResponseWriter, in *http.Request) {
	r := describe(in)
	ctx := in.Context()
	if in.Method != http.MethodGet {
		p.writing.RLock()
		defer p.writing.RUnlock()
		if p.closed {
			Drop(w, in)
		}
		// A write that has been sent is not called back by its sender's death.
		// ReverseProxy would watch the connection if the context could not end.
		detached, cancel := context.WithCancel(context.WithoutCancel(ctx))
		defer cancel()
		ctx = detached
	}
	if p.hooks.Before != nil {
		if fault := p.hooks.Before(r); fault != nil {
			fault(w, in)
			return
		}
	}
	transport := p.asUser
	if in.Header.Get("Authorization") != "" {
		transport = p.asClient
	}
	fault := Fault(Drop) // also what a client sees of an API server that is down
	forward := httputil.ReverseProxy{
		Transport: transport,
		ErrorLog:  quiet,
		Rewrite: func(request *httputil.ProxyRequest) {
			request.SetURL(p.upstream)
			request.Out.URL.RawQuery = r.Query.Encode()
		},
		ModifyResponse: func(reply *http.Response) error {
			if p.hooks.After != nil {
				if replacement := p.hooks.After(r, reply.StatusCode); replacement != nil {
					fault = replacement
					return errReplaced
				}
			}
			return nil
		},
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { fault(w, in) },
	}
	forward.ServeHTTP(w, in.WithContext(ctx))
}
