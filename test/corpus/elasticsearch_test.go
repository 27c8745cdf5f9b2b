package corpus

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	allocationSetting = "cluster.routing.allocation.enable"
	searchNodes       = `
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: es, namespace: search}
spec:
  replicas: 3
  serviceName: es
  selector: {matchLabels: {app: es}}
  template: {metadata: {labels: {app: es}}, spec: {containers: [{name: main, image: elasticsearch}]}}`
)

// An elasticsearch stands in for the cluster whose nodes are the pods in the namespace search.
// A node that has restarted joins only at the second look. The cluster is then yellow until
// allocation is free and one more look has passed.
type elasticsearch struct {
	w  world
	mu sync.Mutex
	// events holds what has happened, in order.
	events []string
	// lost is a node that never joins again.
	lost       string
	pods       map[string]types.UID
	away       map[string]bool
	settings   map[string]any
	recovering bool
}

func newElasticsearch(w world, lost string) (*elasticsearch, call) {
	e := &elasticsearch{w: w, lost: lost, pods: map[string]types.UID{}, away: map[string]bool{}, settings: map[string]any{}}
	server := httptest.NewServer(e)
	w.t.Cleanup(server.Close)
	return e, example("elasticsearch-restart", "url="+server.URL, "password=open-sesame", "pods=app=es")
}

func (e *elasticsearch) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if user, password, _ := r.BasicAuth(); user != "elastic" || password != "open-sesame" {
		out.WriteHeader(http.StatusUnauthorized)
		return
	}
	e.noticeRestarts()
	var answer any
	switch r.Method + " " + r.URL.Path {
	case "GET /_cluster/health":
		answer = map[string]any{"status": e.health()}
	case "GET /_cluster/settings":
		answer = map[string]any{"persistent": e.settings, "transient": map[string]any{}}
	case "PUT /_cluster/settings":
		var given struct{ Persistent map[string]any }
		if json.NewDecoder(r.Body).Decode(&given) != nil || len(given.Persistent) != 1 || r.Header.Get("Content-Type") != "application/json" {
			out.WriteHeader(http.StatusBadRequest)
			return
		}
		e.settings, answer = given.Persistent, map[string]any{"acknowledged": true}
		e.events = append(e.events, fmt.Sprint("allocation ", e.settings[allocationSetting]))
	case "POST /_flush":
		e.events = append(e.events, "flush")
	case "GET /_cat/nodes":
		answer = e.members()
	default:
		out.WriteHeader(http.StatusNotFound)
	}
	_ = json.NewEncoder(out).Encode(answer) // the run reports an answer that it does not get
}

func (e *elasticsearch) noticeRestarts() {
	pods, err := e.w.Client.CoreV1().Pods("search").List(e.w.t.Context(), metav1.ListOptions{})
	if err != nil {
		e.w.t.Error(err)
		return
	}
	for _, pod := range pods.Items {
		if uid, known := e.pods[pod.Name]; known && uid != pod.UID {
			e.events, e.away[pod.Name], e.recovering = append(e.events, pod.Name+" restarts"), true, true
		}
		e.pods[pod.Name] = pod.UID
	}
}

func (e *elasticsearch) members() (all []map[string]string) {
	for name := range e.pods {
		switch {
		case !e.away[name]:
			all = append(all, map[string]string{"name": name})
		case name != e.lost:
			delete(e.away, name)
			e.events = append(e.events, name+" joins")
		}
	}
	return all
}

func (e *elasticsearch) health() string {
	if !e.recovering {
		return "green"
	}
	if len(e.away) == 0 && e.settings[allocationSetting] == nil {
		e.events, e.recovering = append(e.events, "recovered"), false
	}
	return "yellow"
}

func (e *elasticsearch) history() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.noticeRestarts()
	return slices.Clone(e.events)
}

func TestElasticsearchRestart(t *testing.T) {
	w := newWorld(t)
	w.Apply(t, searchNodes)
	w.WaitSettled(t, "search")
	round := func(node string) []string {
		return []string{"allocation primaries", "flush", node + " restarts", node + " joins", "allocation <nil>", "recovered"}
	}

	w.sub("each node restarts under the restriction, once the one before has recovered", func(w world) {
		e, restart := newElasticsearch(w, "")
		w.JSON(0, restart.run("-n", "search")...)
		w.equal("the history", e.history(), slices.Concat(round("es-0"), round("es-1"), round("es-2")))
	})

	w.sub("a node that does not join stops the rest, and allocation is freed", func(w world) {
		e, restart := newElasticsearch(w, "es-1")
		w.JSON(1, restart.run("-n", "search", "--step-timeout", "10s")...).Says("Wait until the node has joined")
		w.equal("the history", e.history(), append(round("es-0"), "allocation primaries", "flush", "es-1 restarts", "allocation <nil>"))
	})

	w.sub("somebody else's restriction is left alone", func(w world) {
		e, restart := newElasticsearch(w, "")
		e.settings[allocationSetting] = "none"
		w.JSON(1, restart.run("-n", "search")...).Says("Check that nobody has restricted shard allocation")
		w.equal("the history", e.history(), []string(nil))
	})
}
