package verdicts

import (
	"cmp"
	"maps"
	"strings"

	"github.com/runbook/runbook/test/lab"
)

// An app is a drawn workload with what belongs to it. Its JSON describes it in a report.
type app struct {
	Kind, Name, Image string
	Replicas          int
	CPU               string `json:",omitempty"`
	Pool              string `json:",omitempty"` // the pool that its node selector asks for
	Strategy          string `json:",omitempty"`
	Budget            tree   `json:",omitempty"`
	Volume            string `json:",omitempty"` // the pool from which its volume can be reached
	MinReadySeconds   int    `json:",omitempty"`
	BackoffLimit      int    `json:",omitempty"`
	Tolerant          bool   `json:",omitempty"` // of the reserved taint
	Sandboxed         bool   `json:",omitempty"` // its RuntimeClass tolerates that taint
	OnePerNode        bool   `json:",omitempty"`
	SlowStart         bool   `json:",omitempty"`
	SlowEnd           bool   `json:",omitempty"`
}

var kinds = []choice[string]{
	{36, "Deployment"}, {22, "StatefulSet"}, {18, "DaemonSet"}, {8, "ReplicaSet"}, {4, "ReplicationController"}, {6, "Pod"}, {6, "Job"},
}

var strategies = map[string][]choice[string]{
	"Deployment":  {{6, ""}, {2, "Recreate"}, {2, "NoSurge"}},
	"StatefulSet": {{6, ""}, {2, "Parallel"}, {2, "OnDelete"}},
	"DaemonSet":   {{8, ""}, {2, "OnDelete"}},
}

func drawApp(d dice, name, kind string) app {
	a := app{
		Kind: kind, Name: name, Image: "app:1", Replicas: d.between(1, 3), CPU: oneOf(d, "", "100m", "100m", "500m", "1"),
		Tolerant: d.percent(20), Sandboxed: d.percent(5), SlowStart: d.percent(25), SlowEnd: d.percent(15),
	}
	if d.percent(7) {
		a.Image = crashing
	}
	if d.percent(20) {
		a.Pool = oneOf(d, "a", "b")
	}
	if strategies[kind] != nil {
		a.Strategy = weighted(d, strategies[kind])
		a.MinReadySeconds = weighted(d, []choice[int]{{19, 0}, {1, 1}})
	}
	if kind == "Pod" || kind == "Job" {
		a.Replicas, a.BackoffLimit = 1, oneOf(d, 0, 0, 6)
	}
	if kind == "DaemonSet" {
		a.CPU = "100m"
		return a
	}
	a.OnePerNode = d.percent(15)
	if d.percent(8) {
		a.Volume = cmp.Or(a.Pool, oneOf(d, "a", "b"))
	}
	if d.percent(30) {
		a.Budget = oneOf(d, tree{"maxUnavailable": 1}, tree{"maxUnavailable": 1}, tree{"maxUnavailable": "50%"},
			tree{"minAvailable": a.Replicas - 1}, tree{"minAvailable": 1}, tree{"minAvailable": a.Replicas})
	}
	return a
}

func (a app) object() object { return object{strings.ToLower(a.Kind), shop, a.Name} }

// target is the app as a step's target, with more fields of that step.
func (a app) target(fields tree) tree {
	target := tree{"resource": strings.ToLower(a.Kind) + "s", "namespace": shop, "name": a.Name}
	maps.Copy(target, fields)
	return target
}

func (a app) labels() tree { return tree{"app": a.Name} }

var apiVersions = map[string]string{
	"Deployment": "apps/v1", "StatefulSet": "apps/v1", "DaemonSet": "apps/v1", "ReplicaSet": "apps/v1", "Job": "batch/v1",
	"PodDisruptionBudget": "policy/v1", "ReplicationController": "v1", "Pod": "v1", "Node": "v1", "Namespace": "v1",
	"ConfigMap": "v1", "PersistentVolume": "v1", "PersistentVolumeClaim": "v1",
}

