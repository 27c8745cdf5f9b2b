package main

import (
	"encoding/pem"
	"io"
	stdlog "log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/runbook/runbook/test/lab"
)

// delay is what a distance adds to each request.
const delay = 50 * time.Millisecond

// A distance is a proxy on loopback that delays each request, and notes when it began and ended.
type distance struct {
	*httptest.Server
	kubeconfig string
	mu         sync.Mutex
	spans      []span
}

// A span is one request. A watch's ends at its first answer.
type span struct {
	request    string
	from, till time.Time
}

func (b *bench) startDistance(l *lab.Lab) (*distance, error) {
	upstream, err := url.Parse(l.Config.Host)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(l.Config)
	if err != nil {
		return nil, err
	}
	d := &distance{kubeconfig: filepath.Join(b.dir, "distant")}
	d.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, in *http.Request) {
		from := time.Now()
		time.Sleep(delay)
		(&httputil.ReverseProxy{
			Rewrite: func(r *httputil.ProxyRequest) {
				r.SetURL(upstream)
				r.Out.Header.Del("Authorization")
			},
			Transport: transport, FlushInterval: -1, ErrorLog: quiet,
			ModifyResponse: func(*http.Response) error {
				d.note(span{in.Method + " " + in.URL.RequestURI(), from, time.Now()})
				return nil
			},
		}).ServeHTTP(w, in)
	}))
	d.EnableHTTP2, d.Config.ErrorLog = true, quiet
	d.StartTLS()
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: d.Certificate().Raw})
	return d, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:  map[string]*clientcmdapi.Cluster{"far": {Server: d.URL, CertificateAuthorityData: authority}},
		Contexts:  map[string]*clientcmdapi.Context{"far": {Cluster: "far", AuthInfo: "far"}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{"far": {Token: "the proxy has its own"}}, CurrentContext: "far",
	}, d.kubeconfig)
}

// quiet hides the complaints about watches that their clients have ended.
var quiet = stdlog.New(io.Discard, "", 0)

func (d *distance) note(s span) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.spans = append(d.spans, s)
}

// take returns the requests since it was last called, less those for the Lease.
func (d *distance) take() []span {
	d.mu.Lock()
	defer d.mu.Unlock()
	spans := slices.DeleteFunc(d.spans, func(s span) bool { return strings.Contains(s.request, "/leases") })
	d.spans = nil
	return spans
}

// longestChain returns the most requests of which none overlaps another. Each is a round trip.
func longestChain(spans []span) (chain []span) {
	for _, s := range slices.SortedFunc(slices.Values(spans), func(a, b span) int { return a.till.Compare(b.till) }) {
		if len(chain) == 0 || !s.from.Before(chain[len(chain)-1].till) {
			chain = append(chain, s)
		}
	}
	return chain
}

// roundTrips counts those of the requests since the last count.
func (b *bench) roundTrips(d *distance, work string) int {
	spans := d.take()
	chain := longestChain(spans)
	b.logf("%s: %d round trips, %d requests", work, len(chain), len(spans))
	for _, s := range chain {
		if b.trace {
			beside := slices.DeleteFunc(slices.Clone(spans), func(other span) bool { return !other.from.Before(s.till) || !s.from.Before(other.till) })
			b.logf("  %6d ms %4d %.150s", s.from.Sub(chain[0].from).Milliseconds(), len(beside), s.request)
		}
	}
	return len(chain)
}
