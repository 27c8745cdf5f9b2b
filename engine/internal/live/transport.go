package live

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/runbook/runbook/engine/internal/backoff"
	"github.com/runbook/runbook/engine/internal/lock"
)

const (
	// requestTimeout bounds one attempt at anything but a watch.
	requestTimeout = time.Minute
	// Before the first answer a failure is most likely a wrong address, and is
	// reported at once; after it, an outage that is worth sitting out.
	firstPatience, patience = 2 * time.Second, time.Minute
	// startup is how long after an outage a server may still be starting.
	startup = 15 * time.Second
)

// A transport is the one way to the API server, Helm's included. It repeats
// what is safe to repeat, slows down when told to, and lets no write through
// unless the lock is held.
type transport struct {
	// Watches share an HTTP/2 connection. Other requests take HTTP/1.1, which costs
	// the server less, and where a dead connection holds up only one of them.
	requests, watches http.RoundTripper

	gate      atomic.Pointer[Gate]
	connected atomic.Bool
	// stored is set once a write has come to the gate.
	stored atomic.Bool
	// notBefore is when the server allows the next request, in Unix nanoseconds.
	notBefore atomic.Int64
	// lastOutage is when a connection last failed, in the same unit.
	lastOutage atomic.Int64
}

type (
	unguardedKey struct{}
	// dryRunKey marks a dry run whose URL does not show it, as that of a delete.
	dryRunKey struct{}
	// dateKey has a *time.Time, which is set to the date of the answer.
	dateKey struct{}
)

// A Gate says when a process may write.
type Gate interface {
	// Hold waits until the lock is good for a write, and returns when that must end.
	Hold(ctx context.Context) (time.Time, error)
	// Held returns a context that ends, with the reason, when the lock is lost.
	Held() context.Context
}

// WriteUnder has all that may change the cluster go through the gate, which is shut until then.
func (c *Cluster) WriteUnder(gate Gate) { c.transport.gate.Store(&gate) }

func (t *transport) hold(ctx context.Context) (time.Time, error) {
	gate := t.gate.Load()
	if gate == nil {
		return time.Time{}, lock.ErrNotTaken
	}
	t.stored.Store(true)
	return (*gate).Hold(ctx)
}

// unguarded marks the requests that need no lock, such as those that keep it.
func unguarded(ctx context.Context) context.Context {
	return context.WithValue(ctx, unguardedKey{}, true)
}

func stores(req *http.Request) bool {
	dryRun := req.URL.Query().Has("dryRun") || req.Context().Value(dryRunKey{}) != nil
	review := strings.HasSuffix(req.URL.Path, "/apis/authentication.k8s.io/v1/selfsubjectreviews") ||
		strings.HasSuffix(req.URL.Path, "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews")
	return req.Method != http.MethodGet && !dryRun && !review
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	var pauses backoff.Backoff
	for a := (attempt{req: req, began: time.Now()}); ; a.earlier++ {
		a.resp, a.err = t.send(req)
		t.learnFrom(a)
		if !t.worthRepeating(a) {
			return a.resp, a.err
		}
		if a.resp != nil {
			a.resp.Body.Close()
		}
		if err := pauses.Wait(req.Context()); err != nil {
			return nil, err
		}
	}
}

// learnFrom notes what an attempt says about the server, for all requests.
func (t *transport) learnFrom(a attempt) {
	if a.metOutage() {
		t.lastOutage.Store(time.Now().UnixNano())
	}
	if a.metSilence() { // the idle connections are then suspect too
		utilnet.CloseIdleConnectionsFor(t.requests)
	}
	if a.resp == nil {
		return
	}
	if seconds, err := strconv.Atoi(a.resp.Header.Get("Retry-After")); err == nil && !a.metBudget() {
		t.holdBack(min(time.Duration(seconds)*time.Second, patience))
	}
	// client-go would repeat a write on this header, and hide that it had.
	a.resp.Header.Del("Retry-After")
}

func (t *transport) worthRepeating(a attempt) bool {
	if !a.canResend() || t.outOfPatience(a) {
		return false
	}
	// A server that has just started forbids everything until it has read its roles.
	starting := time.Since(time.Unix(0, t.lastOutage.Load())) < startup
	return a.repeatable() || starting && a.forbiddenByRoles()
}

func (t *transport) outOfPatience(a attempt) bool {
	switch {
	case a.metSilence() && a.earlier == 0:
		return false // however long that took, a new connection is worth a try
	case t.connected.Load():
		return time.Since(a.began) >= patience
	}
	return time.Since(a.began) >= firstPatience
}

// holdBack keeps requests waiting for at least that long.
func (t *transport) holdBack(d time.Duration) {
	until := time.Now().Add(d).UnixNano()
	for was := t.notBefore.Load(); was < until && !t.notBefore.CompareAndSwap(was, until); {
		was = t.notBefore.Load()
	}
}

// awaitTurn waits until the server allows requests again.
func (t *transport) awaitTurn(ctx context.Context) error {
	if ctx.Value(unguardedKey{}) != nil {
		return nil // the lock would run out meanwhile
	}
	for time.Now().UnixNano() < t.notBefore.Load() {
		if err := backoff.Sleep(ctx, time.Until(time.Unix(0, t.notBefore.Load()))); err != nil {
			return err
		}
	}
	return nil
}

// send makes one attempt, once the server and the lock allow it.
func (t *transport) send(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	if err := t.awaitTurn(ctx); err != nil {
		return nil, err
	}
	if req.URL.Query().Get("watch") == "true" {
		return t.watches.RoundTrip(req)
	}
	deadline := time.Now().Add(requestTimeout)
	if stores(req) && ctx.Value(unguardedKey{}) == nil {
		var err error
		if deadline, err = t.hold(ctx); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	return t.exchange(req.Clone(ctx))
}

// exchange reads the whole answer, so that one that breaks off is an attempt that failed.
func (t *transport) exchange(req *http.Request) (_ *http.Response, err error) {
	if req.GetBody != nil {
		if req.Body, err = req.GetBody(); err != nil {
			return nil, err
		}
	}
	resp, err := t.requests.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	content, err := readBody(resp.Body)
	if err != nil {
		return nil, err
	}
	wanted, _ := req.Context().Value(dateKey{}).(*time.Time)
	if date, err := http.ParseTime(resp.Header.Get("Date")); err == nil && wanted != nil {
		*wanted = date
	}
	answer := *resp
	answer.Body = buffered{bytes.NewBuffer(content)}
	return &answer, nil
}

// A buffered body is in memory already.
type buffered struct{ *bytes.Buffer }

func (buffered) Close() error { return nil }

// readBody reads and closes a body. It does not copy one that is buffered.
func readBody(body io.ReadCloser) ([]byte, error) {
	defer body.Close()
	if held, ok := body.(buffered); ok {
		return held.Bytes(), nil
	}
	return io.ReadAll(body)
}
