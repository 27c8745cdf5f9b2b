package undo

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

const password = "{apiVersion: v1, kind: Secret, metadata: {name: password, namespace: shop}, stringData: {value: the-old-one}}"

const rotate = `
- {name: Rotate, patch: {resource: secrets, name: password, merge: {stringData: {value: the-new-one}}}}`

// reader returns a workload whose pods take the password in.
func reader(kind, name, spec string) string {
	return strings.Replace(workload(kind, name, spec, ""), "image: app", "image: app, envFrom: [{secretRef: {name: password}}]", 1)
}

// pods returns the UIDs of an app's pods, sorted.
func (w world) pods(app string) []string {
	return slices.Sorted(strings.FieldsSeq(w.kubectl("get", "pods", "-l", "app="+app, "-o", "jsonpath={.items[*].metadata.uid}")))
}

func (w world) wantSamePods(app string, want []string) {
	w.t.Helper()
	if got := w.pods(app); !slices.Equal(got, want) {
		w.t.Errorf("%s has the pods %v, want %v", app, got, want)
	}
}

// story returns what has been stored since the mark, of those resources, as "verb resource". An
// object's value and its field managers go back in two patches.
func (w world) story(mark lab.Mark, resources ...string) (lines []string) {
	for _, r := range w.Audit.Since(w.t, mark).Stored() {
		if strings.HasPrefix(r.UserAgent, "runbook") && r.Namespace != "runbook-system" && slices.Contains(resources, r.Resource) {
			lines = append(lines, strings.TrimSuffix(r.Verb+" "+r.Resource+"/"+r.Subresource, "/"))
		}
	}
	return lines
}

func (w world) wantStory(mark lab.Mark, want string, resources ...string) {
	w.t.Helper()
	if got := strings.Join(w.story(mark, resources...), ", "); got != want {
		w.t.Errorf("what was stored is\n%s\nwant\n%s", got, want)
	}
}

func TestPodsThatTookInASecretAreReplacedOnceItIsBack(t *testing.T) {
	w := newWorld(t, password, reader("Deployment", "web", "replicas: 2,"), reader("Deployment", "untouched", ""))
	untouched := w.pods("untouched")
	run := w.succeed(w.steps(rotate + `
- {name: Restart, restart: {resource: deployments, name: web}}`))
	mark := w.Audit.Mark()
	w.rollback(0, run)
	w.wantStory(mark, "patch secrets, patch secrets, create pods/eviction, create pods/eviction", "secrets", "pods")
	w.wantSamePods("untouched", untouched)
}

func TestASecretGoesBackBeforeTheTemplateThatRolledItOut(t *testing.T) {
	w := newWorld(t, password, reader("Deployment", "web", ""))
	run := w.succeed(w.steps(rotate + `
- {name: Roll, patch: {resource: deployments, name: web, merge: {spec: {template: {metadata: {annotations: {rotated: "yes"}}}}}}}
- {name: Wait, rollout: {resource: deployments, name: web}}`))
	mark := w.Audit.Mark()
	w.rollback(0, run)
	w.wantStory(mark, "patch secrets, patch secrets, patch deployments", "secrets", "deployments", "pods")
}

func TestPodsThatASecretHasBrokenAreMended(t *testing.T) {
	w := newWorld(t, password, reader("StatefulSet", "db", "replicas: 2,"))
	before := w.pods("db")
	var broken string
	w.Kubelet.SetRule(func(pod *corev1.Pod) lab.Behaviour {
		if uid := string(pod.UID); !slices.Contains(before, uid) && (broken == "" || broken == uid) {
			broken = uid
			return lab.Behaviour{Unready: true}
		}
		return lab.Behaviour{}
	})
	failed := w.run(1, w.steps(rotate+`
- {name: Restart, timeout: 5s, restart: {resource: statefulsets, name: db}}`))
	w.has("statefulset/db", ".status.readyReplicas", "2")
	if len(failed.Evictions) != 2 || failed.Evictions[0].Pod != failed.Evictions[1].Pod {
		t.Errorf("want the one pod evicted twice, from %s", failed.Output)
	}
}

