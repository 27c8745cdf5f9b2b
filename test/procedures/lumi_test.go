package procedures

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"gopkg.in/yaml.v3"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
	"github.com/runbook/runbook/test/lab/charts"
)

const component = "app.kubernetes.io/component="

func newLumiCluster(t *testing.T) *cluster {
	t.Helper()
	c := newCluster(t)
	for i := range 5 {
		c.AddNodes(t, lab.Node{Name: fmt.Sprint("worker-", i+1), Labels: map[string]string{"topology.kubernetes.io/zone": fmt.Sprint("zone-", i%2)}})
	}
	return c
}

func lumiChart(t *testing.T, version string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "lumi")
	if err := charts.WriteLumi(dir, charts.Options{Version: version}); err != nil {
		t.Fatal(err)
	}
	return dir
}

func (c *cluster) installLumi(chart, values string) {
	c.t.Helper()
	c.helm("install", "lumi", chart, "--create-namespace", "-f", drive.File(c.t, "values.yaml", values))
	c.WaitSettled(c.t, "lumi")
}

// sameYAML demands that two documents mean the same.
func sameYAML(t *testing.T, want, got string) {
	t.Helper()
	var documents [2]any
	for i, text := range []string{want, got} {
		if err := yaml.Unmarshal([]byte(text), &documents[i]); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(documents[0], documents[1]); diff != "" {
		t.Errorf("the values differ (-want +got):\n%s", diff)
	}
}

func outputValues(t *testing.T, run *drive.Result) string {
	t.Helper()
	text, err := json.Marshal(run.Outputs["values"])
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestLumiPlacement_Full(t *testing.T) {
	t.Parallel()
	const (
		others = "broker: {replicas: 2}\nlicense: {key: ours}\n"
		own    = others + "coordinator: {tolerations: [{key: spot, operator: Exists}]}"
		placed = `
coordinator:
  nodeSelector: {example.com/lumi-role: coordinator}
  tolerations: [{key: spot, operator: Exists}, {key: imply.io/agent, operator: Exists}]
ingest:
  nodeSelector: {imply.io/server_type: ingest-local-disk-high-mem}
  tolerations: [{key: imply.io/ingest, operator: Exists, effect: NoExecute}, {key: imply.io/ingest, operator: Exists}]
data:
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: topology.kubernetes.io/zone
      whenUnsatisfiable: ScheduleAnyway
      labelSelector: {matchLabels: {app.kubernetes.io/component: data}}
`
	)
	c := newLumiCluster(t)
	chart := lumiChart(t, charts.Version)
	c.installLumi(chart, own)
	runbook := example("lumi-placement").set("chart=" + chart)

	c.refuses(runbook.set("chart="+lumiChart(t, "1.5.0"))).Says("1.5.0", charts.Version)

	lift := c.forbidTaint("worker-5", "imply.io/ingest")
	c.rollsBack(runbook).Says(forbidden)
	lift()
	sameYAML(t, own, c.helm("get", "values", "lumi", "-o", "yaml"))

	sameYAML(t, placed, outputValues(t, c.succeeds(runbook)))
	isPlaced := func() {
		t.Helper()
		sameYAML(t, others+placed, c.helm("get", "values", "lumi", "-o", "yaml"))
		mentions(t, c.helm("list"), "lumi-"+charts.Version, "deployed")
		c.podsAreOn("lumi", component+"coordinator", "worker-4")
		c.podsAreOn("lumi", component+"ingest", "worker-5")
		c.podsAreOn("lumi", component+"gateway", workers...)
		c.prints("5", "{.status.numberReady}", "daemonset", "-n", "lumi", "lumi-agent")
	}
	isPlaced()
	c.hasTaints("worker-4", "imply.io/agent=true:NoExecute")
	c.noTaintDeletedAPod()

	sameYAML(t, placed, outputValues(t, c.changesNothing(runbook)))

	before := c.capture()
	c.helm("upgrade", "lumi", chart, "--reuse-values")
	before.Holds()
	isPlaced()
}

func TestLumiPlacementBeforeTheInstall(t *testing.T) {
	t.Parallel()
	c := newLumiCluster(t)
	runbook := call{"lumi-placement", "-f", drive.File(t, "params.yaml", `
nodeTypes:
  coordinator: {nodes: [worker-4], taint: "imply.io/agent=true:NoExecute"}
  broker: {nodeSelector: {topology.kubernetes.io/zone: zone-0}}
`)}

	values := outputValues(t, c.succeeds(runbook))

	sameYAML(t, `
coordinator: {nodeSelector: {example.com/lumi-role: coordinator}, tolerations: [{key: imply.io/agent, operator: Exists}]}
broker: {nodeSelector: {topology.kubernetes.io/zone: zone-0}}
`, values)
	if reads := c.Audit.All(t).By("runbook").Where(func(r lab.Request) bool {
		return r.Resource == "secrets" && r.Namespace != "runbook-system"
	}); len(reads) > 0 {
		t.Errorf("want no search for a release, got %v", reads)
	}
	c.installLumi(lumiChart(t, charts.Version), values)
	c.podsAreOn("lumi", component+"coordinator", "worker-4")
}

func TestLumiPlacementGuardsWhatHasNoPlacementValues_Full(t *testing.T) {
	t.Parallel()
	c := newLumiCluster(t)
	chart := lumiChart(t, charts.Version)
	c.installLumi(chart, "{}")
	withTypes := func(nodeTypes string) call {
		return call{"lumi-placement", "-f", drive.File(t, "params.yaml", "nodeTypes: "+nodeTypes)}.set("release=lumi", "namespace=lumi", "chart="+chart)
	}

	everyNode := withTypes(`{data: {nodes: [worker-1, worker-2, worker-3, worker-4, worker-5], taint: "imply.io/agent=true:NoExecute"}}`)
	c.refuses(everyNode).Finding("pending", "deployment lumi/lumi-gateway")

	c.refuses(withTypes(`{broker: {nodes: [worker-4], taint: "imply.io/agent=true:NoSchedule"}}`)).Says("acceptTelemetryLoss")
	foreign := withTypes(`{broker: {nodes: [worker-4], taint: "dedicated=broker:NoExecute"}}`)
	c.refuses(foreign).Says("acceptTelemetryLoss")

	c.succeeds(foreign.set("acceptTelemetryLoss=true"))
	c.WaitSettled(t, "lumi")
	c.podsAreOn("lumi", component+"broker", "worker-4")
	c.podsAreOn("lumi", component+"agent", "worker-1", "worker-2", "worker-3", "worker-5")
}
