package engine_test

import (
	"context"
	"fmt"
	"log"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/runbook/runbook/engine"
)

// A rehearsal needs no cluster if there is a snapshot of one.
func ExamplePlanOffline() {
	runbook, err := engine.Load("ceph-csi-infra", map[string]any{"nodes": []string{"infra-1", "infra-2"}, "drivers": []string{"rbd"}})
	if err != nil {
		log.Fatal(err)
	}
	plan, err := engine.PlanOffline(context.Background(), "../examples/snapshots/odf.json", runbook, engine.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(plan.Outcome)
	for _, change := range plan.Changes {
		fmt.Println(change.Op, change.Object)
	}
	for _, move := range plan.Moves {
		fmt.Println(move.Workload.Name, "can go to", move.To)
	}
	// Output:
	// succeeded
	// update node infra-1
	// update node infra-2
	// update driver openshift-storage/openshift-storage.rbd.csi.ceph.com
	// openshift-storage.rbd.csi.ceph.com-ctrlplugin can go to [infra-1 infra-2]
}

func ExampleRun() {
	config, err := clientcmd.BuildConfigFromFlags("", "kubeconfig")
	if err != nil {
		log.Fatal(err)
	}
	runbook, err := engine.Load("dedicate-nodes", map[string]any{"nodes": []string{"gpu-1"}, "taints": []string{"gpu=true:NoSchedule"}})
	if err != nil {
		log.Fatal(err)
	}
	result, err := engine.Run(context.Background(), config, runbook, engine.Options{Ticket: "CHG-1042"})
	if err != nil {
		log.Fatal(err)
	}
	if result.Outcome != engine.Succeeded {
		log.Fatalf("%s: %s", result.Outcome, result.Reason)
	}
	fmt.Println("to undo it: runbook rollback", result.RunID)
}
