package faults_test

import (
	"errors"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
	"github.com/runbook/runbook/test/proxy"
)

// holdNewPods keeps pods from becoming Ready until the kubelet's rule is lifted.
func holdNewPods(l *lab.Lab) {
	l.Kubelet.SetRule(func(*corev1.Pod) lab.Behaviour { return lab.Behaviour{ReadyAfter: lab.Never} })
}

func TestAWaitOutlastsAClosedConnectionAnExpiredWatchAndAnOutage_Full(t *testing.T) {
	t.Parallel()
	l := lab.Acquire(t)
	shop(t, l)
	holdNewPods(l)

	const outage = 10 * time.Second
	var (
		mu              sync.Mutex
		watching, cut   bool
		expired         time.Time
		unavailableSent int
	)
	p := proxy.Start(t, l.Kubeconfig, proxy.Hooks{
		Before: func(r *proxy.Request) proxy.Fault {
			mu.Lock()
			defer mu.Unlock()
			switch {
			case cut && expired.IsZero() && r.Verb == "watch":
				expired = time.Now()
				return proxy.Status(http.StatusGone)
			case time.Since(expired) < outage:
				unavailableSent++
				if unavailableSent == 1 {
					l.Kubelet.SetRule(nil) // the rollout ends while the program cannot see it
				}
				return proxy.Status(http.StatusServiceUnavailable)
			}
			return nil
		},
		After: func(r *proxy.Request, _ int) proxy.Fault {
			mu.Lock()
			defer mu.Unlock()
			watching = watching || r.Verb == "watch" && r.Resource == "pods"
			return nil
		},
	})
	process := drive.User{T: t, Kubeconfig: p.Kubeconfig}.Start("run", "--yes", "-o", "json", drive.Runbook(t, `
steps:
  - name: Place
    place: {resource: deployments, namespace: shop, name: web, nodeSelector: {kubernetes.io/hostname: infra-1}}
  - name: Roll out
    rollout: {resource: deployments, namespace: shop, name: web}`))
	lab.Eventually(t, func() error {
		mu.Lock()
		defer mu.Unlock()
		cut = watching
		if !cut {
			return errors.New("the program watches no pods")
		}
		return nil
	})
	p.CloseConnections()

	result := process.Wait().Exits(succeeded).Result()
	mu.Lock()
	defer mu.Unlock()
	if unavailableSent == 0 {
		t.Error("the outage met no request")
	}
	writes := l.Audit.Writes(t).By("runbook").Stored().Where(func(r lab.Request) bool { return r.Resource == "deployments" })
	if len(writes) != 1 || len(result.Reverted) > 0 {
		t.Errorf("want one write and no rollback, got %v from %s", writes, result)
	}
	must(t, l.Settled(t.Context(), "shop", "web"))
}

func TestAServerThatHasNotReadItsRolesYetIsWaitedFor_Full(t *testing.T) {
	t.Parallel()
	l := lab.Acquire(t)
	l.AddNodes(t, lab.Nodes("worker-1")...)
	var requests atomic.Int32
	p := proxy.Start(t, l.Kubeconfig, proxy.Hooks{Before: func(r *proxy.Request) proxy.Fault {
		if r.Name != "worker-1" || requests.Load() == 0 && !r.Writes() {
			return nil
		}
		switch requests.Add(1) {
		case 1:
			return proxy.Drop
		case 2, 3:
			return func(w http.ResponseWriter, _ *http.Request) {
				http.Error(w, `User "admin" cannot get resource "nodes"`, http.StatusForbidden)
			}
		}
		return nil
	}})
	drive.User{T: t, Kubeconfig: p.Kubeconfig}.Run("run", "--yes", drive.Runbook(t, `
steps: [{name: Label, label: {resource: nodes, name: worker-1, set: {a: b}}}]`)).Exits(succeeded)
	if requests.Load() < 4 || labelOf(t, l, "a") != "b" {
		t.Errorf("the label is not there after %d requests", requests.Load())
	}
}

func TestASchemaThatIsNotPublishedYetIsWaitedFor_Full(t *testing.T) {
	t.Parallel()
	l := lab.Acquire(t)
	l.ArgoCD(t, lab.ArgoCDOptions{})
	var requests atomic.Int32
	p := proxy.Start(t, l.Kubeconfig, proxy.Hooks{Before: func(r *proxy.Request) proxy.Fault {
		if strings.HasPrefix(r.Path, "/openapi/") && requests.Add(1) < 3 {
			return proxy.Status(http.StatusNotFound)
		}
		return nil
	}})
	drive.User{T: t, Kubeconfig: p.Kubeconfig}.Run("run", "--yes", drive.Runbook(t, `
steps: [{name: Confirm, confirm: {resource: argocds, namespace: argocd, name: argocd, fields: [spec.nodePlacement]}}]`)).Exits(succeeded)
}
