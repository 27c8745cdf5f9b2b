package actions

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/runbook/runbook/test/drive"
)

// A call fails on the lab, and is given the same failure in a test on the lab's snapshot.
func TestATestEndsAsTheRunDoes(t *testing.T) {
	w := newWorld(t)
	for i, c := range []struct {
		failing []string
		code    int
	}{
		{nil, 0},
		{[]string{"hold"}, 1},
		{[]string{"migrate"}, 1},
		{[]string{"migrate", "down"}, 4},
		{[]string{"release"}, 4},
		{[]string{"smoke"}, 4},
		{[]string{"drop"}, 4},
	} {
		w.sub(fmt.Sprint("failing ", c.failing), func(w world) {
			s := w.site(func(out http.ResponseWriter, r *http.Request) {
				for _, id := range c.failing {
					if r.URL.Path == "/"+id {
						out.WriteHeader(http.StatusInternalServerError)
					}
				}
			})
			runbook := w.runbook(`steps:
- name: Work
  checkpoint: true
  temporary:
  - {name: hold, http: {method: POST, url: "%[1]s/hold"}, undo: [{name: release, http: {method: POST, url: "%[1]s/release"}}]}
  steps:
  - {name: Mark, label: {resource: nodes, name: n1, set: {mark-%[2]d: "yes"}}}
  - {name: migrate, http: {method: POST, url: "%[1]s/migrate"}, undo: [{name: down, http: {method: POST, url: "%[1]s/down"}}]}
- {name: Mark again, label: {resource: nodes, name: n2, set: {mark-%[2]d: "yes"}}}
- {name: smoke, readOnly: true, http: {url: "%[1]s/smoke"}}
- {name: drop, irreversible: true, http: {method: POST, url: "%[1]s/drop"}}`, s.URL, i)
			snapshot := filepath.Join(w.t.TempDir(), "cluster.json")
			w.Run("snapshot", runbook, "--out", snapshot).Exits(0)
			run := w.run(c.code, runbook)
			if c.code == 4 {
				w.Run("abandon", run.RunID, "--yes").Exits(0)
			}

			var given []string
			for _, hit := range s.seen() {
				id := strings.TrimPrefix(hit.URL.Path, "/")
				given = append(given, fmt.Sprintf("%s: {fail: %t}", id, slices.Contains(c.failing, id)))
			}
			suite := drive.File(w.t, "work.test.yaml", fmt.Sprintf(
				"{apiVersion: runbook/v1, kind: Test, runbook: %q, snapshot: %q, cases: [{name: The same, given: {%s}, expect: {outcome: %s}}]}",
				runbook, snapshot, strings.Join(given, ", "), run.Outcome))
			var report struct {
				Files []struct {
					Cases []struct{ Result drive.Result }
				}
			}
			if err := json.Unmarshal([]byte(w.Run("test", suite, "-o", "json").Exits(0).Stdout), &report); err != nil {
				w.t.Fatal(err)
			}
			w.equal("the test's run", course(&report.Files[0].Cases[0].Result), course(run))
		})
	}
}

// course tells how a run went, without what differs from one to the next.
func course(r *drive.Result) string {
	lines := r.Lines()
	for _, s := range r.Steps {
		lines = append(lines, s.Key+" "+s.Status)
	}
	return fmt.Sprintf("%s\n%d remaining", strings.Join(lines, "\n"), len(r.Remaining))
}
