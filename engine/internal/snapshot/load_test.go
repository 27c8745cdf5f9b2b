package snapshot

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/runbook/runbook/engine/internal/cluster"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func file(t testing.TB, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "cluster.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func names(t *testing.T, s *Snapshot, q cluster.Query) string {
	t.Helper()
	var found []string
	for _, object := range must(s.Objects(t.Context(), q)) {
		found = append(found, object.GetName())
	}
	return strings.Join(found, " ")
}

func TestLoadTakesFilesAsPeopleSaveThem(t *testing.T) {
	const list = "apiVersion: v1\nitems:\n- apiVersion: v1\n  kind: Node\n  metadata:\n    name: b\n- {apiVersion: v1, kind: Node, metadata: {name: a}}\nkind: List\n"
	const a, b = `{"apiVersion":"v1","kind":"Node","metadata":{"name":"a"}}`, `{"apiVersion":"v1","kind":"Node","metadata":{"name":"b"}}`
	for name, text := range map[string]string{
		"a List":               list,
		"a BOM and CRLF":       "\ufeff---\r\n" + strings.ReplaceAll(list, "\n", "\r\n"),
		"UTF-16":               must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(list)),
		"indented items":       "kind: NodeList\napiVersion: v1\nitems:\n  - metadata: {name: a}\n\n  -\n    metadata: {name: b}",
		"documents":            "# nodes\n---\n" + a + "\n---\n---\n" + b + "\n...\n",
		"shared anchors":       "kind: List\nitems:\n- &node " + a + "\n- <<: *node\n  metadata: {name: b}\n",
		"flow style":           "{apiVersion: v1, kind: NodeList, items: [{metadata: {name: a}}, {metadata: {name: b}},]}",
		"an object twice":      list + "---\n" + list,
		"JSON":                 `{"items":[` + b + "," + a + `],"kind":"List"}`,
		"JSON, kind last":      `{"apiVersion":"v1","items":[{"metadata":{"name":"a"}},{"metadata":{"name":"b"}}],"kind":"NodeList"}`,
		"JSON values in a row": a + "\n[" + b + "]",
	} {
		t.Run(name, func(t *testing.T) {
			if got := names(t, must(Load(file(t, text))), cluster.Query{Resource: cluster.Nodes}); got != "a b" {
				t.Errorf("nodes = %q", got)
			}
		})
	}
}

func TestLoadReadsAFolder(t *testing.T) {
	folder := filepath.Dir(file(t, "{apiVersion: v1, kind: Node, metadata: {name: a}}"))
	for name, text := range map[string]string{
		"more/b.json": `{"apiVersion":"v1","kind":"Node","metadata":{"name":"b"}}`, "README": "[", ".git/c.yaml": "[",
	} {
		if err := os.MkdirAll(filepath.Dir(filepath.Join(folder, name)), 0o700); err != nil {
			t.Fatal(err)
		}
		must(0, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
	}
	if got := names(t, must(Load(folder)), cluster.Query{Resource: cluster.Nodes}); got != "a b" {
		t.Errorf("nodes = %q", got)
	}
}

func TestLabelsKeepTheirTypedText(t *testing.T) {
	want := map[string]string{"gpu": "true", "tier": "10", "v": "1.10", "infra": ""}
	for _, text := range []string{
		"apiVersion: v1\nkind: Node\nmetadata:\n  name: a\n  labels: {gpu: true, tier: 10, v: 1.10, infra: }",
		`{"apiVersion":"v1","kind":"Node","metadata":{"name":"a","labels":{"gpu":true,"tier":10,"v":1.10,"infra":""}}}`,
	} {
		s, q := must(Load(file(t, text))), cluster.Query{Resource: cluster.Nodes}
		for _, got := range []map[string]string{must(s.Objects(t.Context(), q))[0].GetLabels(), must(s.Typed(t.Context(), q))[0].GetLabels()} {
			if diff := cmp.Diff(want, got); diff != "" {
				t.Error(diff)
			}
		}
	}
}

func TestLoadSaysWhereAndWhy(t *testing.T) {
	const node = "- {apiVersion: v1, kind: Node, metadata: {name: a}}\n"
	laughs := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		laughs += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 8))
	}
	for text, want := range map[string]string{
		"":                                 "holds no objects",
		"NAME   STATUS\nworker-1  Ready\n": "line 1: this is not a Kubernetes object; give kubectl get the flag -o yaml",
		"kind: List\nitems:\n" + node + "- kind: Node\n  a: b: c\n":                                                `line 5: YAML reads ": " inside this value as the start of a map; put the whole value in quotes`,
		"kind: List\nitems:\n" + node + "- metadata: {name: b}\n":                                                  "line 4, item 2: the object lacks apiVersion or kind",
		"kind: List\nitems:\n" + node + "kind: List\nitems:\n" + node:                                              `line 4: "kind" is given twice`,
		"kind: List\nitems:\n- {apiVersion: v1, kind: Node}\n":                                                     "has no metadata.name",
		`{"items":[{"apiVersion":"v1","kind":"Node","metadata":{"name":"a"},"spec":{"taints":7}}]}`:                "item 1: Node a is malformed",
		"{\"items\":[\n{\"kind\":\n\"Node\"":                                                                       "line 3: the JSON is cut short",
		"{\"items\":[\n{\"kind\":\n\"Node\" \"x\"}\n]}\n":                                                          "line 3: invalid character",
		`{"kind":"List","snapshot":{"version":2,"covers":"differently"},"items":[7]}`:                              "format version 2, and this release reads up to 1; upgrade",
		`{"apiVersion":"v1","kind":"Node","spec":` + strings.Repeat("[", 300) + strings.Repeat("]", 300) + "}":     "nest more than 200 deep",
		"apiVersion: v1\nkind: Node\nspec: " + strings.Repeat("[", 300) + strings.Repeat("]", 300) + "\nmore: 1\n": "line 3: values nest more than 200 deep",
		"a: &a {<<: *a}": "nest more than 200 deep",
		laughs:           "aliases expand to more than 32 MiB",
	} {
		path := file(t, text)
		if _, err := Load(path); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
			t.Errorf("Load(%.60q) = %v, want the file and %q", text, err, want)
		}
	}
}

