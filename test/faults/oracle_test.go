package faults_test

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/runbook/runbook/test/backend"
	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

// helmRelease is how the Lumi scenario's release appears in results and the journal.
const helmRelease object = "releases/lumi/lumi"

func named(o drive.Object) object { return objectOf(o.Resource, o.Namespace, o.Name) }

// recordedAs returns the object under whose name a write to this one is recorded.
func recordedAs(o object) object {
	if strings.Contains(string(o), "/lumi/") && !strings.HasPrefix(string(o), "pods/") {
		return helmRelease
	}
	return o
}

// judge holds a result against the cluster. Applied is what an undisturbed run leaves.
func (tr *trial) judge(result *drive.Result, applied state) {
	t, now := tr.t, tr.capture()
	writes := tr.lab.Audit.Writes(t).Stored().Where(func(r lab.Request) bool {
		return r.User == programUser && r.Namespace != stateNamespace && r.Name != stateNamespace
	})
	tr.mustHaveJournalled(writes, now)
	tr.judgeActions(result)
	switch result.Code {
	case succeeded:
		now.mustBe(t, "fully applied", tr.withoutBystanders(applied, now, result.Warnings))
	case refused:
		if len(writes) > 0 {
			t.Errorf("refused after the writes %v", writes)
		}
		now.mustBe(t, "untouched", tr.start)
	case rolledBack:
		tr.mustBeUndone(now)
	case needsAttention, suspended:
		tr.mustListWhatRemains(result.Remaining, writes, now)
		// With the faults over, what remains can be taken back.
		breakLock(t, tr.lab)
		tr.rollBack(result)
		tr.mustBeUndone(tr.capture())
	default:
		t.Errorf("exit %d is no outcome", result.Code)
	}
}

func (tr *trial) judgeActions(result *drive.Result) {
	if tr.procedure == nil {
		return
	}
	tr.procedure.judge(result)
	if tr.procedure.exposed.Load() && !tr.removed["deployments/shop/consumer"] {
		tr.t.Error("an action ran while the consumer did")
	}
}

// rollBack finishes what a run has left. Asking for that is leave to try a failed undo again.
func (tr *trial) rollBack(left *drive.Result) {
	if tr.procedure == nil {
		drive.Admin(tr.t, tr.lab).Run("rollback", trialID, "--yes").Exits(succeeded)
		return
	}
	for _, a := range left.Actions {
		if call := backend.CallOf(a); a.State == "failed" && strings.HasPrefix(call, backend.Back) {
			tr.procedure.backend.Excuse(call)
		}
	}
	tr.procedure.finish(succeeded, "rollback", trialID)
}

// withoutBystanders takes out of applied what a fault deleted and no run has to change, and
// a node whose leaving the run has noted.
// Helm writes each object of a release, changed or not, so a fault can pick one.
func (tr *trial) withoutBystanders(applied, now state, warnings []string) state {
	changes := applied.differences(tr.start)
	applied.values = maps.Clone(applied.values)
	for name := range tr.removed {
		node, isNode := strings.CutPrefix(string(name), "nodes/")
		noted := isNode && slices.ContainsFunc(warnings, func(warning string) bool { return strings.HasPrefix(warning, "node "+node+" ") })
		if _, exists := now.objects[name]; !exists && (noted || !slices.ContainsFunc(changes, field{object: name}.overlaps)) {
			maps.DeleteFunc(applied.values, func(f field, _ string) bool { return f.object == name })
		}
	}
	return applied
}

// exempt returns the objects that a fault deleted, and what they owned. One that
// exists again is not exempt itself.
func (tr *trial) exempt(now state) map[object]bool {
	exempt := map[object]bool{}
	for name := range tr.removed {
		_, exists := now.objects[name]
		exempt[name] = !exists
		for _, dependent := range tr.start.dependents(tr.start.objects[name].GetUID()) {
			exempt[dependent] = true
		}
	}
	return exempt
}

func (tr *trial) mustBeUndone(now state) {
	now.mustHaveFields(tr.t, "fully undone", tr.start, tr.exempt(now))
	if _, installed := tr.start.objects["namespaces/lumi"]; installed {
		mustHaveRelease(tr.t, tr.lab, "deployed", `{"license":{"key":"bought"}}`)
	}
}

