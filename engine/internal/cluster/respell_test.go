package cluster_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
)

func read(t *testing.T, kind, fields string) (object map[string]any) {
	t.Helper()
	if err := yaml.Unmarshal([]byte("{"+kind+", "+fields+"}"), &object); err != nil {
		t.Fatal(err)
	}
	return object
}

const (
	pod        = "apiVersion: v1, kind: Pod"
	definition = "apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition"
	widget     = "apiVersion: example.com/v1, kind: Widget"
)

func TestRespell(t *testing.T) {
	const same = ""
	for name, c := range map[string]struct{ kind, before, sent, want string }{
		"a quantity": {pod, ``, `spec: {overhead: {cpu: 0.5, memory: 1024Mi}}`, `spec: {overhead: {cpu: 500m, memory: 1Gi}}`},
		"zeros that mean nothing": {
			pod, ``, `spec: {hostNetwork: false, nodeName: "", tolerations: [], containers: [{name: a, ports: [{containerPort: 1, hostPort: 0}]}]}`,
			`spec: {containers: [{name: a, ports: [{containerPort: 1}]}]}`,
		},
		"zeros that mean something":       {pod, ``, `metadata: {labels: {infra: ""}}, spec: {automountServiceAccountToken: false, priority: 0, volumes: [{name: a, emptyDir: {}}]}`, same},
		"text that looks like a quantity": {pod, ``, `metadata: {annotations: {a: "2.0", b: "1000"}}`, same},
		"fields that the type lacks":      {pod, ``, `spec: {newer: false, containers: [{name: a, newest: {on: false}}]}`, same},
		"what the server already has":     {pod, `spec: {hostNetwork: false}`, `spec: {hostNetwork: false, nodeName: n1}`, same},
		"a CRD":                           {definition, ``, `spec: {group: a, preserveUnknownFields: false}`, `spec: {group: a}`},
		"a custom resource":               {widget, ``, `spec: {enabled: false, cpu: 0.5, sso: {}}`, same},
	} {
		t.Run(name, func(t *testing.T) {
			if c.want == same {
				c.want = c.sent
			}
			got := read(t, c.kind, c.sent)
			if err := cluster.Respell(read(t, c.kind, c.before), got); err != nil || change.Show(got) != change.Show(read(t, c.kind, c.want)) {
				t.Errorf("got %s, %v; want {%s}", change.Show(got), err, c.want)
			}
		})
	}
}

func TestRespellNamesAValueOfTheWrongType(t *testing.T) {
	for sent, want := range map[string]string{
		`metadata: {labels: {v: 1.10}}`:        "metadata.labels takes text, not this number; put the value in quotes",
		`spec: {tolerations: [{value: true}]}`: "spec.tolerations.value takes text, not this bool",
		`spec: {overhead: {memory: 1GB}}`:      "quantity is misspelt",
		`spec: {priority: high}`:               "spec.priority of type int32",
	} {
		if err := cluster.Respell(nil, read(t, pod, sent)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", sent, err, want)
		}
	}
}
