package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

const (
	drainNode = `
steps:
  - {name: Cordon, cordon: {name: %[1]s}}
  - {name: Drain, drain: {name: %[1]s}}`

	labelEach = `
params: {count: {type: int}}
steps:
  - name: Label each
    forEach: 1..params.count
    label: {resource: nodes, name: "spare-${{ item }}", set: {round: "${{ run.id }}"}, overwrite: true}`

	drainEach = `
steps:
  - {name: Find the nodes, id: nodes, confirm: {resource: nodes, selector: pool=rolling}}
  - name: Drain each
    forEach: steps.nodes.objects
    steps:
      - {name: Cordon, cordon: {name: "${{ item.metadata.name }}"}}
      - {name: Drain, drain: {name: "${{ item.metadata.name }}"}}
      - {name: Uncordon, uncordon: {name: "${{ item.metadata.name }}"}}`

	smallDeployment = `
---
{apiVersion: v1, kind: Namespace, metadata: {name: %[1]s}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: %[1]s, name: web}
spec:
  replicas: %[2]d
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: web}], nodeSelector: {pool: %[3]s}}`
)

// A distantLab is a whole lab, behind a distance.
type distantLab struct {
	*bench
	lab      *lab.Lab
	distance *distance
	// kubeconfig leads through the distance.
	kubeconfig string
}

func (b *bench) onDistantLab(ctx context.Context, measure func(distantLab) ([]row, error)) ([]row, error) {
	l, err := lab.Start(ctx, lab.Options{})
	if err != nil {
		return nil, err
	}
	defer l.Stop()
	d, err := b.startDistance(l)
	if err != nil {
		return nil, err
	}
	defer d.Close()
	// The first run also creates the state namespace.
	if err := l.ApplyYAML(ctx, "{apiVersion: v1, kind: Namespace, metadata: {name: runbook-system}}"); err != nil {
		return nil, err
	}
	return measure(distantLab{b, l, d, d.kubeconfig})
}

func (d distantLab) addPool(ctx context.Context, pool string, from, to int) error {
	var nodes []lab.Node
	for i := from; i <= to; i++ {
		nodes = append(nodes, lab.Node{Name: fmt.Sprintf("%s-%d", pool, i), Labels: map[string]string{"pool": pool}})
	}
	return d.lab.CreateNodes(ctx, nodes...)
}

// addWorkloads puts one Deployment in each of that many namespaces, and waits for their pods.
func (d distantLab) addWorkloads(ctx context.Context, pool string, namespaces, replicas int) error {
	var manifests strings.Builder
	for i := range namespaces {
		fmt.Fprintf(&manifests, smallDeployment, fmt.Sprintf("%s-%d", pool, i), replicas, pool)
	}
	if err := d.lab.ApplyYAML(ctx, manifests.String()); err != nil {
		return err
	}
	return d.settle(ctx)
}

func (d distantLab) settle(ctx context.Context) error {
	return wait.PollUntilContextTimeout(ctx, time.Second, 5*time.Minute, true, func(ctx context.Context) (bool, error) {
		all, err := d.lab.Client.AppsV1().Deployments("").List(ctx, metav1.ListOptions{})
		return err == nil && !slices.ContainsFunc(all.Items, func(d appsv1.Deployment) bool { return !rolledOut(&d) }), err
	})
}

func (d distantLab) run(ctx context.Context, body string, flags ...string) (cost, *drive.Result, error) {
	path, err := d.writeRunbook("distant", body)
	if err != nil {
		return cost{}, nil, err
	}
	return d.runbook(ctx, d.kubeconfig, append([]string{"run", path, "--yes"}, flags...)...)
}

func (d distantLab) kubectl(ctx context.Context, args ...string) (outcome, error) {
	return d.measure(ctx, d.kubeconfig, d.lab.Kubectl, args...)
}

