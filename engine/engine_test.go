package engine_test

import (
	"strings"
	"testing"

	"github.com/runbook/runbook/engine"
	"github.com/runbook/runbook/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

func TestARunFromGoIsSuspendedResumedAndRolledBack(t *testing.T) {
	l := lab.Acquire(t)
	l.AddNodes(t, lab.Nodes("gpu-1", "other")...)
	runbook, err := engine.Load("dedicate-nodes", map[string]any{"nodes": []string{"gpu-1"}, "labels": "gpu=true", "taints": []string{"gpu=true:NoSchedule"}})
	if err != nil {
		t.Fatal(err)
	}
	ends := func(want engine.Outcome, taints string) func(*engine.Result, error) {
		return func(result *engine.Result, err error) {
			t.Helper()
			if err != nil || result.Outcome != want {
				t.Fatalf("got %+v, %v; want %s", result, err, want)
			}
			if got := l.RunKubectl(t, "get", "node", "gpu-1", "-o", "jsonpath={.spec.taints[*].key}"); strings.TrimSpace(got) != taints {
				t.Fatalf("the node has the taints %q, want %q", got, taints)
			}
		}
	}
	suspend := make(chan struct{})
	options := engine.Options{RunID: "from-go", Suspend: suspend, Observe: func(step engine.Step) {
		if step.Kind == "label" && step.Status == "changed" {
			close(suspend)
		}
	}}
	ends(engine.Succeeded, "")(engine.Plan(t.Context(), l.Config, runbook, engine.Options{}))
	ends(engine.Suspended, "")(engine.Run(t.Context(), l.Config, runbook, options))
	ends(engine.Succeeded, "gpu")(engine.Resume(t.Context(), l.Config, "from-go", engine.Options{}))
	ends(engine.Succeeded, "")(engine.Rollback(t.Context(), l.Config, "from-go", engine.Options{}))
}
