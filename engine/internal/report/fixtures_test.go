package report

import (
	"fmt"
	"slices"
	"time"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/schedule"
)

type object = map[string]any

func at(seconds float64) time.Time {
	return time.Date(2026, 3, 7, 22, 4, 0, 0, time.UTC).Add(time.Duration(seconds * float64(time.Second)))
}

func nodeRef(name string) cluster.Ref { return cluster.Ref{Resource: cluster.Nodes, Name: name} }

func deployment(name string) cluster.Ref {
	return cluster.Ref{Resource: cluster.Deployments, Namespace: "shop", Name: name}
}

func step(key, name string, status journal.Status, from, to float64) journal.Step {
	return journal.Step{Key: key, Name: name, Status: status, StartedAt: at(from), EndedAt: at(to)}
}

func update(step string, ref cluster.Ref, before, after object) journal.Change {
	return journal.Change{Step: step, Op: journal.Update, Object: ref, Fields: change.Diff(before, after)}
}

func labelled(step, node string) journal.Change {
	return update(step, nodeRef(node), nil, object{"metadata": object{"labels": object{"node-role.kubernetes.io/infra": ""}}})
}

func inverse(c journal.Change) journal.Change {
	undo := journal.Change{Step: c.Step, Op: c.Op, Object: c.Object, Undo: true}
	for _, f := range c.Fields {
		undo.Fields = append(undo.Fields, change.Field{Path: f.Path, Before: f.After, After: f.Before})
	}
	return undo
}

func succeededRun() *journal.Result {
	infra := []string{"infra-1", "infra-2", "infra-3"}
	template := func(spec object) object { return object{"spec": object{"template": object{"spec": spec}}} }
	placed := template(object{
		"nodeSelector": object{"node-role.kubernetes.io/infra": "", "tier": "infra"},
		"tolerations":  []any{object{"key": "infra", "value": "reserved", "effect": "NoSchedule"}},
	})
	r := &journal.Result{
		RunID: "20260307-220400-k3x9", Outcome: journal.Succeeded, Runbook: "move-shop", Description: "Give the shop nodes of its own.",
		Digest: "sha256:5d41402abc4b2a76b9719d911017c592", Ticket: "CHG-4182", Window: "Sat,Sun 22:00-04:00 UTC",
		Params:    object{"nodes": []any{"infra-1", "infra-2", "infra-3"}, "taint": true, "selector": nil},
		Cluster:   journal.Cluster{ID: "0b6f3c1e-7d52-4a0e-9c11-52f0a7c4d9e8", Server: "https://api.example.com:6443", Version: "v1.34.3"},
		Actors:    []journal.Actor{{Action: "run", User: "maria", Host: "bastion", Tool: "v1.0.0"}},
		StartedAt: at(0), EndedAt: at(61),
		Steps: []journal.Step{
			step("1", "Check that there is a node for each replica", journal.Passed, 0, 0.2),
			step("2", "Label the nodes", journal.Changed, 0.2, 1.1),
			step("3", "Move the pods", journal.Changed, 1.1, 2),
			step("4", "Wait for the rollout", journal.Passed, 2, 44),
			step("5", "Cordon the old nodes", journal.Skipped, 44, 44),
			step("6", "Keep other pods off", journal.Changed, 44, 59),
			step("7", "Verify the pods' nodes", journal.Passed, 59, 61),
		},
		Moves: []journal.Move{
			{Workload: deployment("web"), From: []string{"worker-1", "worker-2", "worker-1"}, To: infra, Replaced: 3},
			{Workload: deployment("cart"), From: []string{"worker-2", "worker-3"}, To: infra[:2], Replaced: 2},
			{Workload: deployment("mailer"), From: []string{"infra-3"}, To: []string{"worker-3"}, Replaced: 1},
		},
		Evictions: []journal.Eviction{
			{Step: "6", Namespace: "shop", Pod: "mailer-7d9c-x2v4q", Node: "infra-3", Workload: "deployment shop/mailer", Cause: cluster.ByDrain},
		},
		Assertions: []journal.StepAssertion{{Step: "1", Assertion: journal.Assertion{
			That: "len(params.nodes) >= object.spec.replicas", Passed: true,
			Saw: []journal.Observation{{Name: "len(params.nodes)", Value: "3"}, {Of: "deployment shop/web", Name: "object.spec.replicas", Value: "3"}},
		}}},
		Outputs: object{"moved": 5.0, "helmValues": object{"web": placed["spec"].(object)["template"].(object)["spec"]}},
	}
	for _, node := range infra {
		taint := object{"spec": object{"taints": []any{object{"key": "infra", "value": "reserved", "effect": "NoExecute"}}}}
		r.Changes = append(r.Changes, labelled("2", node), update("6", nodeRef(node), nil, taint))
	}
	for _, name := range []string{"web", "cart"} {
		r.Changes = append(r.Changes, update("3", deployment(name), template(object{"nodeSelector": object{"tier": "apps"}}), placed))
	}
	r.Plan = &journal.Plan{
		Moves: []journal.Move{
			{Workload: deployment("web"), From: r.Moves[0].From, ToSet: "infra", Possible: true, Replaced: 3},
			{Workload: deployment("cart"), From: r.Moves[1].From, ToSet: "infra", Possible: true, Replaced: 2},
			{Workload: deployment("mailer"), From: r.Moves[2].From, To: []string{"worker-1", "worker-2", "worker-3"}, Possible: true, Replaced: 1},
		},
		NodeSets:  map[string][]string{"infra": infra},
		Evictions: []journal.Eviction{r.Evictions[0]},
		Assumed:   []string{"New pods become Ready once they have a node."},
		Rollback:  &journal.RollbackForecast{Status: journal.Passed},
	}
	return r
}