// mustListWhatRemains demands that every difference from the start is listed, and
// that every field which is listed as certain does differ.
func (tr *trial) mustListWhatRemains(remaining []drive.Leftover, writes lab.Requests, now state) {
	exempt, differences := tr.exempt(now), now.differences(tr.start)
	var listed []field
	for _, leftover := range remaining {
		f := field{named(leftover.Object), leftover.Field.Path}
		listed = append(listed, f)
		certain := f.path != "" && f.object != helmRelease && !strings.Contains(leftover.Reason, "may or may not")
		if certain && !tr.removed[f.object] && !ignored.MatchString(f.path) && !slices.ContainsFunc(differences, f.overlaps) {
			tr.t.Errorf("%s is listed as remaining, but is as it was", f)
		}
	}
	customListed := slices.ContainsFunc(listed, func(f field) bool { return slices.Contains(tr.custom, now.objects[f.object].resource) })
	for _, f := range differences {
		written := slices.ContainsFunc(writes, func(r lab.Request) bool { return target(r) == f.object })
		switch {
		case exempt[f.object], slices.ContainsFunc(listed, f.overlaps):
		case slices.ContainsFunc(listed, func(l field) bool { return l.object == helmRelease }) && recordedAs(f.object) == helmRelease:
		case !written && customListed: // an operator's doing, which goes with its custom resource
		default:
			tr.t.Errorf("%s is [%s] and was [%s], but is not listed as remaining", f, now.values[f], tr.start.values[f])
		}
	}
}

func target(r lab.Request) object {
	name := r.Name
	if r.Resource == "services" {
		name, _, _ = strings.Cut(name, ":") // a request to its proxy adds the port
	}
	return objectOf(r.Resource, r.Namespace, name)
}

// A record is a line of `audit export`.
type record struct {
	Type      string
	Time      time.Time
	Changes   []drive.Change
	Evictions []drive.Eviction
	Action    drive.Action
}

// journal returns what is stored in the cluster, which is nothing if the run never began.
func (tr *trial) journal() (records []record) {
	output := drive.Admin(tr.t, tr.lab).Run("audit", "export", trialID)
	if output.Code != succeeded {
		output.Says("no such run")
		return nil
	}
	for line := range strings.Lines(output.Stdout) {
		var r record
		must(tr.t, json.Unmarshal([]byte(line), &r))
		records = append(records, r)
	}
	return records
}

// mustHaveJournalled holds the journal against the API server's audit log: each
// stored write follows an intent of its own, which names the fields that differ,
// and each result stands for a stored write.
func (tr *trial) mustHaveJournalled(writes lab.Requests, now state) {
	intents, results := map[object][]time.Time{}, map[object]bool{}
	var intended []field
	for _, r := range tr.journal() {
		for _, c := range r.Changes {
			switch name := named(c.Object); r.Type {
			case "intent":
				intents[name] = append(intents[name], r.Time)
				for _, f := range c.Fields {
					intended = append(intended, field{name, f.Path})
				}
			case "result":
				results[name] = results[name] || len(c.Fields) > 0
			}
		}
		if r.Type == "acting" {
			intents[named(r.Action.Object)] = append(intents[named(r.Action.Object)], r.Time)
		}
		for _, e := range r.Evictions {
			name := objectOf("pods", e.Namespace, e.Pod)
			if r.Type == "evicting" {
				intents[name] = append(intents[name], r.Time)
			}
		}
	}
	count := map[object]int{}
	for _, write := range writes {
		name := recordedAs(target(write))
		// One intent covers all writes of an upgrade or to a Job, and repeats of one that changed nothing.
		count[name]++
		if name == helmRelease || write.Resource == "pods" || write.Resource == "jobs" || tr.discarded[name] {
			count[name] = 1
		}
		if n := count[name]; len(intents[name]) < n || intents[name][n-1].After(write.Time) {
			tr.t.Errorf("%s at %s follows no intent in the journal, which has %v", write, write.Time, intents[name])
		}
	}
	for _, f := range now.differences(tr.start) {
		if count[f.object] > 0 && !tr.removed[f.object] && !slices.ContainsFunc(intended, f.overlaps) {
			tr.t.Errorf("%s has changed, but no intent in the journal names it", f)
		}
	}
	// A killed API server may have stored a write that it never logged.
	for _, name := range slices.Sorted(maps.Keys(results)) {
		if results[name] && count[name] == 0 && !tr.restarted {
			tr.t.Errorf("the journal has a change to %s that the API server has not", name)
		}
	}
}
