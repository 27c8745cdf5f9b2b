package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
)

const (
	largestBuiltIn = "ceph-csi-infra"
	startsPerRound = 21
)

// validate has the product and kubectl start in turn, with no cluster.
func (b *bench) validate(ctx context.Context) ([]row, error) {
	c, err := startCluster(ctx) // for the path of its kubectl
	if err != nil {
		return nil, err
	}
	c.Stop()
	var ours, theirs costs
	for range startsPerRound * b.rounds {
		validated, err := b.measure(ctx, os.DevNull, b.binary, "validate", largestBuiltIn, "-o", "json")
		if err != nil {
			return nil, err
		}
		version, err := b.measure(ctx, os.DevNull, c.Kubectl, "version", "--client")
		if err != nil {
			return nil, err
		}
		var verdict struct{ Valid bool }
		if json.Unmarshal(validated.stdout, &verdict) != nil || !verdict.Valid || !bytes.Contains(version.stdout, []byte("Client Version")) {
			return nil, fmt.Errorf("unexpected output:\n%s\n%s", validated.stdout, version.stdout)
		}
		ours, theirs = append(ours, validated.cost), append(theirs, version.cost)
	}
	return []row{timeRow("`validate "+largestBuiltIn+"`", ours.typical(), "`kubectl version --client`", theirs.typical(), 1)}, nil
}
