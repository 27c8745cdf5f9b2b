package schedule

import (
	"fmt"
	"math/rand/v2"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/test/lab"
)

const (
	generatedNodes   = 8
	generatedVolumes = 4 // in each namespace
	zone             = corev1.LabelTopologyZone
	hostname         = corev1.LabelHostname
)

var generatedNamespaces = []*corev1.Namespace{
	{ObjectMeta: metav1.ObjectMeta{Name: "shop", Labels: labelSet("team=sales")}},
	{ObjectMeta: metav1.ObjectMeta{Name: "bank", Labels: labelSet("team=money")}},
}

// generator makes valid objects from so few names and values that they collide.
type generator struct {
	*rand.Rand
	// spreading makes most pods spread and do little else. The finer points of
	// that rule show only once many of them have been placed.
	spreading bool
}

func newGenerator(seed int) generator {
	return generator{rand.New(rand.NewPCG(uint64(seed), 0)), seed%3 == 2}
}

func (g generator) pick(options ...string) string { return options[g.IntN(len(options))] }
func (g generator) chance(percent int) bool       { return g.IntN(100) < percent }
func (g generator) nodeName() string              { return fmt.Sprint("node-", g.IntN(generatedNodes)) }

func (g generator) maybe(percent int, text string) string {
	if g.chance(percent) {
		return text
	}
	return ""
}

func (g generator) some(most int, one func() string) string {
	items := make([]string, 1+g.IntN(most))
	for i := range items {
		items[i] = one()
	}
	return join(items...)
}

func join(items ...string) string {
	var kept []string
	for _, item := range items {
		if item != "" {
			kept = append(kept, item)
		}
	}
	return strings.Join(kept, ", ")
}

func (g generator) node(name string) *corev1.Node {
	node := lab.Node{
		Name: name,
		Labels: labelSet(join(g.maybe(90, zone+"="+g.pick("a", "b", "c")), g.maybe(85, "rack="+g.pick("1", "2", "3", "4")),
			g.maybe(75, "disk="+g.pick("ssd", "ssd", "hdd")), g.maybe(50, "infra="))),
		Taints: strings.Fields(g.maybe(20, g.pick("dedicated=a", "dedicated=b", "dedicated")+":NoSchedule ") +
			g.maybe(10, "storage=yes:NoExecute ") + g.maybe(20, "busy:PreferNoSchedule")),
		Allocatable: quantities(join("cpu="+g.pick("2", "4", "8"), "memory="+g.pick("4Gi", "8Gi"), "ephemeral-storage=10Gi",
			"pods="+g.pick("4", "8", "30", "30", "30"), g.maybe(60, "example.com/gpu=2"))),
	}.Object()
	node.Spec.Unschedulable = g.chance(8)
	return node
}

func (g generator) nodeTerm() string {
	return "{matchExpressions: [" + g.some(2, func() string {
		return g.pick("{key: "+zone+", operator: In, values: [a, b]}", "{key: disk, operator: NotIn, values: [hdd]}",
			"{key: infra, operator: Exists}", "{key: infra, operator: DoesNotExist}",
			"{key: rack, operator: Gt, values: ['1']}", "{key: rack, operator: Lt, values: ['4']}")
	}) + "]" + g.maybe(20, ", matchFields: [{key: metadata.name, operator: "+g.pick("In", "NotIn", "NotIn")+", values: ["+g.nodeName()+"]}]") + "}"
}

// boundClaim returns a claim and its volume, whose spec may have more fields.
func boundClaim(namespace, name, labels, more string) (*corev1.PersistentVolumeClaim, *corev1.PersistentVolume) {
	id := namespace + "-" + name
	return decode[corev1.PersistentVolumeClaim](fmt.Sprintf(`
			metadata: {namespace: %s, name: %s},
			spec: {volumeName: %s, accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}`, namespace, name, id)),
		decode[corev1.PersistentVolume](fmt.Sprintf(`
			metadata: {name: %s, labels: {%s}},
			spec: {claimRef: {namespace: %s, name: %s}, accessModes: [ReadWriteMany], capacity: {storage: 1Gi},
				hostPath: {path: /data}, %s}`, id, labels, namespace, name, more))
}

func (g generator) claim(namespace string, i int) (*corev1.PersistentVolumeClaim, *corev1.PersistentVolume) {
	return boundClaim(namespace, fmt.Sprint("data-", i),
		g.maybe(30, g.pick(zone, corev1.LabelFailureDomainBetaZone)+": "+g.pick("a", "b__c")),
		g.maybe(70, "nodeAffinity: {required: {nodeSelectorTerms: ["+g.some(2, g.nodeTerm)+"]}}"))
}

func (g generator) app() string { return g.pick("web", "db", "cache") }

func (g generator) selector() string {
	return g.pick("{matchLabels: {app: "+g.app()+"}}", "{matchLabels: {app: "+g.app()+"}}", "{matchLabels: {app: "+g.app()+"}}",
		"{matchExpressions: [{key: app, operator: "+g.pick("In", "NotIn")+", values: ["+g.pick("web", "web, db")+"]}]}", g.pick("{}", "{matchLabels: {app: rare}}"))
}

