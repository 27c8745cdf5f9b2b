package released_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

func TestAnAuditLogAndASavedPlanVerifyWithNoCluster(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		offline, key := drive.User{T: t}, "--key="+signingKey(t)
		offline.Run("audit", "verify", r.file("audit.jsonl"), key).Exits(0).Says("rehearsal", "run refused: refused", "run finished: succeeded")
		offline.Run("audit", "verify", r.file("plan.jsonl"), key).Exits(0)
		offline.Run("audit", "verify", r.file("built-in.plan.jsonl")).Exits(0)
	})
}

func TestTheReportOfAnAuditLogLosesNothing(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		offline := drive.User{T: t}
		run := offline.JSON(0, "report", r.file("audit.jsonl"))
		r.mustKeepReport(t, run.Stdout)
		offline.JSON(0, "report", r.file("plan.jsonl")).Foretold(run)
		offline.Run("report", r.file("audit.jsonl"), "-o", "text").Exits(0).Says("Succeeded", "6 objects changed", "1 pod evicted")
		for _, format := range []string{"markdown", "html"} {
			offline.Run("report", r.file("audit.jsonl"), "-o", format).Exits(0).Says("move-web", "example.com/role", "banner")
		}
	})
}

func TestASnapshotPlansWhatTheSavedPlanHas(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		offline := drive.User{T: t}
		saved := offline.JSON(0, "report", r.file("plan.jsonl"))
		planned := offline.JSON(0, "plan", runbookFile, password, "--snapshot", r.file("snapshot.json"))
		// A snapshot holds no Secret, and so no Helm release either.
		want := slices.DeleteFunc(saved.Lines(), func(line string) bool { return strings.Contains(line, "(secret)") })
		if diff := cmp.Diff(want, planned.Lines()); diff != "" {
			t.Errorf("the changes differ (-saved +planned):\n%s", diff)
		}
	})
}

func TestASavedPlanStillRuns_Full(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		s := r.restore(t, lab.Acquire(t), "start")
		s.Run("run", runbookFile, "--set=password=another-password", "--plan", r.file("plan.jsonl")).Exits(3).Says("a secret value is not the one")
		s.mustMatch("start")
		s.Run("run", runbookFile, password, "--plan", r.file("plan.jsonl")).Exits(0)
		s.mustMatch("finished")
	})
}

// mustKeepReport fails the test unless a JSON report has every value that the
// released program's had. It may have more.
func (r release) mustKeepReport(t *testing.T, report string) {
	t.Helper()
	then, now := map[string]any{}, map[string]any{}
	flatten(then, "", decode[any](t, read(t, r.file("report.json"))))
	flatten(now, "", decode[any](t, report))
	for _, field := range slices.Sorted(maps.Keys(then)) {
		if now[field] != then[field] {
			t.Errorf("the report's %s is %v, and was %v", field, now[field], then[field])
		}
	}
}

// flatten stores each scalar of a JSON value under its path.
func flatten(scalars map[string]any, path string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			flatten(scalars, path+"."+key, member)
		}
	case []any:
		for i, item := range value {
			flatten(scalars, fmt.Sprintf("%s[%d]", path, i), item)
		}
	default:
		scalars[path] = value
	}
}
