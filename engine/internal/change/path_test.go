package change_test

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"

	"github.com/runbook/runbook/engine/internal/change"
)

func TestParsePath(t *testing.T) {
	for text, want := range map[string]string{
		`.spec.template`:                `spec.template`,
		`metadata.labels['a.io/b']`:     `metadata.labels["a.io/b"]`,
		`metadata["labels"].a`:          `metadata.labels.a`,
		`spec.taints[a.io/b:NoExecute]`: `spec.taints[a.io/b:NoExecute]`,
	} {
		if path, err := change.ParsePath(text); err != nil || path.String() != want {
			t.Errorf("%s: got %s, %v; want %s", text, path, err, want)
		}
	}
	for _, text := range []string{``, `.`, `a..b`, `a.`, `a[b`, `a["b]`, `a["b"]c`, `/spec/a`, `labels.a.io/b`} {
		if path, err := change.ParsePath(text); err == nil {
			t.Errorf("%q was read as %s", text, path)
		}
	}
}

func TestAPathSurvivesAsText(t *testing.T) {
	segment := rapid.Custom(func(t *rapid.T) change.Segment {
		name := rapid.OneOf(rapid.String(), rapid.StringMatching(`([a.\[\]"'\\% ]|%5D|%25){0,5}`))
		return change.Segment{Name: name.Draw(t, "name"), Entry: rapid.Bool().Draw(t, "entry")}
	})
	rapid.Check(t, func(t *rapid.T) {
		path := change.Path(rapid.SliceOfN(segment, 1, 5).Draw(t, "path"))
		if got, err := change.ParsePath(path.String()); err != nil || !slices.Equal(got, path) {
			t.Fatalf("%s was read as %#v, %v", path, got, err)
		}
	})
}

func TestWhoManagesAField(t *testing.T) {
	owned := &unstructured.Unstructured{Object: read(`
spec: {
  containers: [{name: web}, {name: db}],
  ports: [{name: dns, port: 53, protocol: UDP}, {name: dns-tcp, port: 53, protocol: TCP}]},
metadata: {finalizers: [first, second], managedFields: [
  {manager: editor, fieldsV1: {"f:metadata": {"f:finalizers": {'v:"second"': {}}},
   "f:spec": {"f:ports": {'k:{"port":53,"protocol":"UDP"}': {"f:targetPort": {}}}}}},
  {manager: us, time: "2026-01-04T00:00:00Z", fieldsV1: {"f:metadata": {"f:labels": {".": {}, "f:a": {}}}}},
  {manager: operator, time: "2026-01-02T00:00:00Z", fieldsV1: {"f:spec": {
   "f:taints": {}, "f:containers": {'k:{"name":"web"}': {".": {}, "f:image": {}}}}}},
  {manager: kubectl, time: "2026-01-01T00:00:00Z", fieldsV1: {"f:metadata": {"f:labels": {"f:a": {}, "f:b": {}}}}},
  {manager: kubelet, time: "2026-01-03T00:00:00Z", subresource: status}]}`)}
	for text, want := range map[string][2]string{
		"metadata.labels.a":                   {"us,kubectl", "field manager kubectl"},
		"spec.ports[name=dns].targetPort":     {"editor", "field manager editor"},
		"spec.ports[name=dns-tcp].targetPort": {"", "another writer (the object's latest other field manager is operator)"},
		"metadata.finalizers[second]":         {"editor", "field manager editor"},
		"metadata.finalizers[first]":          {"", "another writer (the object's latest other field manager is operator)"},
		"spec.taints[a:NoSchedule]":           {"operator", "field manager operator"},
		"spec.containers[name=web].image":     {"operator", "field manager operator"},
		"spec.containers[name=db].image":      {"", "another writer (the object's latest other field manager is operator)"},
	} {
		path, err := change.ParsePath(text)
		got := [2]string{strings.Join(change.Managers(owned, path), ","), change.Culprit(owned, path, "us")}
		if err != nil || got != want {
			t.Errorf("%s: got %q, %v; want %q", text, got, err, want)
		}
	}
}