func (g generator) podTerm(topologyKeys ...string) func() string {
	return func() string {
		return "{" + join("topologyKey: "+g.pick(topologyKeys...),
			g.maybe(95, join("labelSelector: "+g.selector(), g.maybe(35, g.pick("matchLabelKeys", "mismatchLabelKeys")+": [version]"))),
			g.maybe(25, "namespaces: ["+g.pick("shop", "bank", "shop, bank")+"]"),
			g.maybe(25, "namespaceSelector: "+g.pick("{}", "{matchLabels: {team: money}}", "{matchLabels: {kubernetes.io/metadata.name: shop}}"))) + "}"
	}
}

func (g generator) spread(topologyKey string) string {
	hard := g.chance(90)
	when := "whenUnsatisfiable: ScheduleAnyway"
	if hard {
		when = join("whenUnsatisfiable: DoNotSchedule", g.maybe(25, "minDomains: "+g.pick("2", "3", "5")))
	}
	return "{" + join("topologyKey: "+topologyKey, when, "maxSkew: "+g.pick("1", "1", "2"),
		g.maybe(95, join("labelSelector: "+g.selector(), g.maybe(25, "matchLabelKeys: [version]"))),
		g.maybe(40, "nodeAffinityPolicy: "+g.pick("Honor", "Ignore")), g.maybe(50, "nodeTaintsPolicy: "+g.pick("Honor", "Honor", "Ignore"))) + "}"
}

func (g generator) toleration() string {
	return g.pick("{operator: Exists}", "{key: dedicated, operator: Exists}", "{key: dedicated, value: a}",
		"{key: dedicated, operator: Equal, value: b, effect: NoSchedule}", "{key: dedicated, operator: Exists, effect: NoExecute}",
		"{key: storage, value: 'yes', effect: NoExecute}", "{operator: Exists, effect: NoSchedule}",
		"{key: node.kubernetes.io/unschedulable, operator: Exists}")
}

func (g generator) container(name, more string, port int, hostNetwork bool) string {
	number := fmt.Sprint(port)
	ports := join("containerPort: "+number, g.maybe(20, "protocol: UDP"))
	if !hostNetwork {
		ports = join(ports, g.maybe(85, "hostPort: "+number), g.maybe(35, "hostIP: "+g.pick("10.0.0.1", "10.0.0.2")))
	}
	amounts := join(g.maybe(70, "cpu: "+g.pick("'0'", "250m", "500m", "1", "2")), g.maybe(50, "memory: "+g.pick("512Mi", "1Gi", "3Gi")),
		g.maybe(10, "ephemeral-storage: 6Gi"))
	resources := g.pick("requests: {"+amounts+"}", "limits: {"+amounts+"}", "requests: {cpu: 250m}, limits: {cpu: 4, memory: 1Gi}",
		"limits: {"+g.maybe(50, "example.com/gpu: 1")+"}")
	return "{" + join("name: "+name, "image: app", more, g.maybe(25, "ports: [{"+ports+"}]"), g.maybe(50, "resources: {"+resources+"}")) + "}"
}

// pod is as a template gives it, without the API server's defaults.
func (g generator) pod(name string) *corev1.Pod {
	if g.spreading && g.chance(85) {
		return newPod(name, "app="+g.pick("web", "db")+",version="+g.pick("v1", "v2"), join("containers: [{name: main, image: app}]",
			g.maybe(40, "nodeSelector: {disk: ssd}"), g.maybe(50, "tolerations: [{operator: Exists}]"),
			"topologySpreadConstraints: ["+join(g.spread(g.pick(zone, "rack")), g.maybe(40, g.spread(hostname)))+"]"))
	}
	hostNetwork := g.chance(15)
	containers := join(g.container("main", "", 80, hostNetwork), g.maybe(20, g.container("second", "", 81, hostNetwork)))
	inits := join(g.maybe(15, g.container("sidecar", "restartPolicy: Always", 82, hostNetwork)), g.maybe(20, g.container("init", "", 80, hostNetwork)))
	affinity := join(
		g.maybe(20, "nodeAffinity: {"+required+": {nodeSelectorTerms: ["+g.some(2, g.nodeTerm)+"]}}"),
		g.maybe(15, "podAffinity: {"+required+": ["+g.some(2, g.podTerm(zone, zone, "rack", hostname))+"]}"),
		g.maybe(18, "podAntiAffinity: {"+required+": ["+g.some(2, g.podTerm(hostname, hostname, "rack", zone))+"]}"))
	return newPod(g.pick("shop/", "shop/", "shop/", "bank/")+name, join("app="+g.app(), g.maybe(80, "version="+g.pick("v1", "v2"))), join(
		fmt.Sprint("hostNetwork: ", hostNetwork), "containers: ["+containers+"]", "initContainers: ["+inits+"]", "affinity: {"+affinity+"}",
		g.maybe(15, "nodeSelector: {"+g.pick("disk: ssd", "infra: ''", "disk: ssd, infra: ''")+"}"),
		g.maybe(60, "tolerations: ["+g.some(3, g.toleration)+"]"),
		g.maybe(8, "runtimeClassName: sandbox, overhead: {cpu: 500m, memory: 1Gi}"),
		g.maybe(12, mounts(fmt.Sprint("data-", g.IntN(generatedVolumes)))),
		g.maybe(30, "topologySpreadConstraints: ["+join(g.spread(g.pick(zone, "rack")), g.maybe(30, g.spread(hostname)))+"]")))
}
