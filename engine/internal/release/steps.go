package release

import (
	"cmp"
	"strings"

	"helm.sh/helm/v4/pkg/kube"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// A Step is how one object differs between two manifests. Was or Is is nil if only one has it.
type Step struct{ Was, Is *unstructured.Unstructured }

// Steps compares two manifests, in the order in which Helm acts: deletions come last.
func Steps(before, after []*unstructured.Unstructured) (steps []Step) {
	left := map[identity]*unstructured.Unstructured{}
	for _, was := range before {
		left[identityOf(was)] = was
	}
	for _, is := range after {
		step := Step{Was: left[identityOf(is)], Is: is}
		delete(left, identityOf(is))
		if step.Was == nil || len(step.Paths()) > 0 {
			steps = append(steps, step)
		}
	}
	for _, was := range before {
		if left[identityOf(was)] != nil {
			steps = append(steps, Step{Was: was})
		}
	}
	return steps
}

// Object returns the later side.
func (s Step) Object() *unstructured.Unstructured { return cmp.Or(s.Is, s.Was) }

// Paths returns where an object that both manifests have differs.
func (s Step) Paths() (paths []string) {
	if s.Was == nil || s.Is == nil {
		return nil
	}
	for _, path := range differences("", s.Was.Object, s.Is.Object) {
		paths = append(paths, strings.TrimPrefix(path, "."))
	}
	return paths
}

// Kept reports whether Helm leaves a live object in place when its manifest drops it.
func Kept(live *unstructured.Unstructured) bool {
	return live.GetAnnotations()[kube.ResourcePolicyAnno] == kube.KeepPolicy
}
