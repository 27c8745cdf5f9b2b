package runner

import (
	"fmt"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
)

const (
	restartDB = "{name: Restart, restart: {resource: statefulsets, name: db}}"

	db = `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, namespace: default, uid: db, generation: 1},
  spec: {replicas: 1, selector: {matchLabels: {app: db}}, template: {spec: {containers: [{name: main, envFrom: [{configMapRef: {name: b}}]}]}}},
  status: {observedGeneration: 1, currentRevision: r, updateRevision: r}}`

	dbPod = `{apiVersion: v1, kind: Pod, metadata: {name: db-0, namespace: default, annotations: {took: %q}, labels: {app: db, controller-revision-hash: r},
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, uid: db, controller: true}]},
  spec: {nodeName: one}, status: {phase: Running, conditions: [{type: Ready, status: "True"}]}}`
)

var unrehearsed = Options{SkipRehearsal: true}

func configure(value string) string {
	return "{name: Configure, patch: {resource: configmaps, name: b, merge: {data: {k: " + value + "}}}}"
}

// keepDB keeps a pod of db running, which notes the value that b had when it started.
func (s *scene) keepDB() (stop func()) {
	controller := s.cluster.Connect()
	create := func(resource cluster.Resource, manifest string) {
		object := &cluster.Object{}
		if err := yaml.Unmarshal([]byte(manifest), object); err != nil {
			s.Error(err)
		}
		_, _ = controller.Write(s.Context(), cluster.Write{Ref: resource.Ref(object), After: object}) // it may be there already
	}
	start := func() {
		create(cluster.Pods, fmt.Sprintf(dbPod, change.Keys("configmap/b", "data", "k").Get(s.cluster.State())))
	}
	create(cluster.StatefulSets, db)
	start()
	stopped := make(chan struct{})
	go func() {
		for {
			select {
			case <-stopped:
				return
			case <-time.After(time.Second):
				start()
			}
		}
	}()
	return func() { close(stopped) }
}

func (s *scene) wantDBWith(want string) {
	s.Helper()
	if took := change.Keys("pod/db-0", "metadata", "annotations", "took").Get(s.cluster.State()); took != want {
		s.Errorf("the pod runs with %v, want %s, after %q", took, want, s.story)
	}
}

func TestAFailureLeavesNoPodWithTheRunsSetting(t *testing.T) {
	for name, c := range map[string]struct{ steps, story string }{
		"it is replaced once": {
			list(configure("new"), restartDB, configure("newer"), restartDB, failing),
			"b k=new; db-0 deleted; b k=newer; db-0 deleted; fail; b k=v; db-0 deleted",
		},
		"though the run has put the setting back": {
			list(configure("new"), restartDB, configure("v"), failing), "b k=new; db-0 deleted; b k=v; fail; db-0 deleted",
		},
		"but not if the run has done that too": {
			list(configure("new"), restartDB, configure("v"), restartDB, failing), "b k=new; db-0 deleted; b k=v; db-0 deleted; fail",
		},
		"under the measure that its restart had": {
			list(configure("new"), under(calls("hold"), restartDB), failing),
			"b k=new; hold; db-0 deleted; un-hold; fail; b k=v; hold; db-0 deleted; un-hold",
		},
		"a measure's setting goes with the measure": {
			list(under(configure("new"), restartDB), failing), "b k=new; db-0 deleted; b k=v; db-0 deleted; fail",
		},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, c.steps, func(s *scene) {
				defer s.keepDB()()
				s.broken = []string{"fail"}
				s.want(s.run(unrehearsed), journal.RolledBack, "")
				s.wantDBWith("v")
				s.wantStory(c.story)
			})
		})
	}
}

func TestAKilledRollbackStillReplacesThePods_Full(t *testing.T) {
	sweepOf(t, list(configure("new"), under(set("a", "x", "1"), restartDB)), func(s *scene, c crash) bool {
		defer s.keepDB()()
		s.want(s.run(unrehearsed), journal.Succeeded, "")
		happened := s.arm(c)
		s.give(rollback, unrehearsed)
		s.want(s.give(rollback, unrehearsed), journal.Succeeded, "")
		s.wantDBWith("v")
		return happened()
	})
}
