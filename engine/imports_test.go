package engine_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// The design rests on who can reach what, so that is a test.
func TestImportsKeepToTheDesign(t *testing.T) {
	const module = "github.com/runbook/runbook/"
	output, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"engine/...", module+"cmd/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	importers := map[string][]string{
		"github.com/expr-lang/expr":          {"eval"},
		"helm.sh/helm":                       {"release"},
		"k8s.io/kubernetes":                  {},
		"k8s.io/client-go/dynamic":           {"live", "release"},
		module + "test":                      {},
		module + "engine/internal/live":      {"runner"},
		module + "engine/internal/rehearsal": {"model", "plan", "rehearsal", "runner"},
		module + "engine/internal/yamltext":  {"change", "journal", "snapshot", "spec"},
		module + "engine/internal/journal":   {"cli", "effect", "engine", "guard", "job", "ledger", "live", "lock", "model", "needs", "notify", "plan", "rehearsal", "report", "request", "runner", "snapshot", "spec", "status", "trial", "txn", "txntest"},
		module + "engine/internal/ledger":    {"effect", "guard", "plan", "txn"},
		module + "engine/internal/txn":       {"guard", "plan", "runner", "trial", "txntest"},
	}
	lines := strings.Split(strings.TrimSpace(string(output)), "\n")
	if len(lines) < 15 {
		t.Fatalf("only %d packages were listed", len(lines))
	}
	for _, line := range lines {
		imports := strings.Fields(line)
		name := imports[0][strings.LastIndex(imports[0], "/")+1:]
		for _, imported := range imports[1:] {
			for prefix, allowed := range importers {
				if strings.HasPrefix(imported, prefix) && !slices.Contains(allowed, name) {
					t.Errorf("%s imports %s, which only %v may", imports[0], imported, allowed)
				}
			}
		}
	}
}
