package corpus

import (
	"slices"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/runbook/runbook/test/drive"
)

// imageAgents gives each node the image that it is asked for, except n3 while that is stuck.
func imageAgents(w world, stuck *atomic.Bool) *diary {
	w.kubectl("label", "nodes", "--all", "pool=blue")
	w.kubectl("annotate", "nodes", "--all", "example.com/current-image=old", "example.com/desired-image=old")
	w.kubectl("annotate", "node", "n3", "example.com/desired-image-")
	w.serveShop()
	agents := &diary{}
	w.operate(nodeResource, func(node resident) {
		desired := node.GetAnnotations()["example.com/desired-image"]
		if desired != "" && desired != node.GetAnnotations()["example.com/current-image"] && (node.GetName() != "n3" || !stuck.Load()) {
			agents.note("%s takes %s, %s", node.GetName(), desired, w.outOfService(node.GetName()))
			node.merge("metadata: {annotations: {example.com/current-image: " + desired + "}}")
		}
	})
	return agents
}

func TestRollingMaintenance(t *testing.T) {
	w := newWorld(t)
	var stuck atomic.Bool
	stuck.Store(true)
	agents := imageAgents(w, &stuck)
	runbook := example("rolling-maintenance", "pool=pool=blue", "image=new", "patience="+shortPatience)

	run := w.JSON(4, w.reviewed(runbook).run()...)
	w.equal("before n3 is stuck", agents.take(), []string{"n1 takes new, drained, cordoned: n1", "n2 takes new, drained, cordoned: n2"})
	w.equal("cordoned", w.cordoned(), "n3")

	stuck.Store(false)
	resumed := w.JSON(0, "resume", run.RunID, "--yes")
	w.equal("after the resume", agents.take(), []string{"n3 takes new, drained, cordoned: n3"})
	w.equal("updated", resumed.Outputs["updated"], []any{"n1", "n2", "n3"})
	w.equal("cordoned", w.cordoned(), "")

	w.JSON(0, "rollback", run.RunID, "--yes")
	w.equal("the rollback", agents.take(), []string{
		"n3 takes old, drained, cordoned: n3", "n2 takes old, drained, cordoned: n2", "n1 takes old, drained, cordoned: n1",
	})
	w.equal("the requests", w.kubectl("get", "nodes", "-o", `jsonpath={.items[*].metadata.annotations.example\.com/desired-image}`), "old old")
	w.equal("cordoned", w.cordoned(), "")
}

// plainMaintenance is the procedure without temporary, undo and checkpoint, as runbooks in use have it.
const plainMaintenance = `
steps:
- name: Update the pool
  forEach: [n1, n2, n3]
  target: {resource: nodes, name: "${{ item }}"}
  steps:
  - {name: Cordon, cordon: {}}
  - {name: Drain, drain: {}}
  - {name: Ask, patch: {merge: {metadata: {annotations: {example.com/desired-image: new}}}}}
  - {name: Wait, wait: {until: 'object.metadata.annotations["example.com/current-image"] == "new"'}}
  - {name: Uncordon, uncordon: {}}`

func TestRollingMaintenanceWithoutAnUndoOfItsOwn(t *testing.T) {
	w := newWorld(t)
	imageAgents(w, &atomic.Bool{})
	runbook := call{drive.Runbook(t, plainMaintenance)}

	plan := w.JSON(0, runbook.plan()...)
	if !slices.ContainsFunc(plan.Findings, func(f drive.Finding) bool { return f.Kind == "rollback" }) {
		t.Errorf("want a rollback finding from %s", plan.Output)
	}
	run := w.JSON(0, runbook.run()...)

	// This undo does not wait for the agents, so the state is taken as each request is admitted.
	asked := &diary{}
	w.Life(t).Mutate("nodes", func(node *unstructured.Unstructured) error {
		stored, err := w.Client.CoreV1().Nodes().Get(t.Context(), node.GetName(), metav1.GetOptions{})
		if err == nil && stored.Annotations["example.com/desired-image"] != node.GetAnnotations()["example.com/desired-image"] {
			asked.note("%s, %s", node.GetName(), w.outOfService(node.GetName()))
		}
		return nil
	})
	w.JSON(0, "rollback", run.RunID, "--yes")
	requests := slices.Compact(asked.take())
	stored := requests[max(0, len(requests)-3):] // the rehearsal's dry runs come first
	w.equal("the rollback", stored, []string{"n3, drained, cordoned: n3", "n2, drained, cordoned: n2", "n1, drained, cordoned: n1"})
	w.equal("cordoned", w.cordoned(), "")
}