func tripsRow(work string, ours int, peer string, theirs, limit int) row {
	r := row{work: work, ours: fmt.Sprintf("%d round trips", ours), peer: peer, target: fmt.Sprintf("≤ %d", limit), met: ours <= limit}
	if peer != "" {
		r.theirs = fmt.Sprintf("%d round trips", theirs)
	}
	return r
}

// drainDistantly drains a node whose pods are each of another namespace, and has kubectl drain the next.
func (b *bench) drainDistantly(ctx context.Context, pods, limit int) ([]row, error) {
	return b.onDistantLab(ctx, func(d distantLab) ([]row, error) {
		if err := cmp.Or(d.addPool(ctx, "full", 1, 1), d.addWorkloads(ctx, "full", pods, 1), d.addPool(ctx, "full", 2, 2)); err != nil {
			return nil, err
		}
		_, result, err := d.run(ctx, fmt.Sprintf(drainNode, "full-1"))
		if err = cmp.Or(err, expect("evictions", len(result.Evictions), pods), d.addPool(ctx, "full", 3, 3)); err != nil {
			return nil, err
		}
		work := fmt.Sprintf("Cordon and drain a node with %d pods of %[1]d namespaces", pods)
		ours := d.roundTrips(d.distance, work)
		peer, err := d.kubectl(ctx, "drain", "full-2")
		if err = cmp.Or(err, expect("kubectl's evictions", bytes.Count(peer.stdout, []byte(" evicted")), pods)); err != nil {
			return nil, err
		}
		return []row{tripsRow(work, ours, "`kubectl drain`", len(longestChain(d.distance.take())), limit)}, nil
	})
}

// labelDistantly labels one node, and then several in a loop.
func (b *bench) labelDistantly(ctx context.Context) ([]row, error) {
	const few, many = 2, 12
	return b.onDistantLab(ctx, func(d distantLab) ([]row, error) {
		if err := d.addPool(ctx, "spare", 1, many); err != nil {
			return nil, err
		}
		forth, back := map[int]int{}, map[int]int{}
		for _, count := range []int{1, few, many} {
			_, result, err := d.run(ctx, labelEach, "--set", fmt.Sprint("count=", count))
			if err != nil {
				return nil, err
			}
			forth[count] = d.roundTrips(d.distance, fmt.Sprint("labelling ", count))
			_, undone, err := d.runbook(ctx, d.kubeconfig, "rollback", result.RunID, "--yes")
			if err = cmp.Or(err, expect("changes", len(result.Changes), count), expect("undone changes", len(undone.Reverted), count)); err != nil {
				return nil, err
			}
			back[count] = d.roundTrips(d.distance, fmt.Sprint("undoing ", count))
		}
		if _, err := d.kubectl(ctx, "label", "node", "spare-1", "round=kubectl"); err != nil {
			return nil, err
		}
		perRound := func(work string, trips map[int]int) row {
			each := float64(trips[many]-trips[few]) / (many - few)
			return row{work: work, ours: fmt.Sprintf("%.1f round trips", each), target: "≤ 3", met: each <= 3}
		}
		return []row{
			tripsRow("One label on one node", forth[1], "`kubectl label`", len(longestChain(d.distance.take())), 12),
			perRound("Each further round of a `forEach` with one write", forth),
			perRound("Each further round of its rollback", back),
		}, nil
	})
}