func manifest(kind, name string, spec tree) tree {
	return tree{"apiVersion": apiVersions[kind], "kind": kind, "metadata": tree{"name": name, "namespace": shop}, "spec": spec}
}

func (a app) manifests() (all []tree) {
	if a.Volume != "" {
		all = append(all, a.claim())
	}
	if a.Budget != nil {
		spec := tree{"selector": tree{"matchLabels": a.labels()}}
		maps.Copy(spec, a.Budget)
		all = append(all, manifest("PodDisruptionBudget", a.Name, spec))
	}
	return append(all, a.workload())
}

var accessModes, size = []string{"ReadWriteMany"}, tree{"storage": "1Gi"}

func (a app) volume() tree {
	reach := tree{"matchExpressions": []tree{{"key": "pool", "operator": "In", "values": []string{a.Volume}}}}
	volume := manifest("PersistentVolume", a.Name, tree{
		"accessModes": accessModes, "capacity": size, "local": tree{"path": "/data"},
		"nodeAffinity": tree{"required": tree{"nodeSelectorTerms": []tree{reach}}},
	})
	volume["metadata"] = tree{"name": a.Name}
	return volume
}

func (a app) claim() tree {
	return manifest("PersistentVolumeClaim", a.Name, tree{"accessModes": accessModes, "resources": tree{"requests": size}, "volumeName": a.Name})
}

func (a app) workload() tree {
	metadata, pod := a.podMetadata(), a.podSpec()
	spec := tree{
		"selector": tree{"matchLabels": a.labels()}, "replicas": a.Replicas, "minReadySeconds": a.MinReadySeconds,
		"template": tree{"metadata": metadata, "spec": pod},
	}
	switch a.Strategy {
	case "Recreate":
		spec["strategy"] = tree{"type": "Recreate"}
	case "NoSurge":
		spec["strategy"] = tree{"rollingUpdate": tree{"maxSurge": 0, "maxUnavailable": 1}}
	case "OnDelete":
		spec["updateStrategy"] = tree{"type": "OnDelete"}
	case "Parallel":
		spec["podManagementPolicy"] = "Parallel"
	}
	switch a.Kind {
	case "DaemonSet":
		delete(spec, "replicas")
	case "ReplicationController":
		spec["selector"] = a.labels()
	case "Job":
		pod["restartPolicy"] = "Never"
		spec = tree{"template": spec["template"], "backoffLimit": a.BackoffLimit}
	case "Pod":
		bare := manifest(a.Kind, a.Name, pod)
		maps.Copy(bare["metadata"].(tree), metadata)
		return bare
	}
	return manifest(a.Kind, a.Name, spec)
}

func (a app) podMetadata() tree {
	annotations := tree{}
	if a.SlowStart {
		annotations[lab.ReadyAfterAnnotation] = slowly.String()
	}
	if a.SlowEnd {
		annotations[lab.EndAfterAnnotation] = slowly.String()
	}
	return tree{"labels": a.labels(), "annotations": annotations}
}

func (a app) podSpec() tree {
	container := tree{"name": "app", "image": a.Image}
	if a.CPU != "" {
		container["resources"] = tree{"requests": tree{"cpu": a.CPU}}
	}
	pod := tree{"containers": []tree{container}}
	if a.Pool != "" {
		pod["nodeSelector"] = tree{"pool": a.Pool}
	}
	if a.Tolerant {
		pod["tolerations"] = []tree{{"key": "reserved", "value": "db", "effect": "NoSchedule"}}
	}
	if a.Sandboxed {
		pod["runtimeClassName"] = "sandboxed"
	}
	if a.OnePerNode {
		term := tree{"labelSelector": tree{"matchLabels": a.labels()}, "topologyKey": "kubernetes.io/hostname"}
		pod["affinity"] = tree{"podAntiAffinity": tree{"requiredDuringSchedulingIgnoredDuringExecution": []tree{term}}}
	}
	if a.Volume != "" {
		pod["volumes"] = []tree{{"name": "data", "persistentVolumeClaim": tree{"claimName": a.Name}}}
	}
	return pod
}
