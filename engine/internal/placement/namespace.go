package placement

import (
	"encoding/json"
	"fmt"
	"strings"
)

// The annotations in which a namespace gives its pods a placement at admission.
const (
	DefaultTolerations    = "scheduler.alpha.kubernetes.io/defaultTolerations"
	TolerationsWhitelist  = "scheduler.alpha.kubernetes.io/tolerationsWhitelist"
	KubernetesSelector    = "scheduler.alpha.kubernetes.io/node-selector"
	OpenShiftSelector     = "openshift.io/node-selector"
	openShiftSecurityMark = "openshift.io/sa.scc.uid-range"
)

// SelectorAnnotation returns the annotation that holds the default node
// selector of a namespace with these annotations.
func SelectorAnnotation(annotations map[string]string) string {
	_, has := annotations[OpenShiftSelector]
	if has || OnOpenShift(annotations) {
		return OpenShiftSelector
	}
	return KubernetesSelector
}

// OnOpenShift reports whether a namespace with these annotations is one of OpenShift.
func OnOpenShift(annotations map[string]string) bool {
	_, marked := annotations[openShiftSecurityMark]
	return marked
}

// OfNamespace returns the defaults in a namespace's annotations.
func OfNamespace(annotations map[string]string) (p Placement, err error) {
	key := SelectorAnnotation(annotations)
	if err := p.NodeSelector.Parse(annotations[key]); err != nil {
		return p, fmt.Errorf("annotation %s: %w", key, err)
	}
	p.Tolerations, err = TolerationsIn(annotations, DefaultTolerations)
	return p, err
}

// TolerationsIn reads an annotation's tolerations as admission does, which
// takes keys in any case.
func TolerationsIn(annotations map[string]string, key string) (tolerations []Toleration, err error) {
	if strings.TrimSpace(annotations[key]) == "" {
		return nil, nil
	}
	if err := json.Unmarshal([]byte(annotations[key]), &tolerations); err != nil {
		return nil, fmt.Errorf("annotation %s is not a JSON list of tolerations (%w), which blocks every new pod there; mend or remove it", key, err)
	}
	return tolerations, nil
}