// drainInTurn drains each node of a pool in turn, at the distance and then without it.
func (b *bench) drainInTurn(ctx context.Context) ([]row, error) {
	nodes := max(int(50*b.scale), 3)
	return b.onDistantLab(ctx, func(d distantLab) ([]row, error) {
		if err := cmp.Or(d.addPool(ctx, "rolling", 1, nodes), d.addWorkloads(ctx, "rolling", 5, nodes)); err != nil {
			return nil, err
		}
		far, blind, err := d.compareDrains(ctx, nodes)
		if err != nil {
			return nil, err
		}
		careful, err := d.drainWithKubectl(ctx, nodes, "wait", "deployments", "--all", "-A", "--for=condition=Available")
		if err != nil {
			return nil, err
		}
		d.distance.take()
		d.kubeconfig = d.lab.Kubeconfig
		near, nearBlind, err := d.compareDrains(ctx, nodes)
		const loop = "a loop of `kubectl drain` and `uncordon`"
		return []row{
			timeRow(fmt.Sprintf("Rolling drain of %d nodes", nodes), far, loop, blind, 0.5),
			timeRow("The same", far, "that loop, with `kubectl wait` for the workloads", careful, 0.5),
			timeRow("The same, on loopback", near, loop, nearBlind, 0.5),
		}, err
	})
}

func (d distantLab) compareDrains(ctx context.Context, nodes int) (ours, theirs cost, _ error) {
	ours, result, err := d.run(ctx, drainEach)
	if err = cmp.Or(err, expect("changes", len(result.Changes), 2*nodes)); err != nil {
		return ours, theirs, err
	}
	d.roundTrips(d.distance, "the rolling drain")
	theirs, err = d.drainWithKubectl(ctx, nodes)
	return ours, theirs, err
}

// drainWithKubectl gives the command, if there is one, before each node is opened again.
func (d distantLab) drainWithKubectl(ctx context.Context, nodes int, command ...string) (spent cost, _ error) {
	for i := range nodes {
		node := fmt.Sprint("rolling-", i+1)
		for _, args := range [][]string{{"drain", node}, command, {"uncordon", node}} {
			if args == nil {
				continue
			}
			peer, err := d.kubectl(ctx, args...)
			if err != nil {
				return spent, err
			}
			spent = spent.then(peer.cost)
		}
	}
	return spent, nil
}

// withHistory times a small run and its status in an empty state namespace, and in one with
// many runs, which the program has made itself.
func (b *bench) withHistory(ctx context.Context) ([]row, error) {
	earlier := max(int(1000*b.scale), 10)
	return b.onDistantLab(ctx, func(d distantLab) ([]row, error) {
		if err := cmp.Or(d.addPool(ctx, "spare", 1, 1), d.lab.ApplyYAML(ctx, "{apiVersion: v1, kind: Namespace, metadata: {name: empty}}")); err != nil {
			return nil, err
		}
		if err := d.fillHistory(ctx, earlier); err != nil {
			return nil, err
		}
		spent := map[string]costs{}
		for range 5 * b.rounds {
			for _, namespace := range []string{"empty", "runbook-system"} {
				if err := d.timeCommands(ctx, namespace, spent); err != nil {
					return nil, err
				}
			}
		}
		var rows []row
		for _, command := range []string{"run", "status", "history"} {
			work := fmt.Sprintf("`%s` with %s earlier runs", command, number(earlier))
			rows = append(rows, timeRow(work, spent[command+"runbook-system"].typical(), "with none", spent[command+"empty"].typical(), 1.2))
		}
		rows[2].target = "" // it prints them all
		return rows, nil
	})
}

func (d distantLab) timeCommands(ctx context.Context, namespace string, spent map[string]costs) error {
	ran, _, err := d.run(ctx, labelEach, "--set", "count=1", "--state-namespace", namespace)
	spent["run"+namespace] = append(spent["run"+namespace], ran)
	for _, command := range []string{"status", "history"} {
		o, failure := d.measure(ctx, d.kubeconfig, d.binary, command, "--state-namespace", namespace)
		spent[command+namespace], err = append(spent[command+namespace], o.cost), cmp.Or(err, failure)
	}
	return err
}

func (d distantLab) fillHistory(ctx context.Context, runs int) error {
	path, err := d.writeRunbook("earlier", labelEach)
	for i := 0; i < runs && err == nil; i++ {
		_, _, err = d.runbook(ctx, d.lab.Kubeconfig, "run", path, "--yes", "--set", "count=1", "--skip-rehearsal")
	}
	return err
}
