package model

import (
	"testing"

	"k8s.io/apimachinery/pkg/labels"
)

func TestAPodGetsTheSelectorOfItsNamespaceOrCluster(t *testing.T) {
	for name, c := range map[string]struct{ annotations, own, want, refusal string }{
		"the cluster's":      {want: "pool=any"},
		"the namespace's":    {annotations: "openshift.io/node-selector: pool=db", want: "pool=db"},
		"an empty one":       {annotations: "openshift.io/node-selector: ''"},
		"one that conflicts": {annotations: "openshift.io/node-selector: pool=db", own: "pool: web", want: "pool=web", refusal: "conflicts"},
	} {
		t.Run(name, func(t *testing.T) {
			s := play(t, "{kind: Scheduler, metadata: {name: cluster}, spec: {defaultNodeSelector: pool=any}}\n"+namespace(c.annotations), namespaceSelectors())
			admitted, err := s.admit("nodeSelector: {" + c.own + "}")
			wantError(t, err, c.refusal)
			if got := labels.Set(admitted.Spec.NodeSelector).String(); got != c.want {
				t.Errorf("its selector is %q", got)
			}
		})
	}
}

func namespace(annotations string) string {
	return "{kind: Namespace, metadata: {name: shop, annotations: {" + annotations + "}}}\n"
}
