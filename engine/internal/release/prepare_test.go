package release

import (
	"encoding/base64"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/runbook/runbook/test/lab"
	"github.com/runbook/runbook/test/lab/charts"
)

func TestPrepareRefuses(t *testing.T) {
	t.Parallel()
	f := install(t, lab.Acquire(t), "refusals", lumi(t, charts.Options{}, nil))
	load := func(options charts.Options, templates map[string]string) *Chart {
		return must(LoadLocal(lumi(t, options, templates)))(t)
	}
	edited := map[string]string{"license.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: lumi-license}, data: {key: b3RoZXI=}}"}
	for name, test := range map[string]struct {
		chart  *Chart
		values string
		want   []string
	}{
		"the stored chart, which has no subchart": {nil, placed, []string{"DaemonSet lumi-agent would be lost", "set chart"}},
		"a chart without its subchart":            {load(charts.Options{NoSubchart: true}, nil), placed, []string{"DaemonSet lumi-agent would be lost"}},
		"an edited chart":                         {load(charts.Options{}, edited), placed, []string{"Secret lumi-license would change at data.key"}},
		"another version":                         {load(charts.Options{Version: "1.5.0"}, nil), placed, []string{"runs chart lumi 1.4.0, not lumi 1.5.0"}},
		"a misspelt key":                          {f.chart, `data: {nodeSelecter: {a: b}}`, []string{ErrNoEffect.Error()}},
		"a key that the chart lacks":              {f.chart, `gateway: {nodeSelector: {a: b}}`, []string{ErrNoEffect.Error()}},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := f.Prepare(t.Context(), f.get(), test.chart, parseValues(t, test.values))
			refused(t, err, append(test.want, "release refusals/lumi: ")...)
		})
	}
	if _, err := f.Get(t.Context(), Ref{"refusals", "other"}); !errors.Is(err, ErrNotFound) {
		t.Errorf("a missing release: %v", err)
	}
}

const occasional = `
{{- $old := lookup "v1" "Secret" .Release.Namespace "kept" }}
apiVersion: v1
kind: Secret
metadata: {name: kept}
data:
  password: {{ dig "data" "password" (randAlphaNum 12 | b64enc) $old }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: occasional}
data:
  random: {{ randAlpha 12 }}-{{ randAlpha 12 }}
  time: {{ now | unixEpoch | quote }}
  revision: {{ .Release.Revision | quote }}
  upgrade: {{ .Release.IsUpgrade | quote }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: "setup-{{ .Release.Revision }}"}
`

