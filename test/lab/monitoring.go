package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"testing"
)

// A Server is a real program that serves HTTP on loopback until its test ends.
type Server struct {
	// URL is its address, without a last slash.
	URL     string
	process *process
}

// startServer runs a program with that configuration, and waits until it is ready.
func startServer(t testing.TB, from toolset, program, config string, args ...string) *Server {
	t.Helper()
	if testing.Short() {
		t.Skip("needs " + program)
	}
	path, err := from.find(t.Context(), program)
	must(t, err)
	box, err := newSandbox()
	must(t, err)
	t.Cleanup(box.close)
	must(t, os.WriteFile(box.path("config.yaml"), []byte(config), 0o600))
	// Another program can take a free port before ours binds it.
	for attempt := 1; ; attempt++ {
		listener, err := net.Listen("tcp", loopback(0))
		must(t, err)
		must(t, listener.Close())
		address := listener.Addr().String()
		cmd := exec.Command(path, append(args, "--config.file=config.yaml", "--web.listen-address="+address)...)
		cmd.Dir, cmd.Env = box.dir, []string{}
		s := &Server{URL: "http://" + address}
		s.process, err = box.start(cmd, box.path(program+".log"))
		must(t, err)
		err = s.awaitReady(t.Context())
		if !errors.Is(err, errPortTaken) || attempt == 3 {
			must(t, err)
			return s
		}
	}
}

func (s *Server) awaitReady(ctx context.Context) error {
	err := poll(ctx, patience, func(ctx context.Context) error {
		if s.process.ended() {
			return nil
		}
		return s.get(ctx, "/-/ready", nil)
	})
	return errors.Join(err, s.process.failure())
}

// get reads JSON into answer, unless that is nil.
func (s *Server) get(ctx context.Context, path string, answer any) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, s.URL+path, nil)
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	switch {
	case resp.StatusCode != http.StatusOK:
		return fmt.Errorf("GET %s: %s", path, resp.Status)
	case answer == nil:
		return nil
	}
	return json.NewDecoder(resp.Body).Decode(answer)
}

// Handler passes requests on to the program, as for [Lab.Serve].
func (s *Server) Handler() http.Handler {
	target, _ := url.Parse(s.URL) // startServer has made it
	return httputil.NewSingleHostReverseProxy(target)
}

// Stop kills the program.
func (s *Server) Stop() { s.process.kill() }

// A PrometheusServer scrapes the gauges that a test sets.
type PrometheusServer struct {
	*Server
	gauges sync.Map // a series to its value, as text
}

const prometheusConfig = `
global: {scrape_interval: 200ms, scrape_timeout: 200ms}
scrape_configs: [{job_name: lab, static_configs: [{targets: [%q], labels: {instance: lab}}]}]`

// Prometheus starts a real Prometheus. Its first scrape takes some seconds, so cases should share one.
func Prometheus(t testing.TB) *PrometheusServer {
	t.Helper()
	p := &PrometheusServer{}
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		for series, value := range p.gauges.Range {
			fmt.Fprintln(w, series, value)
		}
	}))
	t.Cleanup(target.Close)
	p.Server = startServer(t, prometheus, "prometheus", fmt.Sprintf(prometheusConfig, target.Listener.Addr()), "--storage.tsdb.path=data")
	return p
}

// Set gives a series such as `errors{app="web"}` a value, and waits until a query sees that.
// Prometheus adds the labels job and instance, both "lab".
func (p *PrometheusServer) Set(t testing.TB, series string, value float64) {
	t.Helper()
	text := strconv.FormatFloat(value, 'f', -1, 64)
	p.gauges.Store(series, text)
	Eventually(t, func() error {
		var answer struct {
			Data struct{ Result []struct{ Value [2]any } }
		}
		if err := p.get(t.Context(), "/api/v1/query?query="+url.QueryEscape(series), &answer); err != nil {
			return err
		}
		for _, sample := range answer.Data.Result {
			seen, _ := strconv.ParseFloat(fmt.Sprint(sample.Value[1]), 64)
			if strconv.FormatFloat(seen, 'f', -1, 64) == text {
				return nil
			}
		}
		return fmt.Errorf("%s is not %s yet: %v", series, text, answer.Data.Result)
	})
}

// An AlertmanagerServer is an Alertmanager without peers, which notifies nobody.
type AlertmanagerServer struct{ *Server }

// Alertmanager starts a real Alertmanager.
func Alertmanager(t testing.TB) *AlertmanagerServer {
	t.Helper()
	const config = "{route: {receiver: nobody}, receivers: [{name: nobody}]}"
	return &AlertmanagerServer{startServer(t, alertmanager, "alertmanager", config, "--storage.path=data", "--cluster.listen-address=")}
}

// A Silence is one of Alertmanager's.
type Silence struct {
	ID, Comment, CreatedBy string
	Matchers               []struct{ Name, Value string }
	// Status.State is pending, active or expired.
	Status struct{ State string }
}

// Silences returns every silence, the expired ones too.
func (a *AlertmanagerServer) Silences(t testing.TB) (all []Silence) {
	t.Helper()
	must(t, a.get(t.Context(), "/api/v2/silences", &all))
	return all
}
