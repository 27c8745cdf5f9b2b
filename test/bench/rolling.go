package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/runbook/runbook/test/drive"
)

const serviceEachNode = `
steps:
  - name: Find the nodes
    id: pool
    confirm: {resource: nodes, selector: pool}
  - name: Service each
    forEach: names(steps.pool.objects)
    as: node
    target: {resource: nodes, name: "${{ node }}"}
    temporary:
      - {name: Cordon it, cordon: {}}
      - {name: Drain it, drain: {}}
    steps:
      - name: Mark it
        annotate: {set: {example.com/serviced: "yes"}}
`

// rehearseRollingDrain plans to drain every node of a snapshot in turn, and does so for a tenth
// of its size too. It goes by processor time.
func (b *bench) rehearseRollingDrain(ctx context.Context) ([]row, error) {
	small := fleet(b.nodes(30))
	large, path := 10*small, filepath.Join(b.dir, "snapshot.json")
	defer os.Remove(path)
	spent := map[fleet]costs{}
	for _, f := range []fleet{small, large} {
		if err := f.save(path); err != nil {
			return nil, err
		}
		for range b.rounds {
			planned, err := b.planRollingDrain(ctx, f, path)
			if err != nil {
				return nil, err
			}
			spent[f] = append(spent[f], planned)
		}
	}
	work := fmt.Sprintf("Processor time to rehearse a rolling drain of %s", large)
	return []row{timeRow(work, spent[large].typical(), "a tenth of that", spent[small].typical(), 15)}, nil
}

// planRollingDrain demands that every node is foreseen to be cordoned and marked, and every pod replaced.
func (b *bench) planRollingDrain(ctx context.Context, f fleet, snapshot string) (cost, error) {
	path, err := b.writeRunbook("service-each-node", serviceEachNode)
	if err != nil {
		return cost{}, err
	}
	planned, err := b.measure(ctx, os.DevNull, b.binary, "plan", path, "--snapshot", snapshot, "-o", "json")
	if err != nil {
		return cost{}, err
	}
	var result drive.Result
	err = json.Unmarshal(planned.stdout, &result)
	placed := 0
	for _, move := range result.Moves {
		placed += move.Replaced - move.Pending
	}
	return cost{time: planned.processor, peak: planned.peak}, cmp.Or(err,
		expect("changes in the plan", len(result.Changes), 2*f.nodes()),
		expect("pods that the plan moves", placed, f.pods()),
	)
}
