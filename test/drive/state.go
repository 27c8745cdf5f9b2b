package drive

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/runbook/runbook/test/lab"
)

// A State is what people and tools have written into some resources, without what
// the control plane keeps for itself.
type State struct {
	t         testing.TB
	lab       *lab.Lab
	resources []string
	objects   map[string]map[string]any
}

// Capture reads every object of the resources, as kubectl names them.
func Capture(t testing.TB, l *lab.Lab, resources ...string) State {
	t.Helper()
	var list struct{ Items []unstructured.Unstructured }
	if err := json.Unmarshal([]byte(l.RunKubectl(t, "get", strings.Join(resources, ","), "-A", "-o", "json")), &list); err != nil {
		t.Fatal(err)
	}
	s := State{t: t, lab: l, resources: resources, objects: map[string]map[string]any{}}
	for _, item := range list.Items {
		if item.GetNamespace() == "runbook-system" || item.GetName() == "runbook-system" {
			continue
		}
		annotations := item.GetAnnotations()
		for key := range annotations {
			if strings.HasSuffix(key, "kubernetes.io/revision") || key == "deprecated.daemonset.template.generation" {
				delete(annotations, key)
			}
		}
		s.objects[item.GetKind()+" "+item.GetNamespace()+"/"+item.GetName()] = map[string]any{
			"labels": item.GetLabels(), "annotations": annotations, "spec": item.Object["spec"], "data": item.Object["data"],
		}
	}
	return s
}

// Diff returns how the cluster differs from the state now, or "".
func (s State) Diff() string {
	s.t.Helper()
	return cmp.Diff(s.objects, Capture(s.t, s.lab, s.resources...).objects)
}

// Holds fails the test unless the cluster is in that state now.
func (s State) Holds() {
	s.t.Helper()
	if diff := s.Diff(); diff != "" {
		s.t.Errorf("the cluster is not as it was (-then +now):\n%s", diff)
	}
}
