package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
)

const taintPool = `
steps:
  - name: Clear a tenth of the nodes
    taint: {selector: pool=pool-0, add: ["dedicated=bench:NoExecute"]}
`

// planLive plans on a cluster whose pods kubectl merely lists.
func (b *bench) planLive(ctx context.Context) ([]row, error) {
	c, err := startCluster(ctx)
	if err != nil {
		return nil, err
	}
	defer c.Stop()
	f := fleet(b.nodes(1000))
	b.logf("creating %s", f)
	if err := c.populate(ctx, f); err != nil {
		return nil, err
	}
	var ours, theirs costs
	for range b.rounds {
		listed, err := b.kubectl(ctx, c.Lab, "get", "pods", "-A", "-o", "wide")
		if err := cmp.Or(err, expect("running pods that kubectl lists", bytes.Count(listed.stdout, []byte(" Running ")), f.pods())); err != nil {
			return nil, err
		}
		planned, err := b.plan(ctx, f, c.Kubeconfig)
		if err != nil {
			return nil, err
		}
		ours, theirs = append(ours, planned), append(theirs, listed.cost)
	}
	work := fmt.Sprintf("Plan a NoExecute taint on %s of %s", number(f.nodes()/10), f)
	return []row{
		timeRow(work, ours.typical(), "`kubectl get pods -A -o wide`", theirs.typical(), 0.33),
		memoryRow(ours.typical(), 300*mebibyte),
	}, nil
}

// planOffline plans on a snapshot, and on one of a tenth of its size.
func (b *bench) planOffline(ctx context.Context) ([]row, error) {
	small := fleet(b.nodes(500))
	large, path := 10*small, filepath.Join(b.dir, "snapshot.json")
	defer os.Remove(path)
	spent := map[fleet]costs{}
	for _, f := range []fleet{small, large} {
		if err := f.save(path); err != nil {
			return nil, err
		}
		for range b.rounds {
			planned, err := b.plan(ctx, f, os.DevNull, "--snapshot", path)
			if err != nil {
				return nil, err
			}
			spent[f] = append(spent[f], planned)
		}
	}
	work := fmt.Sprintf("Plan it offline on %s of %s", number(large.nodes()/10), large)
	return []row{
		timeRow(work, spent[large].typical(), "a tenth of that", spent[small].typical(), 12),
		memoryRow(spent[large].typical(), 1024*mebibyte),
	}, nil
}

// plan demands that every pod of the pool is foreseen to go and to find a node.
func (b *bench) plan(ctx context.Context, f fleet, kubeconfig string, flags ...string) (cost, error) {
	path, err := b.writeRunbook("taint-pool", taintPool)
	if err != nil {
		return cost{}, err
	}
	spent, result, err := b.runbook(ctx, kubeconfig, append([]string{"plan", path}, flags...)...)
	placed := 0
	for _, move := range result.Moves {
		placed += move.Replaced - move.Pending
	}
	return spent, cmp.Or(err,
		expect("changes in the plan", len(result.Changes), f.nodes()/10),
		expect("evictions in the plan", len(result.Evictions), f.pods()/10),
		expect("pods that the plan moves", placed, f.pods()/10),
	)
}