func TestPrepareAccepts_Full(t *testing.T) {
	t.Parallel()
	l := lab.Acquire(t)

	t.Run("a stored chart that varies by itself", func(t *testing.T) {
		f := install(t, l, "varying", lumi(t, charts.Options{NoSubchart: true}, map[string]string{"occasional.yaml": occasional}))
		f.chart = nil
		original := f.live()
		up := f.prepare(placed)
		equal(t, "changed", changed(up), []string{"varying/occasional", "varying/setup-2", "varying/lumi-data"})
		if all := strings.Join(up.SideEffects, "\n"); !strings.Contains(all, "ConfigMap occasional would change at data.random") || strings.Contains(all, "kept") {
			t.Errorf("side effects:\n%s", all)
		}
		_, err := f.Prepare(t.Context(), up.From, nil, parseValues(t, `misspelt: 1`))
		refused(t, err, ErrNoEffect.Error())
		_, err = f.Prepare(t.Context(), up.From, nil, parseValues(t, `misspelt: true`))
		refused(t, err, "may switch a subchart on")

		must(f.as("writer", up.Access()).Apply(t.Context(), up, mark))(t)
		equal(t, "the applied objects", f.get().Objects, up.After)
		must(f.Undo(t.Context(), f.ref, 1, mark))(t)
		equal(t, "objects", f.live(), original)
		f.prepare(placed)
	})

	t.Run("a large number given with --set", func(t *testing.T) {
		f := install(t, l, "number", lumi(t, charts.Options{}, map[string]string{
			"limit.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: limit}\ndata: {bytes: {{ .Values.limit | quote }} }",
		}), "--set", "limit=10000000")
		before := f.live()["limit"]
		must(f.Apply(t.Context(), f.prepare(`{limit: 10000000, `+placed+`}`), mark))(t)
		equal(t, "limit", f.live()["limit"], before)
	})

	t.Run("defaults kept from an older chart", func(t *testing.T) {
		f := install(t, l, "reused", lumi(t, charts.Options{}, nil))
		newer := lumi(t, charts.Options{Version: "1.5.0"}, nil)
		path := filepath.Join(newer, "values.yaml")
		text := strings.Replace(string(must(os.ReadFile(path))(t)), "replicas: 2", "replicas: 5", 1)
		succeed(t, os.WriteFile(path, []byte(text), 0o600))
		f.helm("upgrade", "lumi", newer, "--reuse-values")
		f.chart = must(LoadLocal(newer))(t)
		must(f.Apply(t.Context(), f.prepare(placed), mark))(t)

		seen := must(f.Defaults(f.get(), f.chart, f.get().Values))(t)
		field := func(path ...string) string {
			value, _, _ := unstructured.NestedFieldNoCopy(seen, path...)
			return fmt.Sprint(value)
		}
		equal(t, "replicas", field("data", "replicas"), "2")
		equal(t, "the user's value", field("data", "nodeSelector", "role"), "data")
		equal(t, "a default", field("ingest", "tolerations"), "[map[effect:NoExecute key:imply.io/ingest operator:Exists]]")
		equal(t, "a subchart's default", field("agent", "image"), "example.com/agent:0.1.0")
	})
}

// This test takes over the standard logger, so it does not run in parallel.
func TestValuesAppearInNoErrorOrLog(t *testing.T) {
	const secret = "Marker secret 7f3a"
	dir := lumi(t, charts.Options{}, map[string]string{"fail.yaml": `{{ with .Values.fail }}{{ fail (b64enc .) }}{{ end }}`})
	succeed(t, os.WriteFile(filepath.Join(dir, "values.schema.json"), []byte(`{"properties": {"tier": {"pattern": "^a$"}}}`), 0o600))
	l := lab.Acquire(t)
	var logged strings.Builder
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged)

	// In a client-side apply, the server drops the unknown field and refuses what is left.
	misspelt := map[string]string{"helm3": "tolerations[0].operator", "helm4": "kye"}
	for name, install := range installers {
		f := install(t, l, name, dir, "--set", "license.key="+secret)
		for values, want := range map[string]string{
			`data: {tolerations: [{kye: %s}]}`: misspelt[name],
			`fail: %s`:                         "does not render at lumi/templates/fail.yaml:1",
			`tier: %s`:                         "schema refuses the values at /tier",
			`image: "[%s: {"`:                  "does not render at lumi/templates/",
			`data: {nodeSelector: {role: %s}}`: "spec.template.spec.nodeSelector",
			`data: {replicas: %s}`:             "StatefulSet lumi-data",
			`data: {tolerations: %s}`:          "StatefulSet lumi-data",
			`data: {affinity: %s}`:             "StatefulSet lumi-data",
		} {
			up, err := f.Prepare(t.Context(), f.get(), f.chart, parseValues(t, fmt.Sprintf(values, secret)))
			if err == nil {
				_, err = f.Apply(t.Context(), up, mark)
			}
			refused(t, err, want)
			t.Log(err)
			if text := err.Error(); strings.Contains(text, "7f3a") || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(secret))) {
				t.Errorf("%s: %v", values, err)
			}
		}
		equal(t, "history", f.statuses(0), "deployed")
	}
	equal(t, "log", logged.String(), "")
}
