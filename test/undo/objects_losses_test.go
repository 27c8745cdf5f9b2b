package undo

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

// wantLoss fails the test unless the last change is irreversible for such a reason; with "", unless none is.
func (w world) wantLoss(result *drive.Result, reason string) {
	w.t.Helper()
	var parsed struct {
		Changes []struct{ Irreversible string }
	}
	if err := json.Unmarshal([]byte(result.Stdout), &parsed); err != nil || len(parsed.Changes) == 0 {
		w.t.Fatalf("want changes from %s (%v)", result.Output, err)
	}
	got := parsed.Changes[len(parsed.Changes)-1].Irreversible
	if !strings.Contains(got, reason) || reason == "" && got != "" {
		w.t.Errorf("the change is irreversible because %q, want %q", got, reason)
	}
}

// lose runs a runbook that cannot be undone, and rolls it back all the same.
func (w world) lose(runbook, reason string) *drive.Result {
	w.t.Helper()
	plan := w.plan(0, runbook)
	w.wantLoss(plan, reason)
	if plan.Plan.Rollback.Status == "passed" {
		w.t.Errorf("the plan promises a rollback: %s", plan.Output)
	}
	run := w.run(0, runbook)
	w.wantLoss(run, reason)
	return w.JSON(4, "rollback", run.RunID, "--yes", "--allow", "irreversible")
}

func (w world) addWidgets(spec string) {
	w.t.Helper()
	w.Apply(w.t, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: widgets, kind: Widget}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: `+spec+`}}}}]`)
	w.kubectl("wait", "--for=condition=Established", "crd/widgets.example.com")
}

func TestWhatCannotBeUndoneIsMarkedAndLeft(t *testing.T) {
	w := newWorld(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: shop}}")
	w.lose(w.deletion("node", "n3"), "has no machine").Says("node n3", "has no machine")
	w.lacks("node/n3")

	w.addClaim("data", "Delete")
	w.lose(w.steps(`
- {name: Grow, patch: {resource: pvc, name: data, merge: {metadata: {labels: {size: big}}, spec: {resources: {requests: {storage: 2Gi}}}}}}`),
		"cannot be made smaller").Says("it was left, because a volume that has grown")
	w.has("pvc/data", ".spec.resources.requests.storage", "2Gi")
	w.has("pvc/data", ".metadata.labels", "")
	w.lose(w.deletion("pvc", "data"), "the data in persistentvolume data-volume goes").Says("data-volume")

	w.lose(w.steps("\n- {name: Freeze, patch: {resource: cm, name: settings, merge: {immutable: true}}}"), "immutable")
}

func TestOnlyAHolderWithContentsIsALoss(t *testing.T) {
	w := newWorld(t)
	w.addWidgets("{type: object}")
	w.kubectl("create", "namespace", "empty")
	w.Apply(t, "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: waiting, namespace: shop}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}")
	for _, runbook := range []string{w.deletion("crd", "widgets.example.com"), w.deletion("namespace", "empty"), w.deletion("pvc", "waiting")} {
		run := w.run(0, runbook)
		w.wantLoss(run, "")
		if slices.ContainsFunc(run.Findings, func(f drive.Finding) bool { return f.Kind == "data" && f.Object.Name != "waiting" }) {
			t.Errorf("want no warning about what is empty from %s", run.Output)
		}
		w.rollback(0, run)
	}
	w.kubectl("wait", "--for=condition=Established", "crd/widgets.example.com")
	w.Apply(t, "{apiVersion: example.com/v1, kind: Widget, metadata: {name: one, namespace: empty}}")
	filled := w.plan(0, w.deletion("namespace", "empty"))
	w.wantLoss(filled, "widget empty/one")
	filled.Finding("data", "namespace empty")
	w.lose(w.deletion("crd", "widgets.example.com"), "widget empty/one").Says("cannot be brought back")
}

func TestAnUpgradeThatDeletesAClaimIsALoss(t *testing.T) {
	w := newWorld(t)
	w.addVolume("data", "Retain")
	w.chart("{{ if .Values.claim }}\n"+claim("data", "{{ .Values.size }}")+"\n{{ end }}")("claim=true", "size=1Gi")
	w.comesTo("pvc/data", ".status.phase", "Bound")
	upgrade := func(values string) string {
		return w.steps("\n- {name: Upgrade, helm: {release: app, values: " + values + "}}")
	}
	w.wantLoss(w.plan(0, upgrade("{claim: false}")), "Helm deletes persistentvolumeclaim shop/data")
	w.lose(upgrade("{size: 2Gi}"), "cannot be made smaller").Says("no Helm rollback can take persistentvolumeclaim shop/data back")
}

func TestANewStorageVersionIsALoss(t *testing.T) {
	w := newWorld(t)
	w.addWidgets("{type: object}")
	versions := func(first, second bool) string {
		const version = "{name: %s, served: true, storage: %t, schema: {openAPIV3Schema: {type: object}}}"
		return fmt.Sprintf("\n- {name: Version, patch: {resource: crd, name: widgets.example.com, merge: {spec: {versions: ["+version+", "+version+"]}}}}",
			"v1", first, "v2", second)
	}
	served := w.run(0, w.steps(versions(true, false)))
	w.wantLoss(served, "")
	w.rollback(0, served)
	w.wantLoss(w.plan(0, w.steps(versions(true, false)+versions(false, true))), "storage version")
	w.lose(w.steps(versions(false, true)), "storage version").Says("cannot drop v2")

	back := w.run(0, w.steps(versions(true, false)))
	w.wantLoss(back, "")
	w.rollback(0, back)
}

func TestOnlyACheckedRollbackIsPromised(t *testing.T) {
	w := newWorld(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: shop}, data: {mode: legacy}}")
	w.addWidgets(`{type: object, x-kubernetes-validations: [{rule: "self.release >= oldSelf.release"}], properties: {release: {type: integer}, size: {type: integer}}}`)
	w.Apply(t, "{apiVersion: example.com/v1, kind: Widget, metadata: {name: one, namespace: shop}, spec: {release: 1, size: 1}}")
	w.Apply(t, `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: modern}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}]}
  validations: [{expression: "object.?data.?mode.orValue('') != 'legacy'", message: legacy is over}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: modern}
spec: {policyName: modern, validationActions: [Deny]}`)
	probe := w.steps("\n- {name: Label, label: {resource: cm, name: settings, set: {a: b}}}")
	lab.Eventually(t, func() error {
		if output := w.Run("plan", probe, "-n", "shop"); output.Code != 3 {
			return fmt.Errorf("the policy is not in force: %s", output)
		}
		return nil
	})

	for action, doubt := range map[string]string{
		"patch: {resource: widgets, name: one, merge: {spec: {size: 2}}}":      "is not modelled",
		"label: {resource: nodes, all: true, set: {a: b}}":                     "",
		"patch: {resource: widgets, name: one, merge: {spec: {release: 2}}}":   "oldSelf.release",
		"patch: {resource: cm, name: settings, merge: {data: {mode: modern}}}": "legacy is over",
		"delete: {resource: cm, name: settings}":                               "legacy is over",
	} {
		forecast := w.plan(0, w.steps("\n- {name: Change, "+action+"}")).Plan.Rollback
		if (forecast.Status == "passed") != (doubt == "") || !strings.Contains(strings.Join(forecast.Notes, "\n"), doubt) {
			t.Errorf("%s: the rollback is %s %q, want the doubt %q", action, forecast.Status, forecast.Notes, doubt)
		}
	}
}
