package actions

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"github.com/runbook/runbook/test/drive"
)

func (w world) runbook(format string, args ...any) string {
	return drive.Runbook(w.t, fmt.Sprintf(format, args...))
}

// fails runs a runbook that must fail, and demands those words in the reason.
func (w world) fails(runbook string, words ...string) *drive.Result {
	w.t.Helper()
	result := w.Run("run", runbook, "-n", "shop", "--yes", "-o", "json").Result()
	if result.Code == 0 {
		w.t.Fatalf("want a failure from %s", result.Output)
	}
	for _, word := range words {
		if !strings.Contains(result.Reason, word) {
			w.t.Errorf("want %q in the reason from %s", word, result.Output)
		}
	}
	return result
}

// hides demands that neither a run's output nor its journal shows the secrets.
func (w world) hides(run *drive.Result, secrets ...string) {
	w.t.Helper()
	shown := run.String()
	shown = shown[strings.Index(shown, "--- stderr"):] + w.Run("audit", "export", run.RunID).Exits(0).Stdout
	for _, secret := range secrets {
		if strings.Contains(shown, secret) {
			w.t.Errorf("%q shows in:\n%s", secret, shown)
		}
	}
}

// leftItsRequest demands that the journal has a run's last request in that state.
func (w world) leftItsRequest(run *drive.Result, state string) {
	w.t.Helper()
	var result struct{ Actions []struct{ State string } }
	err := json.Unmarshal([]byte(run.Stdout), &result)
	if err != nil || len(result.Actions) == 0 || result.Actions[len(result.Actions)-1].State != state {
		w.t.Errorf("want the last action to be %s in %s", state, run.Output)
	}
}

// A hit is one request that a site has had.
type hit struct {
	*http.Request
	body string
}

// A site answers as its handler does, and remembers what it was sent.
type site struct {
	URL, CA string
	handler http.HandlerFunc
	mu      sync.Mutex
	hits    []hit
}

func (w world) site(handler http.HandlerFunc) *site {
	s := &site{handler: handler}
	server := httptest.NewServer(s)
	w.t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

func (w world) secureSite(handler http.HandlerFunc) *site {
	s := &site{handler: handler}
	server := httptest.NewTLSServer(s)
	w.t.Cleanup(server.Close)
	s.URL, s.CA = server.URL, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	return s
}

func (w world) service(name string, handler http.HandlerFunc) *site {
	s := &site{handler: handler}
	w.Serve(w.t, "shop", name, 8080, s)
	return s
}

func (s *site) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	s.mu.Lock()
	s.hits = append(s.hits, hit{r, string(body)})
	s.mu.Unlock()
	s.handler(out, r)
}

func (s *site) seen() []hit {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.hits)
}

// had demands just these requests, each as "METHOD /path?query", and returns them.
func (w world) had(s *site, want ...string) []hit {
	w.t.Helper()
	hits := s.seen()
	var got []string
	for _, h := range hits {
		got = append(got, h.Method+" "+h.URL.RequestURI())
	}
	if !slices.Equal(got, want) {
		w.t.Fatalf("the server had %q, want %q", got, want)
	}
	return hits
}

func answering(status int, body string) http.HandlerFunc {
	return func(out http.ResponseWriter, _ *http.Request) {
		out.WriteHeader(status)
		fmt.Fprint(out, body)
	}
}

func hangingUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
