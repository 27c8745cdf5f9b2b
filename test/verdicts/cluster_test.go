package verdicts

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/runbook/runbook/test/lab"
)

const (
	// shop is the namespace of the drawn workloads.
	shop = "shop"
	// reserved is the taint that some nodes begin with.
	reserved = "reserved=db:NoSchedule"
	// crashing is an image that never becomes Ready.
	crashing = "app:crashing"
	// faulty is one that a runbook brings in. It fails in any run but a forced one, which
	// has to get as far as the harm that was named.
	faulty = "app:faulty"
)

// A cluster is a drawn cluster, before it is built.
type cluster struct {
	nodes []lab.Node
	apps  []app
	// cordoned and dead name nodes that became so after the pods were placed.
	cordoned, dead string
	// headroom is how many more pods a quota allows; nil without a quota.
	headroom *int
	// sidecar is set if a webhook adds a container to every pod.
	sidecar bool
	// limitRange is set if containers get a default request.
	limitRange bool
	// spare is set if an autoscaler can add a node.
	spare bool
}

func drawCluster(d dice) cluster {
	var c cluster
	for i := range d.between(3, 5) {
		node := lab.Node{
			Name:        fmt.Sprintf("n%d", i+1),
			Labels:      map[string]string{"pool": []string{"a", "b"}[i%2]},
			Allocatable: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(oneOf(d, "2", "3", "4", "8"))},
		}
		if i >= 2 && d.percent(20) {
			node.Taints = []string{reserved}
		}
		c.nodes = append(c.nodes, node)
	}
	c.apps = []app{drawApp(d, "web", "Deployment")}
	for _, name := range []string{"api", "db", "cache"}[:d.between(1, 3)] {
		c.apps = append(c.apps, drawApp(d, name, weighted(d, kinds)))
	}
	if d.percent(15) {
		c.cordoned = oneOf(d, c.nodeNames()...)
	}
	if d.percent(10) {
		c.dead = oneOf(d, c.nodeNames()...)
	}
	if d.percent(18) {
		c.headroom = new(oneOf(d, 0, 0, 1, 4))
	}
	c.sidecar, c.limitRange, c.spare = d.percent(15), d.percent(8), d.percent(5)
	return c
}

func (c cluster) nodeNames() (names []string) {
	for _, node := range c.nodes {
		names = append(names, node.Name)
	}
	return names
}

const fixtures = `
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: shop}, data: {mode: slow, colour: red}}
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: sandboxed}
handler: sandbox
scheduling: {tolerations: [{key: reserved, value: db, effect: NoSchedule}]}
`

const limitRange = `
apiVersion: v1
kind: LimitRange
metadata: {name: defaults, namespace: shop}
spec: {limits: [{type: Container, defaultRequest: {cpu: 500m}}]}
`

// populate creates the nodes and the workloads. install adds an operator, while the nodes are still empty.
func (c cluster) populate(t *testing.T, l *lab.Lab, install installer) {
	life := l.Life(t)
	life.NodeController()
	l.Kubelet.Give(lab.Behaviour{Unready: true}, lab.WithImage(crashing))
	for _, a := range c.apps {
		if a.Volume != "" {
			l.Apply(t, asJSON(a.volume())) // well before its claim, which the binder would else leave for 15 seconds
		}
	}
	l.AddNodes(t, c.nodes...)
	if install != nil {
		install(t, l)
	}
	l.Apply(t, fixtures)
	for _, a := range c.apps {
		if a.Volume != "" {
			// A pod that waits for the binder looks at rest, and then takes a node in mid-run.
			l.Apply(t, asJSON(a.claim()))
			l.RunKubectl(t, "wait", "-n", shop, "pvc/"+a.Name, "--for=jsonpath={.status.phase}=Bound", "--timeout=2m")
		}
	}
	if c.limitRange {
		l.Apply(t, limitRange)
	}
	if c.sidecar {
		life.Mutate("pods", lab.Sidecar("mesh", "200m"))
	}
	l.Apply(t, c.manifests())
}

// age does to a cluster that has that many pods what time does.
func (c cluster) age(life lab.Life, pods int) {
	if c.cordoned != "" {
		life.Writer(colleague).Patch(fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: %s}, spec: {unschedulable: true}}`, c.cordoned))
	}
	if c.dead != "" {
		life.KillNode(c.dead)
	}
	if c.headroom != nil {
		life.Quota(shop, "pods="+strconv.Itoa(pods+*c.headroom))
	}
	if c.spare {
		life.AutoscaleNodes(lab.NodePool{Template: lab.Node{Name: "spare", Labels: map[string]string{"pool": "spare"}}, Max: 1})
	}
}

func (c cluster) manifests() string {
	var documents []string
	for _, a := range c.apps {
		for _, manifest := range a.manifests() {
			documents = append(documents, asJSON(manifest))
		}
	}
	return "---\n" + strings.Join(documents, "\n---\n")
}

func (c cluster) String() string {
	var text strings.Builder
	for _, node := range c.nodes {
		fmt.Fprintf(&text, "  node %s: %v, taints %v, %s CPUs\n", node.Name, node.Labels, node.Taints, node.Allocatable.Cpu())
	}
	fmt.Fprintf(&text, "  cordoned %q, dead %q, quota's headroom %s, sidecar %t, LimitRange %t, node autoscaler %t\n",
		c.cordoned, c.dead, asJSON(c.headroom), c.sidecar, c.limitRange, c.spare)
	for _, a := range c.apps {
		fmt.Fprintf(&text, "  %s\n", asJSON(a))
	}
	return text.String()
}

// asJSON takes only values that the generator has made, which all have a JSON form.
func asJSON(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}
