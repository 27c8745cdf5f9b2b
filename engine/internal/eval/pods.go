package eval

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/runbook/runbook/engine/internal/placement"
	"github.com/runbook/runbook/engine/internal/pool"
	"github.com/runbook/runbook/engine/internal/schedule"
	"github.com/runbook/runbook/engine/internal/text"
)

// These are the helpers that judge a pod.

func active(a ...any) any {
	phase := corev1.PodPhase(Text(field(a[0], "status", "phase")))
	finished := phase == corev1.PodSucceeded || phase == corev1.PodFailed
	return a[0] != nil && !finished && field(a[0], "metadata", "deletionTimestamp") == nil
}

// podSpec returns the spec of a pod, or of a workload's template.
func podSpec(object any) map[string]any {
	for _, keys := range [][]string{{"spec", "template", "spec"}, {"spec", "jobTemplate", "spec", "template", "spec"}, {"spec"}} {
		if spec, isMap := field(object, keys...).(map[string]any); isMap {
			return spec
		}
	}
	return nil
}

func tolerationsIn(list any) []corev1.Toleration {
	var tolerations []corev1.Toleration
	for _, t := range entries(list) {
		tolerations = append(tolerations, corev1.Toleration(spelt[placement.Toleration](t)))
	}
	return tolerations
}

func tolerates(a ...any) any {
	given := a[0]
	if _, isObject := given.(map[string]any); isObject {
		given = field(a[0], "spec", "template", "spec", "tolerations")
		if given == nil {
			given = field(a[0], "spec", "tolerations")
		}
	}
	return schedule.Tolerates(tolerationsIn(given), spelt[placement.Taint](a[1]).Core())
}

func hasPlacement(a ...any) any {
	given, _ := Plain(field(a[1])).(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(placement.FieldNames, key) {
			panic(fmt.Errorf("a placement has no %q; %s", key, text.Suggest(key, placement.FieldNames)))
		}
	}
	spec := Plain(podSpec(a[0])).(map[string]any)
	has := tolerationsIn(spec["tolerations"])
	for _, wanted := range tolerationsIn(given["tolerations"]) {
		if !covers(has, wanted) {
			return false
		}
	}
	rest := maps.Clone(given)
	delete(rest, "tolerations")
	return must(placement.From(spec)).Carries(must(placement.From(rest)))
}

func placementOf(object any) placement.Placement {
	return must(placement.From(Plain(podSpec(object)).(map[string]any)))
}

func selects(a ...any) any {
	return pool.Of(spelt[placement.Selector](Text(a[1]))).SelectedBy(placementOf(a[0]))
}

func nodesFor(a ...any) any {
	placed := placementOf(a[0])
	required := nodeaffinity.NewRequiredNodeAffinity(placed.NodeSelector, placed.Affinity)
	admitted := []any{}
	for _, object := range entries(a[1]) {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: Text(field(object, "metadata", "name")), Labels: labelsIn(field(object, "metadata", "labels"))}}
		// A malformed term matches nothing, for the scheduler as here.
		if matches, _ := required.Match(node); matches {
			admitted = append(admitted, object)
		}
	}
	return admitted
}

// covers reports whether the tolerations admit every taint that wanted does.
// Admission drops a toleration that another one covers.
func covers(tolerations []corev1.Toleration, wanted corev1.Toleration) bool {
	taint := corev1.Taint{Key: wanted.Key, Value: wanted.Value, Effect: wanted.Effect}
	if wanted.Operator != "" && wanted.Operator != corev1.TolerationOpEqual {
		taint.Value = "any value" // which no toleration can name
	}
	return schedule.Tolerates(tolerations, taint) || slices.ContainsFunc(tolerations, func(t corev1.Toleration) bool { return t.MatchToleration(&wanted) })
}