func TestAnUndoDoesNotRollOutWhatSomebodyHasStaged(t *testing.T) {
	const restart = `
- {name: Restart, restart: {resource: statefulsets, name: db}}`
	w := newWorld(t, password, reader("StatefulSet", "db", "replicas: 2, updateStrategy: {type: OnDelete},"))
	restarted := w.run(0, w.steps(`
- {name: Label, label: {resource: statefulsets, name: db, set: {seen: "yes"}}}`+restart))
	rotated := w.run(0, w.steps(rotate+restart))
	w.kubectl("set", "image", "statefulset/db", "main=staged")
	w.kubectl("wait", "statefulset/db", "--for=jsonpath={.status.observedGeneration}=2")
	pods := w.pods("db")

	w.rollback(4, rotated).Says("statefulset shop/db", "replacing them would roll that out")
	w.rollback(0, restarted)
	w.wantSamePods("db", pods)
}

func TestWhatTheRunHasPutBackIsNotReplayed(t *testing.T) {
	w := newWorld(t, workload("Deployment", "web", "replicas: 2,", ""))
	run := w.run(0, w.steps(`
- {name: Stop, scale: {resource: deployments, name: web, replicas: 0}}
- {name: Reboot, apply: {objects: [{apiVersion: v1, kind: Pod, metadata: {name: reboot}, spec: {containers: [{name: main, image: app}]}}]}}
- {name: Label, label: {resource: nodes, name: n1, set: {done: "yes"}}}
- {name: Clean up, delete: {resource: pods, name: reboot}}
- {name: Start, scale: {resource: deployments, name: web, replicas: 2}}`))
	run.Finding("rollback", "deployment shop/web")
	mark := w.Audit.Mark()
	w.rollback(0, run)
	w.wantStory(mark, "patch nodes", "nodes", "deployments", "pods")
}

func TestAnUndoGoesOneWorkloadAtATimeAsTheStepDid(t *testing.T) {
	w := newWorld(t, workload("Deployment", "a", "", ""), workload("Deployment", "b", "", ""))
	run := w.succeed(w.steps(`
- {name: Roll, patch: {resource: deployments, all: true, batch: 1, merge: {spec: {template: {metadata: {annotations: {v: "2"}}}}}}}
- {name: Wait, rollout: {resource: deployments, all: true}}`))
	lift := w.Kubelet.Give(lab.Behaviour{Unready: true}, w.Life(t).Replacements())
	w.JSON(4, "rollback", run.RunID, "--yes", "--step-timeout=3s").Says("the batch before it has not recovered")
	w.has("deployment/a", ".spec.template.metadata.annotations.v", "2")
	lift()
	w.rollback(0, run)
	w.has("deployment/a", ".spec.template.metadata.annotations.v", "")
}

func TestADrainThatIsTakenAgainDoesNotLowerTheBaseline(t *testing.T) {
	w := newWorld(t)
	w.kubectl("cordon", "n2", "n3")
	w.add(workload("Deployment", "web", "replicas: 2,", ""))
	w.kubectl("uncordon", "n2")
	life := w.Life(t)
	w.Kubelet.Give(lab.Behaviour{Unready: true}, life.Replacements(), lab.OnNodes("n1"))
	run := w.run(4, w.steps(`
- name: Service each
  forEach: [n1, n2]
  target: {resource: nodes, name: "${{ item }}"}
  temporary:
  - {name: Cordon, cordon: {}}
  - {name: Drain, timeout: "${{ item == 'n1' ? '5m' : '5s' }}", drain: {}}
  steps:
  - {name: Mark, annotate: {set: {serviced: "yes"}}}`), "--no-rollback")

	lift := w.Kubelet.Give(lab.Behaviour{Unready: true}, life.Replacements())
	w.JSON(4, "rollback", run.RunID, "--yes", "--skip-rehearsal", "--step-timeout=5s").Says("deployment shop/web", "not back at its baseline")
	lift()
	if moves := w.rollback(0, run).Moves; len(moves) != 1 || !slices.Equal(moves[0].From, []string{"n1", "n1"}) {
		t.Errorf("want pods that were on n1 before the run, and not %+v", moves)
	}
}

