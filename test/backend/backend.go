// Package backend stands in for what a runbook's actions work on, and counts on its own side
// what was run. A Job, a command and a request all reach it, and it shares no code with the engine.
package backend

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

// A call is a command's first word, or the last part of a request's path. It is a deed's name
// after one of these.
const (
	Do   = "do-"
	Back = "back-"
)

// A Backend takes calls. It also answers any PromQL query, with 0 until Alarm is called.
type Backend struct {
	// URL leads to it on loopback.
	URL string

	mu      sync.Mutex
	calls   []string
	alarmed bool
	judge   func(call string) bool
	// excused counts, by call, the repeats that a person has asked for.
	excused map[string]int
}

// Start has a backend answer the lab's Jobs and commands, until the test ends.
func Start(t testing.TB, l *lab.Lab) *Backend {
	b := &Backend{excused: map[string]int{}}
	server := httptest.NewServer(b)
	t.Cleanup(server.Close)
	b.URL = server.URL
	l.Kubelet.OnExec(b.run)
	l.Kubelet.OnJob(b.run)
	return b
}

// OnCall has judge say whether each call succeeds. One that fails has done its work all the same.
func (b *Backend) OnCall(judge func(call string) (succeeds bool)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.judge = judge
}

// Alarm makes every query give 1 from now on.
func (b *Backend) Alarm() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.alarmed = true
}

// Excuse allows a call to come once more in a row.
func (b *Backend) Excuse(call string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.excused[call]++
}

// Forget starts the count anew.
func (b *Backend) Forget() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.calls, b.excused = nil, map[string]int{}
}

// Calls returns those so far, in order.
func (b *Backend) Calls() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.calls)
}

func (b *Backend) take(call string) (succeeds bool) {
	b.mu.Lock()
	b.calls = append(b.calls, call)
	judge := b.judge
	b.mu.Unlock()
	return judge == nil || judge(call)
}

func (b *Backend) run(_ context.Context, call lab.Call) int {
	if len(call.Command) == 0 {
		return 0 // a Job of the cluster's own
	}
	if b.take(call.Command[0]) {
		return 0
	}
	return 1
}

func (b *Backend) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/api/v1/query" {
		if !b.take(path.Base(r.URL.Path)) {
			w.WriteHeader(http.StatusInternalServerError)
		}
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	value := 0
	if b.alarmed {
		value = 1
	}
	fmt.Fprintf(w, `{"status": "success", "data": {"resultType": "vector", "result": [{"metric": {}, "value": [1, "%d"]}]}}`, value)
}

// deedOf returns "schema" for "do-schema" and for "back-schema".
func deedOf(call string) string { return strings.TrimPrefix(strings.TrimPrefix(call, Do), Back) }

// Standing returns the deeds that have been done and not taken back, sorted.
func Standing(calls []string) []string {
	standing := map[string]bool{}
	for _, call := range calls {
		delete(standing, deedOf(call))
		if strings.HasPrefix(call, Do) {
			standing[deedOf(call)] = true
		}
	}
	return slices.Sorted(maps.Keys(standing))
}

// CallOf returns the call that an action of a result makes, or "".
func CallOf(a drive.Action) string { return callPattern.FindString(a.What) }

var callPattern = regexp.MustCompile(`\b(` + Do + `|` + Back + `)\w+`)

// Judge returns what is untrue of a result's actions. No call may come twice in a row without an
// excuse. It must have come for each attempt that succeeded, and may have for one that failed
// or is unknown. Nothing may be taken back that no attempt has begun.
func (b *Backend) Judge(actions []drive.Action) (faults []string) {
	came, repeats, last := map[string]int{}, map[string]int{}, map[string]string{}
	calls := b.Calls()
	for _, call := range calls {
		came[call]++
		if last[deedOf(call)] == call {
			repeats[call]++
		}
		last[deedOf(call)] = call
	}
	least, most := map[string]int{}, map[string]int{}
	for _, a := range actions {
		switch a.State {
		case "succeeded":
			least[CallOf(a)]++
			most[CallOf(a)]++
		case "failed", "begun":
			most[CallOf(a)]++
		}
	}
	all := maps.Clone(came)
	maps.Copy(all, most)
	delete(all, "")
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, call := range slices.Sorted(maps.Keys(all)) {
		switch {
		case repeats[call] > b.excused[call]:
			faults = append(faults, fmt.Sprintf("%s ran again, and nobody had said so: %v", call, calls))
		case came[call] < least[call] || came[call] > most[call]:
			faults = append(faults, fmt.Sprintf("%s ran %d times, and the result has %d to %d: %v", call, came[call], least[call], most[call], calls))
		case came[call] > 0 && most[Do+deedOf(call)] == 0:
			faults = append(faults, fmt.Sprintf("%s ran with nothing to take back: %v", call, calls))
		}
	}
	return faults
}

// Unsheltered returns the calls for those deeds that came while the measure did not stand.
func Unsheltered(calls []string, measure string, deeds ...string) (faults []string) {
	for i, call := range calls {
		if slices.Contains(deeds, deedOf(call)) && !slices.Contains(Standing(calls[:i]), measure) {
			faults = append(faults, fmt.Sprintf("%s ran without the measure %s: %v", call, measure, calls))
		}
	}
	return faults
}
