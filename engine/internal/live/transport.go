package live

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/runbook/runbook/engine/internal/cluster"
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

	lock      atomic.Pointer[Lock]
	connected atomic.Bool
	// notBefore is when the server allows the next request, in Unix nanoseconds.
	notBefore atomic.Int64
	// lastOutage is when a connection last failed, in the same unit.
	lastOutage atomic.Int64
	// skew is how far the server's clock is ahead of ours.
	skew atomic.Int64
}

type (
	unguardedKey struct{}
	// dryRunKey marks a dry run whose URL does not show it, as that of a delete.
	dryRunKey struct{}
)

// unguarded marks the requests that keep the lock itself.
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
	started, delay := time.Now(), 50*time.Millisecond
	for attempt := 0; ; attempt, delay = attempt+1, min(2*delay, 2*time.Second) {
		resp, err := t.attempt(req)
		limit := firstPatience
		if t.connected.Load() {
			limit = patience
		}
		// Behind a load balancer, an outage is a connection that breaks off or a 5xx of its own.
		if err != nil && req.Context().Err() == nil || resp != nil && resp.StatusCode >= http.StatusBadGateway {
			t.lastOutage.Store(time.Now().UnixNano())
		}
		// After one silent connection, the idle ones are suspect and a new one is worth a try.
		silent := errors.Is(err, context.DeadlineExceeded) && req.Context().Err() == nil
		if silent {
			utilnet.CloseIdleConnectionsFor(t.requests)
		}
		// A server that has just started forbids everything until it has read its roles.
		starting := time.Since(time.Unix(0, t.lastOutage.Load())) < startup && forbiddenByRoles(resp)
		again := req.Context().Err() == nil && (time.Since(started) < limit || silent && attempt == 0) && (starting || repeatable(req, resp, err, attempt))
		if resp != nil {
			if seconds, err := strconv.Atoi(resp.Header.Get("Retry-After")); err == nil && !byBudget(req, resp) {
				t.holdBack(min(time.Duration(seconds)*time.Second, patience))
			}
			// client-go would repeat a write on this header, and hide that it had.
			resp.Header.Del("Retry-After")
		}
		if !again || req.Body != nil && req.GetBody == nil {
			return resp, err
		}
		if resp != nil {
			resp.Body.Close()
		}
		if err := sleep(req.Context(), delay); err != nil {
			return nil, err
		}
	}
}

// forbiddenByRoles reports whether a request was refused by RBAC rather than by admission.
func forbiddenByRoles(resp *http.Response) bool {
	if resp == nil || resp.StatusCode != http.StatusForbidden {
		return false
	}
	status, _ := io.ReadAll(resp.Body) // the caller gets as much as there was
	resp.Body.Close()
	resp.Body = io.NopCloser(bytes.NewReader(status))
	return cluster.DeniedByRoles(string(status))
}

// holdBack keeps every request waiting for at least that long.
func (t *transport) holdBack(d time.Duration) {
	until := time.Now().Add(d).UnixNano()
	for was := t.notBefore.Load(); was < until && !t.notBefore.CompareAndSwap(was, until); {
		was = t.notBefore.Load()
	}
}

// repeatable reports whether a failure may pass, and cannot have stored anything.
func repeatable(req *http.Request, resp *http.Response, err error, attempt int) bool {
	if dial := (*net.OpError)(nil); err != nil {
		return !errors.Is(err, cluster.ErrLockLost) && (!stores(req) || errors.As(err, &dial) && dial.Op == "dial")
	}
	switch code := resp.StatusCode; {
	case code == http.StatusTooManyRequests:
		return !byBudget(req, resp)
	case code == http.StatusUnauthorized:
		return attempt < 5 // with credentials that are read afresh
	case code >= http.StatusInternalServerError:
		// A dry run that keeps failing has met a broken webhook or admission plugin.
		return req.Method == http.MethodGet && !strings.Contains(req.URL.Path, "/openapi/") || !stores(req) && attempt < 5
	}
	return false
}

// byBudget reports whether a 429 is about one pod rather than the server's load.
func byBudget(req *http.Request, resp *http.Response) bool {
	return resp.StatusCode == http.StatusTooManyRequests && req.Method == http.MethodPost && strings.HasSuffix(req.URL.Path, "/eviction")
}

func (t *transport) attempt(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	for time.Now().UnixNano() < t.notBefore.Load() {
		if err := sleep(ctx, time.Until(time.Unix(0, t.notBefore.Load()))); err != nil {
			return nil, err
		}
	}
	if req.URL.Query().Get("watch") == "true" {
		return t.watches.RoundTrip(req)
	}
	deadline := time.Now().Add(requestTimeout)
	if stores(req) && ctx.Value(unguardedKey{}) == nil {
		var err error
		if deadline, err = t.lock.Load().hold(ctx); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	clone := req.Clone(ctx)
	if req.GetBody != nil {
		var err error
		if clone.Body, err = req.GetBody(); err != nil {
			return nil, err
		}
	}
	resp, err := t.requests.RoundTrip(clone)
	if err != nil {
		return nil, err
	}
	// Read here, so that an answer that breaks off is an attempt that failed.
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return nil, err
	}
	if date, err := http.ParseTime(resp.Header.Get("Date")); err == nil {
		t.skew.Store(int64(time.Until(date)))
	}
	buffered := *resp
	buffered.Body = io.NopCloser(bytes.NewReader(body))
	return &buffered, nil
}

// serverTime is never ahead of the server's clock.
func (t *transport) serverTime() time.Time { return time.Now().Add(time.Duration(t.skew.Load())) }

func sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return ctx.Err()
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
