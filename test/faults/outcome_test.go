package faults_test

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
	"github.com/runbook/runbook/test/proxy"
)

func labelOf(t *testing.T, l *lab.Lab, key string) string {
	t.Helper()
	return l.RunKubectl(t, "get", "node", "worker-1", "-o", "jsonpath={.metadata.labels."+key+"}")
}

func TestAWriteThatIsStoredAfterItsStepHasEndedIsUndone(t *testing.T) {
	t.Parallel()
	l := lab.Acquire(t)
	l.AddNodes(t, lab.Nodes("worker-1")...)
	var writes atomic.Int32
	held := make(chan struct{})
	release := sync.OnceFunc(func() { close(held) })
	p := proxy.Start(t, l.Kubeconfig, proxy.Hooks{Before: func(r *proxy.Request) proxy.Fault {
		if !writesTarget(r) {
			return nil
		}
		switch writes.Add(1) {
		case 1: // so that the write that hangs is on a newer version than its intent
			_, err := l.Client.CoreV1().Nodes().Patch(t.Context(), r.Name, types.MergePatchType, []byte(`{"metadata": {"labels": {"other": "x"}}}`), metav1.PatchOptions{})
			if err != nil {
				t.Error(err)
			}
		case 2:
			<-held
		}
		return nil
	}})
	t.Cleanup(release)
	process := drive.User{T: t, Kubeconfig: p.Kubeconfig}.Start("run", "--yes", "-o", "json", drive.Runbook(t, `
steps:
  - {name: Label, timeout: 5s, label: {resource: nodes, name: worker-1, set: {late: "yes"}}}`))
	process.AwaitLog("whether it is still stored")
	release()
	if result := process.Wait().Exits(rolledBack).Result(); len(result.Changes) != 1 || labelOf(t, l, "late") != "" {
		t.Errorf("want the label recorded and undone: %s", result.Output)
	}
}

func TestAPatchThatAWebhookPartlyDiscardsIsNoSuccess(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		patch   string
		resumed int
		want    string
	}{
		"a removal":    {`merge: {metadata: {labels: {other: x, guarded: null}}}`, succeeded, ""},
		"a new value":  {`merge: {metadata: {labels: {other: x, guarded: new}}}`, succeeded, "new"},
		"a JSON patch": {`json: [{op: add, path: /metadata/labels/other, value: x}, {op: add, path: /metadata/labels/guarded, value: new}]`, needsAttention, "old"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tr := newTrial(t, scenario{
				runbook: drive.Runbook(t, "steps: [{name: Patch, patch: {resource: nodes, name: worker-1, "+c.patch+"}}]"),
				prepare: func(t *testing.T, l *lab.Lab) ([]string, []schema.GroupVersionResource) {
					l.AddNodes(t, lab.Node{Name: "worker-1", Labels: map[string]string{"guarded": "old"}})
					return nil, nil
				},
			})
			tr.faults = []*fault{{admit: func(a *admission) verdict {
				labels := a.updated.GetLabels()
				labels["guarded"] = "old"
				a.updated.SetLabels(labels)
				return admit
			}}}
			tr.run("--no-rollback").Exits(needsAttention).Says("metadata.labels.guarded", "overrides it")

			// The webhook is gone now. Only a JSON patch cannot be made twice.
			drive.Admin(t, tr.lab).Run("resume", trialID, "--yes", "--skip-rehearsal").Exits(c.resumed)
			if got := labelOf(t, tr.lab, "guarded"); got != c.want {
				t.Errorf("the label is %q, want %q", got, c.want)
			}
		})
	}
}

func TestARollbackThatNeverBeganDoesNotMakeALaterFailureASuccess(t *testing.T) {
	t.Parallel()
	l := lab.Acquire(t)
	l.AddNodes(t, lab.Nodes("worker-1")...)
	admin := drive.Admin(t, l)
	first := func(string, []string) bool { return true }
	killAt(t, l, after, func(write string, _ []string) bool { return strings.Contains(write, "nodes") }, "run", "--yes", "--run-id", trialID, "--skip-rehearsal", drive.Runbook(t, `
steps:
  - {name: Label, label: {resource: nodes, name: worker-1, set: {a: b}}}
  - {name: Fail, assert: {that: "false"}}`))
	killAt(t, l, after, first, "rollback", trialID, "--yes")
	if log := admin.Run("audit", "export", trialID).Stdout; !strings.Contains(log, `"action":"rollback"`) || strings.Contains(log, `"type":"rollback"`) {
		t.Fatalf("want a rollback that has taken the run over, and not begun:\n%s", log)
	}
	admin.Run("resume", trialID, "--yes", "--skip-rehearsal").Exits(rolledBack)
}