func cleanPlan() *journal.Result {
	r := succeededRun()
	r.Rehearsal, r.Moves, r.Actors[0].Action = true, r.Plan.Moves, "plan"
	return r
}

func doubtfulPlan() *journal.Result {
	r := cleanPlan()
	r.Steps[6].Status, r.Steps[6].Message = journal.Unverified, "a pod of deployment shop/web may land on infra-1 or infra-2, and the check holds only on infra-1"
	r.Plan.Unverified, r.Plan.Unchecked = 1, []string{"Admission of the changes to nodes: a dry run needs the right to update them."}
	r.Plan.Warnings = []string{"Release shop/web has a pre-upgrade hook, which will run."}
	r.Plan.Rollback = &journal.RollbackForecast{Status: journal.Unverified, Notes: []string{"deployment shop/web may not find its old nodes free."}}
	r.Evictions = append(r.Evictions, journal.Eviction{Step: "6", Namespace: "shop", Workload: "deployment shop/cart", Cause: cluster.ByTaint, Possible: true, After: "5m0s"})
	r.Findings = []journal.Finding{{
		Kind: journal.Drift, Step: "3", Object: deployment("web"),
		Cause: "Argo CD application shop manages it, and may revert the edit", Remedy: "make the same change in Git",
	}}
	return r
}

func refusedPlan() *journal.Result {
	r := doubtfulPlan()
	r.Outcome, r.Reason, r.Outputs = journal.Refused, "1 finding blocks the run\n1 permission is missing", nil
	r.Moves[1] = journal.Move{Workload: deployment("cart"), From: r.Moves[1].From, Replaced: 2, Pending: 2}
	r.Plan.Missing = []cluster.Access{cluster.Deployments.Access("update", "shop", "cart")}
	r.Findings = append(r.Findings, journal.Finding{
		Kind: journal.Pending, Step: "3", Object: deployment("cart"), Blocks: true, Nodes: []string{"infra-1"},
		Cause:  "2 pods would have no node: infra-1, infra-2, infra-3: taint node.ocs.openshift.io/storage=true:NoSchedule is not tolerated",
		Remedy: "add a toleration for node.ocs.openshift.io/storage=true:NoSchedule",
	})
	return r
}

func rolledBackRun() *journal.Result {
	r := succeededRun()
	r.Outcome, r.Undone, r.Outputs, r.Moves, r.EndedAt = journal.RolledBack, true, nil, nil, at(95)
	r.Steps[6].Status, r.Steps[6].Message = journal.Failed, "pod shop/web-5f7b-q8d2m is on worker-1, which is not an infra node"
	r.Reason = "step 7 failed: " + r.Steps[6].Message
	for i, s := range []journal.Step{r.Steps[5], r.Steps[2], r.Steps[1]} {
		undo := step(s.Key, s.Name, journal.Undone, 61+11*float64(i), 72+11*float64(i))
		undo.Undo = true
		r.Steps = append(r.Steps, undo)
	}
	for _, c := range r.Changes {
		r.Reverted = append(r.Reverted, inverse(c))
	}
	return r
}