// BenchmarkLoad reads a List of 150,000 pods of 5 KB on 5,000 nodes, in 15,000 ReplicaSets.
func BenchmarkLoad(b *testing.B) {
	pod := `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"web-%[1]d","namespace":"team-%[2]d","uid":"uid-%[1]d",` +
		`"labels":{"app":"web-%[2]d","pod-template-hash":"abc"},"ownerReferences":[{"apiVersion":"apps/v1","kind":"ReplicaSet","name":"web-abc","uid":"rs-%[2]d","controller":true}]},` +
		`"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]},` +
		`"spec":{"nodeName":"node-%[3]d","containers":[{"name":"web","resources":{"requests":{"cpu":"100m","memory":"1Gi"}},"env":[`
	for i := range 60 {
		pod += fmt.Sprintf(`{"name":"SETTING_%d","value":"https://%s.example.com/"},`, i, stableUID(cluster.Pods.GVK(), "", fmt.Sprint(i))[:30])
	}
	pod = strings.TrimSuffix(pod, ",") + "]}]}}"
	asItem := "- " + strings.ReplaceAll(strings.TrimSpace(string(must(yaml.JSONToYAML([]byte(pod))))), "\n", "\n  ") + "\n"
	for name, form := range map[string]struct{ open, item, between, close string }{
		"json": {`{"kind":"List","items":[`, pod, ",\n", "]}"},
		"yaml": {"items:\n", asItem, "", "kind: List\n"},
	} {
		b.Run(name, func(b *testing.B) {
			path := file(b, form.open)
			out := must(os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0))
			w := bufio.NewWriter(out)
			for i := range 150_000 {
				if i > 0 {
					fmt.Fprint(w, form.between)
				}
				fmt.Fprintf(w, form.item, i, i/10, i%5000)
			}
			fmt.Fprint(w, form.close)
			must(0, w.Flush())
			b.SetBytes(must(out.Stat()).Size())
			must(0, out.Close())
			var s *Snapshot
			for b.Loop() {
				s = must(Load(path))
			}
			var memory runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&memory)
			b.ReportMetric(float64(memory.HeapAlloc>>20), "MiB-live")
			b.ReportMetric(float64(memory.Sys>>20), "MiB-peak")
			b.ReportMetric(float64(len(must(cluster.List[*corev1.Pod](b.Context(), s, cluster.Query{Resource: cluster.Pods})))), "pods")
		})
	}
}
