package openshift

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
	"github.com/runbook/runbook/test/proxy"
)

func TestMonitoring(t *testing.T) {
	c := newCluster(t, lab.MonitoringWith("prometheus-operator", "prometheus-k8s")) // TestOpenShiftInfra has the whole stack
	runbook := with("openshift-monitoring", "nodes=infra-1,infra-2")

	c.then("a ConfigMap that it created stays for somebody's settings, without the run's", func(c cluster) {
		run := c.succeeds(runbook)
		c.areOnInfra(lab.MonitoringNamespace)
		run.Says("user-workload monitoring: it is off")
		c.setConfig("# Ada's\n" + strings.Replace(c.config(), "prometheusK8s:\n", "prometheusK8s:\n  retention: 30d\n", 1))

		undo := c.rollBack(run, 4)
		c.equal(len(undo.Remaining), 1)
		undo.Says("somebody has edited")
		c.equal(c.config(), "# Ada's\nprometheusK8s:\n  retention: 30d\n")
		c.noneSelectsInfra()
	})

	c.then("broken YAML is refused with its line", func(c cluster) {
		c.setConfig("prometheusK8s:\n  retention: 30d\n\tenabled: true\n")
		c.refuses(runbook).Says("cluster-monitoring-config", "cannot be read as YAML: line 3")
	})
}

const twoSteps = `
steps:
  - name: Place
    place:
      <<: &config {resource: configmaps, namespace: openshift-monitoring, name: cluster-monitoring-config, document: 'data["config.yaml"]'}
      path: kubeStateMetrics
      steers: {resource: deployments, namespace: openshift-monitoring, name: kube-state-metrics}
      nodeSelector: node-role.kubernetes.io/infra=
  - name: Patch
    patch: {<<: *config, merge: {prometheusK8s: {retention: 7d}}}`

func TestDocuments(t *testing.T) {
	const start = "# Ours.\r\nprometheusK8s: {retention: 15d}   # for now"
	c := newCluster(t, lab.MonitoringWith("kube-state-metrics"))
	c.RunKubectl(t, "label", "node", "infra-1", infraRole+"=")
	runbook := with(drive.Runbook(t, twoSteps))
	then := func(name string, test func(c cluster)) {
		c.setConfig(start)
		c.settle()
		c.then(name, test)
	}

	then("the undo gives the same bytes, and waits for a late operator", func(c cluster) {
		c.operators.SetDelay(time.Second)
		defer c.operators.SetDelay(0)
		// Without this step, a run may end while a harmless rollout is under way.
		runbook := with(drive.Runbook(c.t, twoSteps+`
  - name: Wait
    rollout: {resource: deployments, namespace: openshift-monitoring, name: kube-state-metrics}`))
		c.isCertain(runbook)
		run := c.succeeds(runbook)
		c.equal(c.config(), "# Ours.\r\nprometheusK8s: {retention: 7d} # for now\r\nkubeStateMetrics:\r\n  nodeSelector:\r\n    "+infraRole+": \"\"\r\n")
		c.rollBack(run, 0)
		c.noneSelectsInfra()
		c.equal(c.config(), start)
	})

	then("a saved plan and the undo get past somebody's other setting", func(c cluster) {
		saved := drive.File(c.t, "plan", "")
		c.JSON(0, runbook.plan("--out", saved)...)
		c.setConfig(start + "\r\nthanosQuerier: {}\r\n")
		run := c.JSON(0, runbook.run("--plan", saved)...)
		c.setConfig(c.config() + "metricsServer: {} # Ada's\r\n")
		c.rollBack(run, 0)
		c.equal(c.config(), "# Ours.\r\nprometheusK8s: {retention: 15d} # for now\r\nthanosQuerier: {}\r\nmetricsServer: {} # Ada's\r\n")
	})

	then("a setting that somebody has changed is left, and named", func(c cluster) {
		run := c.JSON(0, runbook.run()...)
		c.setConfig(strings.Replace(c.config(), "7d", "9d", 1))
		undo := c.rollBack(run, 4)
		c.equal(len(undo.Remaining), 1)
		c.equal(undo.Remaining[0].Field.Path, `data["config.yaml"].prometheusK8s.retention`)
		c.equal(c.config(), "# Ours.\r\nprometheusK8s: {retention: 9d} # for now\r\n")
	})

	then("a secret stays one, however YAML spells it", func(c cluster) {
		file := drive.Runbook(c.t, "params: {keep: {type: string, secret: true}}"+strings.Replace(twoSteps, "7d", `"${{ params.keep }}"`, 1))
		for _, secret := range []string{"*it's-hush", "a\"🙂-hush"} {
			if plan := c.Run(with(file, "keep="+secret).plan()...).Exits(0); strings.Contains(plan.Stdout+plan.Stderr, "hush") {
				c.t.Errorf("the secret shows in %s", plan)
			}
		}
	})

	then("a write whose reply is lost is found under somebody's edit, and undone", func(c cluster) {
		user := c.interfering(1, func(text string) string { return text + "metricsServer: {}\r\n" }, proxy.Drop)
		c.rollBack(user.JSON(0, runbook.run()...), 0)
		c.equal(c.config(), start+"\r\nmetricsServer: {}\r\n")
	})

	then("a setting that is taken out between two steps fails the run", func(c cluster) {
		user := c.interfering(2, func(text string) string { return strings.Replace(text, infraRole+`: ""`, "kubernetes.io/os: linux", 1) }, nil)
		user.JSON(1, runbook.run()...).Says(`kubeStateMetrics.nodeSelector`, "as step 1 left it")
	})
}

// interfering returns a user after whose nth write of the ConfigMap somebody edits it. The fault may be nil.
func (c cluster) interfering(nth int, edit func(string) string, fault proxy.Fault) drive.User {
	var counting sync.Mutex
	p := proxy.Start(c.t, c.Lab.Kubeconfig, proxy.Hooks{After: func(r *proxy.Request, _ int) proxy.Fault {
		counting.Lock()
		defer counting.Unlock()
		if !r.Writes() || r.Name != platformConfig {
			return nil
		}
		nth--
		if nth != 0 {
			return nil
		}
		if err := c.editConfig(c.t.Context(), edit); err != nil {
			c.t.Error(err)
		}
		return fault
	}})
	return drive.User{T: c.t, Kubeconfig: p.Kubeconfig}
}

func (c cluster) editConfig(ctx context.Context, edit func(string) string) error {
	configMaps := c.Client.CoreV1().ConfigMaps(lab.MonitoringNamespace)
	config, err := configMaps.Get(ctx, platformConfig, metav1.GetOptions{})
	if err != nil {
		return err
	}
	config.Data["config.yaml"] = edit(config.Data["config.yaml"])
	_, err = configMaps.Update(ctx, config, metav1.UpdateOptions{FieldManager: "ada"})
	return err
}