func conflictedRun() *journal.Result {
	r := rolledBackRun()
	r.Outcome, r.Reverted = journal.NeedsAttention, r.Reverted[1:]
	r.Remaining = []journal.Leftover{{
		Object: nodeRef("infra-1"), Field: &change.Field{Path: r.Changes[0].Fields[0].Path, After: "true"},
		Reason: "kubectl-label has changed it since", Remedy: "kubectl label node infra-1 node-role.kubernetes.io/infra-",
	}}
	return r
}

func rollbackPlan() *journal.Result {
	r := rolledBackRun()
	r.Rehearsal, r.Outcome, r.Reason, r.Evictions, r.Plan = true, journal.Succeeded, "", nil, &journal.Plan{}
	return r
}

func repeatedRun() *journal.Result {
	r := succeededRun()
	r.Changes, r.Moves, r.Evictions, r.Outputs, r.Plan = nil, nil, nil, nil, &journal.Plan{}
	for _, i := range []int{1, 2, 5} {
		r.Steps[i].Status = journal.Unchanged
	}
	return r
}

// otherWritesPlan has the changes that are not plain updates of a field.
func otherWritesPlan() *journal.Result {
	config := cluster.Ref{Resource: cluster.ConfigMaps, Namespace: "shop", Name: "settings"}
	file := func(level string) object {
		return object{"data": object{"config.yaml": "a: 1\nb: 2\nc: 3\nd: 4\ne: 5\nf: 6\nlevel: " + level + "\ng: 7\n"}}
	}
	created := object{"apiVersion": "v1", "kind": "ConfigMap", "metadata": object{"name": "settings", "namespace": "shop"}, "data": object{"mode": "on"}}
	return &journal.Result{
		Runbook: "configure", Outcome: journal.Succeeded, Rehearsal: true, Plan: &journal.Plan{},
		Steps: []journal.Step{{Key: "1", Name: "Write", Status: journal.Changed}},
		Changes: []journal.Change{
			{Step: "1", Op: journal.Create, Object: config, Fields: change.Diff(nil, created)},
			update("1", config, file("info"), file("debug")),
			{Step: "1", Op: journal.Delete, Object: config, Fields: change.Diff(created, nil)},
			{
				Step: "1", Op: journal.Update, Object: cluster.Ref{Resource: cluster.Secrets, Namespace: "shop", Name: "token"},
				Fields: []change.Field{{Path: change.Keys("data", "token"), Before: journal.Masked, After: journal.Masked}},
			},
			{
				Step: "2", Op: journal.Upgrade, Object: cluster.Ref{Resource: cluster.Resource{Kind: "Release"}, Namespace: "shop", Name: "web"},
				Release: &journal.Release{From: 3, To: 4, Chart: "web-1.2.0"}, Fields: change.Diff(nil, object{"replicas": 2000000.0}),
			},
		},
	}
}

// hugePlan labels each node in a loop, and moves a workload for every fifth.
func hugePlan(nodes int) *journal.Result {
	r := &journal.Result{Runbook: "relabel", Outcome: journal.Succeeded, Rehearsal: true, Plan: &journal.Plan{}}
	var names []string
	for i := range nodes {
		name, key := fmt.Sprintf("node-%04d", i), fmt.Sprintf("1.%d.1", i+1)
		names = append(names, name)
		r.Steps = append(r.Steps, journal.Step{Key: key, Name: "Label " + name, Status: journal.Changed})
		r.Changes = append(r.Changes, labelled(key, name))
		r.Evictions = append(r.Evictions, journal.Eviction{Step: key, Namespace: "shop", Pod: "agent-" + name, Node: name, Cause: cluster.ByDrain})
	}
	r.Steps[nodes/2].Status, r.Steps[nodes/2].Message = journal.Warned, "the node is not Ready"
	r.Plan.NodeSets = map[string][]string{"all": names}
	for i := range nodes / 5 {
		m := journal.Move{Workload: deployment(fmt.Sprint("app-", i)), ToSet: "all", Possible: true, Replaced: 8}
		for pod := range 8 {
			m.From = append(m.From, names[(i*i+pod*pod*37)%nodes])
		}
		r.Moves = append(r.Moves, m)
	}
	r.Moves[len(r.Moves)-1].Pending = 1
	return r
}

