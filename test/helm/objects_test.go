package helm_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

const widgets = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: widgets, kind: Widget}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`

func TestThePlanListsWhatHelmDeletes(t *testing.T) {
	w := newWorld(t, webWith("{{ if .Values.widgets }}"+widgets+"{{ else }}\n{apiVersion: v1, kind: ConfigMap, metadata: {name: instead}}\n{{ end }}"))
	w.install("shop", "--set", "widgets=true")
	w.RunKubectl(t, "wait", "--for=condition=Established", "crd/widgets.example.com")
	w.Apply(t, "{apiVersion: example.com/v1, kind: Widget, metadata: {name: one, namespace: shop}}")
	const values = "values: {widgets: false, tag: v2}"
	w.plan(0, values).Says("Helm deletes customresourcedefinition widgets.example.com", "Helm creates configmap shop/instead", "deployment shop/web")
	w.plan(0, values, "-o", "json").Result().Finding("data", "customresourcedefinition widgets.example.com")
	w.rollBack(4, w.run(0, values)).Says("widgets.example.com")
}

func TestTheWorkloadsOfAChartsCustomResourceAreWatched(t *testing.T) {
	w := newWorld(t, webWith("{apiVersion: example.com/v1, kind: Widget, metadata: {name: one}, spec: {size: {{ .Values.size | default 1 }} }}"))
	w.Apply(t, widgets)
	w.RunKubectl(t, "wait", "--for=condition=Established", "crd/widgets.example.com")
	w.install("shop")
	w.Apply(t, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: operand, namespace: shop,
  ownerReferences: [{apiVersion: example.com/v1, kind: Widget, name: one, uid: `+w.get("widget/one", "{.metadata.uid}")+`}]},
  spec: {strategy: {type: Recreate}, selector: {matchLabels: {app: operand}},
    template: {metadata: {labels: {app: operand}}, spec: {terminationGracePeriodSeconds: 1, containers: [{name: main, image: app}]}}}}`)
	w.WaitSettled(t, "shop")
	w.Kubelet.Give(lab.Behaviour{ReadyAfter: lab.Never}, lab.WithImage("broken"))
	for generation, image := range map[int64]string{2: "broken", 3: "app"} {
		edited := func(widget *unstructured.Unstructured) bool { return widget.GetGeneration() == generation }
		w.Life(t).When(schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "widgets"}, edited, func() {
			w.RunKubectl(t, "-n", "shop", "set", "image", "deployment/operand", "main="+image)
		})
	}
	w.run(1, "values: {size: 2}", "--step-timeout=6s").Finding("unhealthy", "deployment shop/operand")
}

func TestAResourcePolicyKeepsAnObject(t *testing.T) {
	w := newWorld(t, webWith(`{{ if .Values.kept }}
{apiVersion: v1, kind: ConfigMap, metadata: {name: kept, annotations: {helm.sh/resource-policy: keep}}}
{{ end }}`))
	w.install("shop")
	w.rollBack(4, w.run(0, "values: {kept: true}")).Says("configmap", "resource policy")
	w.run(0, "values: {kept: true}")
	dropped := w.run(0, "values: {kept: false}")
	dropped.Says("stays because of its resource policy")
	uid := w.get("cm/kept", "{.metadata.uid}")
	w.rollBack(0, dropped)
	if w.get("cm/kept", "{.metadata.uid}") != uid {
		t.Error("the object has been replaced")
	}
}

func TestARotatedPasswordIsAFinding(t *testing.T) {
	w := newWorld(t, webWith(`{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: {{ randAlphaNum 16 | quote }} }}`))
	w.install("shop")
	w.plan(0, "values: {tag: v2}", "-o", "json").Result().Finding("data", "secret shop/db")
	w.run(0, "values: {tag: v2}").Finding("data", "secret shop/db")
}

func TestAHookThatTimesOutIsNamed(t *testing.T) {
	w := newWorld(t, webWith(`
apiVersion: batch/v1
kind: Job
metadata: {name: migrate, annotations: {helm.sh/hook: pre-upgrade}}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: endless}]}}}`))
	w.install("shop")
	if run := w.run(1, "values: {tag: v2}", "--step-timeout=5s"); !strings.Contains(run.Reason, "migrate") {
		t.Errorf("want the hook in the reason of %s", run.Output)
	}
}

