package faults_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
	"github.com/runbook/runbook/test/proxy"
)

// labelNodes adds nodes to a lab, and starts a run that labels them through the hooks.
func labelNodes(t *testing.T, l *lab.Lab, nodes, concurrency int, hooks proxy.Hooks) *drive.Process {
	t.Helper()
	names := make([]string, nodes)
	for i := range names {
		names[i] = fmt.Sprint("node-", i)
	}
	l.AddNodes(t, lab.Nodes(names...)...)
	runbook := drive.Runbook(t, `
steps:
  - {name: Label, label: {resource: nodes, names: [`+strings.Join(names, ", ")+`], set: {tier: web}}}`)
	user := drive.User{T: t, Kubeconfig: proxy.Start(t, l.Kubeconfig, hooks).Kubeconfig}
	return user.Start("run", runbook, "--yes", "--concurrency", strconv.Itoa(concurrency))
}

// holdUntil keeps a request at the proxy, but not beyond the test's end.
func holdUntil(t *testing.T, released <-chan struct{}) {
	select {
	case <-released:
	case <-t.Context().Done():
	}
}

// The first writes are held until the end, in all places but one. The others have
// to pass through that one in single file, and each is a chance to see one too many.
func TestConcurrencyIsReachedAndNotExceeded(t *testing.T) {
	t.Parallel()
	const nodes, concurrency = 20, 5
	const held = concurrency - 1
	var (
		mu                     sync.Mutex
		inFlight, most, stored int
		holding                []string
		released               = make(chan struct{})
	)
	process := labelNodes(t, lab.Acquire(t), nodes, concurrency, proxy.Hooks{
		Before: func(r *proxy.Request) proxy.Fault {
			if !writesTarget(r) {
				return nil
			}
			mu.Lock()
			inFlight++
			most = max(most, inFlight)
			if stored < nodes-held && slices.Contains(holding, r.Name) {
				t.Errorf("the program gave up on %s and sent it again, with %d other writes stored", r, stored)
			}
			hold := len(holding) < held
			if hold {
				holding = append(holding, r.Name)
			}
			mu.Unlock()
			if hold {
				holdUntil(t, released)
			}
			return nil
		},
		After: func(r *proxy.Request, code int) proxy.Fault {
			if !writesTarget(r) {
				return nil
			}
			mu.Lock()
			defer mu.Unlock()
			inFlight--
			if code < 300 {
				stored++
				if stored == nodes-held {
					close(released)
				}
			}
			return nil
		},
	})
	process.Wait().Exits(succeeded)
	mu.Lock()
	defer mu.Unlock()
	if most != concurrency {
		t.Errorf("at most %d writes were in flight, want %d", most, concurrency)
	}
}

// Of two writes in flight one is throttled, and the other is let through in the
// middle of the pause. Neither the retry nor the next write may come before its end.
func TestRetryAfterHoldsEveryRequestBack_Full(t *testing.T) {
	t.Parallel()
	const seconds = 6
	const pause = seconds * time.Second
	var (
		mu        sync.Mutex
		writes    int
		throttled time.Time
		released  = make(chan struct{})
	)
	process := labelNodes(t, lab.Acquire(t), 4, 2, proxy.Hooks{Before: func(r *proxy.Request) proxy.Fault {
		mu.Lock()
		// A renewal of the lock has a clock of its own, and may have started earlier.
		if since := time.Since(throttled); since < pause && r.Resource != "leases" {
			t.Errorf("%s came %s after Retry-After: %d", r, since, seconds)
		}
		nth := 0
		if writesTarget(r) {
			writes++
			nth = writes
		}
		if nth == 2 {
			throttled = time.Now()
		}
		mu.Unlock()
		switch nth {
		case 1:
			holdUntil(t, released)
		case 2:
			// Nothing shows when the program has read the 429, so it has half the pause for that.
			time.AfterFunc(pause/2, func() { close(released) })
			return proxy.Throttle(seconds)
		}
		return nil
	}})
	process.Wait().Exits(succeeded)
	mu.Lock()
	defer mu.Unlock()
	if throttled.IsZero() {
		t.Error("no write was throttled")
	}
}

func TestNodesAndPodsAreListedInPagesOfProtobuf(t *testing.T) {
	t.Parallel()
	l := lab.Acquire(t)
	shop(t, l)
	var mu sync.Mutex
	continued := map[string]bool{}
	p := proxy.Start(t, l.Kubeconfig, proxy.Hooks{Before: func(r *proxy.Request) proxy.Fault {
		if r.Verb != "list" || r.Resource != "nodes" && r.Resource != "pods" {
			return nil
		}
		if limit, _ := strconv.Atoi(r.Query.Get("limit")); limit < 1 || limit > 1000 {
			t.Errorf("%s?%s wants a limit of 1 to 1000", r, r.Query.Encode())
		}
		if accept := r.Header.Get("Accept"); !strings.HasPrefix(accept, "application/vnd.kubernetes.protobuf") {
			t.Errorf("%s accepts %s", r, accept)
		}
		r.Query.Set("limit", "1") // so that a small cluster has many pages
		mu.Lock()
		defer mu.Unlock()
		continued[r.Resource] = continued[r.Resource] || r.Query.Has("continue")
		return nil
	}})
	result := drive.User{T: t, Kubeconfig: p.Kubeconfig}.JSON(succeeded, "run", "--yes", drive.Runbook(t, `
steps:
  - {name: Label, label: {resource: nodes, selector: kubernetes.io/hostname, set: {tier: web}}}
  - {name: Place, place: {resource: deployments, namespace: shop, name: web, nodeSelector: {kubernetes.io/hostname: infra-1}}}
  - {name: Roll out, rollout: {resource: deployments, namespace: shop, name: web}}`))

	mu.Lock()
	defer mu.Unlock()
	if !continued["nodes"] || !continued["pods"] {
		t.Errorf("further pages were asked for: %v; want them of nodes and of pods", continued)
	}
	if len(result.Changes) != len(lab.OpenShiftNodes())+1 || len(result.Moves) != 1 || len(result.Moves[0].To) != 2 {
		t.Errorf("want every node labelled and both pods moved, got %s", result)
	}
}
