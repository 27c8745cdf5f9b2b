package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
)

const (
	everyNode = "kubernetes.io/os=linux"

	labelAndTaint = `
steps:
  - name: Label the nodes
    label: {resource: nodes, selector: ` + everyNode + `, set: {dedicated: bench}}
  - name: Taint the nodes
    taint: {selector: ` + everyNode + `, add: ["dedicated=bench:NoSchedule"]}
`
	labelPatch = `{"metadata":{"labels":{"dedicated":"bench"}}}`
	taintPatch = `{"spec":{"taints":[{"key":"dedicated","value":"bench","effect":"NoSchedule"}]}}`
	resetPatch = `{"metadata":{"labels":{"dedicated":null}},"spec":{"taints":null}}`
)

// A nodeEdit is the labelling and tainting of all of a cluster's nodes.
type nodeEdit struct {
	*bench
	cluster *cluster
	count   int
	// runID is that of the latest run.
	runID string
}

// editNodes has the product, blind PATCHes and kubectl take turns on n nodes.
func (b *bench) editNodes(ctx context.Context, n int) ([]row, error) {
	c, err := startCluster(ctx)
	if err != nil {
		return nil, err
	}
	defer c.Stop()
	if err := c.addNodes(ctx, 0, n); err != nil {
		return nil, err
	}
	e := &nodeEdit{bench: b, cluster: c, count: n}
	var run, rollback, blind, tuned, kubectl, unused costs
	type turn struct {
		name   string
		do     func(context.Context) (cost, error)
		edited int // nodes, afterwards
		costs  *costs
	}
	turns := slices.Repeat([]turn{
		{"blind PATCHes", e.blindly(c.client, types.MergePatchType), n, &blind},
		{"reset", e.reset, 0, &unused},
		{"tuned blind PATCHes", e.blindly(c.http1, types.StrategicMergePatchType), n, &tuned},
		{"reset", e.reset, 0, &unused},
		{"run", e.run, n, &run},
		{"rollback", e.rollBack, 0, &rollback},
		{"kubectl", e.useKubectl, n, &kubectl},
		{"reset", e.reset, 0, &unused},
	}, b.rounds)
	for _, t := range turns[:len(turns)-1] {
		spent, err := t.do(ctx)
		if err == nil {
			err = e.check(ctx, t.edited)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", t.name, err)
		}
		*t.costs = append(*t.costs, spent)
		b.logf("%s nodes, %s: %s", number(n), t.name, spent)
	}
	return []row{
		timeRow("Label, then taint "+number(n)+" nodes", run.typical(), "`kubectl label -l`, `taint -l`", kubectl.typical(), 0.5),
		timeRow("The same", run.typical(), "blind PATCHes", blind.typical(), 1.3),
		timeRow("The same", run.typical(), "tuned blind PATCHes", tuned.typical(), 1.3),
		timeRow("Its rollback", rollback.typical(), "the run", run.typical(), 1.3),
	}, nil
}

// countRequests makes the same edit on two sizes of cluster.
func (b *bench) countRequests(ctx context.Context) ([]row, error) {
	c, err := startCluster(ctx)
	if err != nil {
		return nil, err
	}
	defer c.Stop()
	e := &nodeEdit{bench: b, cluster: c}
	few := b.nodes(200)
	sizes := [2]int{few, 5 * few}
	var requests [2]int
	for i, n := range sizes {
		if err := c.addNodes(ctx, e.count, n); err != nil {
			return nil, err
		}
		e.count = n
		mark := c.Audit.Mark()
		if _, err := e.run(ctx); err != nil {
			return nil, err
		}
		if requests[i], err = c.requestsSince(mark); err != nil {
			return nil, err
		}
		if requests[i] < 2*n {
			return nil, fmt.Errorf("the audit log has %d requests for %d edits", requests[i], 2*n)
		}
		if err := e.check(ctx, n); err != nil {
			return nil, err
		}
		if _, err := e.reset(ctx); err != nil {
			return nil, err
		}
	}
	return []row{ratioRow(row{
		work: "Requests to label and taint " + number(sizes[1]) + " nodes", ours: number(requests[1]),
		peer: "the same for " + number(sizes[0]), theirs: number(requests[0]),
	}, float64(requests[1])/float64(requests[0]), float64(sizes[1])/float64(sizes[0]))}, nil
}

func (e *nodeEdit) run(ctx context.Context) (cost, error) {
	path, err := e.writeRunbook("label-and-taint", labelAndTaint)
	if err != nil {
		return cost{}, err
	}
	spent, result, err := e.runbook(ctx, e.cluster.Kubeconfig, "run", path, "--yes")
	e.runID = result.RunID
	return spent, cmp.Or(err, expect("changes in the result", len(result.Changes), 2*e.count))
}

func (e *nodeEdit) rollBack(ctx context.Context) (cost, error) {
	spent, _, err := e.runbook(ctx, e.cluster.Kubeconfig, "rollback", e.runID, "--yes")
	return spent, err
}

func (e *nodeEdit) useKubectl(ctx context.Context) (cost, error) {
	label, err := e.kubectl(ctx, e.cluster.Lab, "label", "nodes", "-l", everyNode, "dedicated=bench")
	if err != nil {
		return cost{}, err
	}
	taint, err := e.kubectl(ctx, e.cluster.Lab, "taint", "nodes", "-l", everyNode, "dedicated=bench:NoSchedule")
	return label.then(taint.cost), err
}

// blindly is the least that the server can be asked to do: nothing is
// read, no version is checked, and no answer is decoded.
func (e *nodeEdit) blindly(client kubernetes.Interface, kind types.PatchType) func(context.Context) (cost, error) {
	return func(ctx context.Context) (cost, error) {
		label, err := e.patchAll(ctx, client, kind, labelPatch)
		if err != nil {
			return cost{}, err
		}
		taint, err := e.patchAll(ctx, client, kind, taintPatch)
		return label.then(taint), err
	}
}

func (e *nodeEdit) reset(ctx context.Context) (cost, error) {
	return e.patchAll(ctx, e.cluster.http1, types.StrategicMergePatchType, resetPatch)
}

func (e *nodeEdit) patchAll(ctx context.Context, client kubernetes.Interface, kind types.PatchType, patch string) (cost, error) {
	started := time.Now()
	err := inParallel(ctx, e.count, func(ctx context.Context, i int) error {
		return client.CoreV1().RESTClient().Patch(kind).
			Resource("nodes").Name(nodeName(i)).Param("fieldManager", "runbook").Body([]byte(patch)).Do(ctx).Error()
	})
	return cost{time: time.Since(started)}, err
}

// check asks the server how many nodes have the label, and the taint.
func (e *nodeEdit) check(ctx context.Context, want int) error {
	nodes, err := e.cluster.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	labelled, tainted := 0, 0
	for _, node := range nodes.Items {
		if node.Labels["dedicated"] == "bench" {
			labelled++
		}
		if slices.Contains(node.Spec.Taints, corev1.Taint{Key: "dedicated", Value: "bench", Effect: corev1.TaintEffectNoSchedule}) {
			tainted++
		}
	}
	return cmp.Or(expect("labelled nodes", labelled, want), expect("tainted nodes", tainted, want))
}