func TestASubchartIsSwitchedOnOnlyWithItsChart(t *testing.T) {
	chart := webWith("")
	chart["Chart.yaml"] = "{apiVersion: v2, name: app, version: 1.0.0, dependencies: [{name: cache, version: 1.0.0, condition: cache.enabled}]}"
	chart["values.yaml"] = strings.Replace(defaults, "{", "{cache: {enabled: false}, ", 1)
	chart["charts/cache/Chart.yaml"] = "{apiVersion: v2, name: cache, version: 1.0.0}"
	chart["charts/cache/templates/cache.yaml"] = "{apiVersion: v1, kind: ConfigMap, metadata: {name: cache}}"
	w := newWorld(t, chart)
	w.install("shop")
	const values = "values: {tag: v2, cache: {enabled: true}}"
	w.plan(3, values).Says("subchart", "set chart")
	w.run(0, values+", chart: "+w.chart)
	w.get("cm/cache", "{.metadata.name}")
}

func TestAnUnknownFieldPassesWhereHelmLetsIt(t *testing.T) {
	w := newWorld(t, webWith("{apiVersion: v1, kind: ConfigMap, metadata: {name: odd}, data: {tag: {{ .Values.tag }} }, surplus: 1}"))
	w.install("shop", "--server-side=false")
	w.run(0, "values: {tag: v2}")
	if got := w.get("cm/odd", "{.data.tag}"); got != "v2" {
		t.Errorf("the tag is %s", got)
	}
}

func TestARollbackDeletesNobodysWork(t *testing.T) {
	w := newWorld(t, webWith(`{{ if .Values.more }}
{apiVersion: v1, kind: Namespace, metadata: {name: more}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: own, namespace: more}, data: {a: b}}
{{ end }}`))
	w.install("shop")
	run := w.run(0, "values: {more: true}")

	w.RunKubectl(t, "-n", "more", "create", "configmap", "theirs")
	w.user.Run("rollback", run.RunID, "--yes", "--skip-rehearsal").Exits(4).Says("configmap more/theirs would go with it")
	w.RunKubectl(t, "-n", "more", "delete", "configmap", "theirs")

	w.RunKubectl(t, "-n", "more", "patch", "configmap", "own", "-p", `{"data": {"theirs": "1"}}`)
	w.user.Run("rollback", run.RunID, "--yes", "--skip-rehearsal").Exits(4).Says("kubectl-patch", "data.theirs")
	w.RunKubectl(t, "-n", "more", "patch", "configmap", "own", "-p", `{"data": {"theirs": null}}`)

	w.user.Run("rollback", run.RunID, "--dry-run").Exits(0).Says("back to revision 1", "Helm deletes namespace more")
	w.rollBack(0, run)
}

func TestAnEditThatGoesWithItsObjectIsReported(t *testing.T) {
	w := newWorld(t, webWith("{{ if not .Values.less }}\n{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}, data: {a: b}}\n{{ end }}"))
	w.install("shop")
	w.rollBack(0, w.run(0, "values: {less: true}"))

	w.RunKubectl(t, "-n", "shop", "patch", "configmap", "extra", "-p", `{"data": {"theirs": "1"}}`)
	w.plan(0, "values: {less: true}").Says("also loses data.theirs")
	w.rollBack(4, w.run(0, "values: {less: true}")).Says("somebody had set data.theirs")
}

func TestAValueThatGoesIntoASecretIsMasked(t *testing.T) {
	w := newWorld(t, webWith(`{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: "{{ .Values.password }}", user: visible}}`))
	w.install("shop", "--set", "password=the-old-one")
	const values = "values: {password: the-new-one, tag: visible}"
	for _, output := range []*drive.Output{w.plan(0, values), w.run(0, values).Output} {
		if text := output.Says("visible").String(); strings.Contains(text, "-one") {
			t.Errorf("a password shows in %s", text)
		}
	}
}