func TestAnAbandonedRunListsTheValuesThatAreThereNow(t *testing.T) {
	w := newWorld(t)
	run := w.run(4, w.steps(`
- {name: Label, label: {resource: nodes, all: true, set: {tier: gold}}}
- {name: Fail, assert: {that: "false"}}`), "--no-rollback", "--skip-rehearsal")
	w.kubectl("label", "node", "n1", "tier=silver", "--overwrite")
	w.kubectl("delete", "node", "n2")
	w.Run("abandon", run.RunID, "--yes").Exits(0).Says(`"silver"`, "somebody else has changed it since", "it has been deleted since", `"gold"`)
}

func TestATaintThatComesBackKeepsToTheBudgets(t *testing.T) {
	w := newWorld(t)
	w.kubectl("taint", "node", "n1", "k:NoExecute")
	before := w.state()
	run := w.run(0, w.steps("\n- {name: Open, taint: {name: n1, remove: [k]}}"))
	// The server dates a pod to the second.
	opened := time.Now().Truncate(time.Second)
	lab.Eventually(t, func() error {
		if time.Since(opened) < time.Second {
			return fmt.Errorf("it is still %s", opened)
		}
		return nil
	})
	w.kubectl("cordon", "n2", "n3")
	w.add(workload("Deployment", "web", "", ""),
		"{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web, namespace: shop}, spec: {maxUnavailable: 0, selector: {matchLabels: {app: web}}}}")
	w.kubectl("uncordon", "n2", "n3")
	pods := w.pods("web")

	w.JSON(4, "rollback", run.RunID, "--yes", "--skip-rehearsal", "--step-timeout=3s").Says("pods that could not be evicted")
	w.wantSamePods("web", pods)
	w.has("node/n1", ".spec.taints", "")

	w.kubectl("delete", "pdb", "web")
	w.rollback(0, run)
	before.Holds()
	if nodes := slices.Collect(maps.Values(w.PodNodes(t, "shop", "app=web"))); len(nodes) != 1 || nodes[0] == "n1" {
		t.Errorf("web is on %v", nodes)
	}
}

func TestDeletingANodeIsAPointOfNoReturn(t *testing.T) {
	w := newWorld(t)
	steps := `
- {name: Label, label: {resource: nodes, name: n1, set: {pool: new}}}
- {name: Retire, delete: {resource: nodes, name: n3}}
- {name: Mark, label: {resource: nodes, name: n2, set: {pool: new}}}`
	w.plan(0, w.steps(steps)).Finding("irreversible", "node n3")
	w.plan(3, w.steps(strings.Replace(steps, "name: Retire,", "name: Retire, deny: [irreversible],", 1)))

	failed := w.run(4, w.steps(steps+"\n- {name: Fail, assert: {that: 'false'}}"), "--skip-rehearsal")
	failed.Says("step 2 (Retire) cannot be undone")
	w.has("node/n1", ".metadata.labels.pool", "new")
	w.has("node/n2", ".metadata.labels.pool", "")

	past := w.JSON(4, "rollback", failed.RunID, "--yes", "--allow", "irreversible")
	w.has("node/n1", ".metadata.labels.pool", "")
	w.has("nodes", ".items[*].metadata.name", "n1 n2")
	if !slices.ContainsFunc(past.Remaining, func(l drive.Leftover) bool { return l.Object.Name == "n3" }) {
		t.Errorf("want the node listed as lost by %s", past.Output)
	}
}