func someRuns() []journal.Summary {
	return []journal.Summary{
		{RunID: "20260307-220400-k3x9", Runbook: "move-shop", Outcome: journal.Succeeded, User: "maria", Ticket: "CHG-4182", StartedAt: at(0), UpdatedAt: at(61), Changes: 8, ActiveSeconds: 61},
		{RunID: "undone-next-day", Runbook: "move-shop", Outcome: journal.RolledBack, User: "maria", StartedAt: at(600), UpdatedAt: at(90000), Changes: 8, ActiveSeconds: 95},
		{RunID: "nightly", Runbook: "drain", Outcome: journal.Unfinished, User: "system:serviceaccount:ops:runbook", StartedAt: at(9000), UpdatedAt: at(9004)},
	}
}

func someGroups() []schedule.Group {
	return []schedule.Group{
		{Nodes: []string{"infra-1", "infra-2"}, Reasons: []schedule.Reason{
			{Rule: schedule.RuleTaint, Text: "taint infra=reserved:NoSchedule is not tolerated", Remedy: "add a toleration for it"},
		}},
		{Nodes: []string{"w-1", "w-2", "w-3", "w-4", "w-5", "w-6", "w-7", "w-8"}, Reasons: []schedule.Reason{
			{Rule: schedule.RuleNodeSelector, Text: "no label tier=infra", Remedy: "label the node tier=infra"},
			{Rule: schedule.RuleResources, Text: "500m of cpu is free, and the pod asks for 2", Remedy: "free 1500m of cpu"},
		}},
	}
}

// recordsOf gives the journal that a result could have been folded from.
func recordsOf(r *journal.Result) []journal.Record {
	records := []journal.Record{{Type: journal.Started, RunID: r.RunID, Start: &journal.Start{Runbook: r.Runbook, Ticket: r.Ticket}}}
	changes, reversed := changesByStep(r), false
	if r.Plan != nil && r.Plan.Barriers != nil {
		records = append(records, journal.Record{Type: journal.Rehearsed, Plan: r.Plan})
	}
	var ends []journal.Record
	for _, s := range r.Steps {
		if inRollback(s) && !reversed {
			records, reversed = append(records, journal.Record{Type: journal.Reversed, Reason: r.Reason}), true
		}
		began := journal.Step{Key: s.Key, Name: s.Name, Undo: s.Undo, UndoneBy: s.UndoneBy, Rollback: s.Rollback, Status: journal.Running}
		records = append(records,
			journal.Record{Type: journal.StepBegan, StepKey: s.Key, Step: &began},
			journal.Record{Type: journal.Wrote, StepKey: s.Key, Changes: changes[idOf(s)]})
		for _, i := range r.Interventions {
			if i.Step == s.Key && !s.Undo {
				records = append(records,
					journal.Record{Type: journal.Asked, Question: &journal.Question{Step: s.Key, Message: s.Name + "?"}},
					journal.Record{Type: journal.Intervened, Intervention: &i})
			}
		}
		for _, e := range r.Evictions {
			if e.Step == s.Key && !s.Undo {
				records = append(records, journal.Record{Type: journal.Evicted, StepKey: s.Key, Evictions: []journal.Eviction{e}})
			}
		}
		for _, a := range r.Actions {
			if a.Step == s.Key && !s.Undo {
				intent := a
				intent.State, intent.Message = journal.ActionBegun, ""
				records = append(records, journal.Record{Type: journal.Acting, Action: &intent}, journal.Record{Type: journal.Acted, Action: &a})
			}
		}
		ends = slices.Insert(ends, 0, journal.Record{Type: journal.StepEnded, StepKey: s.Key, Step: &s})
		if encloses(s) {
			continue
		}
		records, ends = append(records, ends...), nil
		if r.Plan != nil && r.Plan.Barriers != nil && lifts(s) {
			records = append(records, journal.Record{Type: journal.Reached, StepKey: r.Plan.Barriers[0].Step, Name: r.Plan.Barriers[0].Name})
		}
	}
	return append(records, journal.Record{Type: journal.Ended, RunID: r.RunID, End: &journal.End{Outcome: r.Outcome, Reason: r.Reason}})
}
