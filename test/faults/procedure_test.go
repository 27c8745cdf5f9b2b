package faults_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/runbook/runbook/test/backend"
	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
	"github.com/runbook/runbook/test/proxy"
)

const procedureObjects = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: db, namespace: shop}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: db, image: db}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: consumer, namespace: shop}
spec:
  selector: {matchLabels: {app: consumer}}
  template:
    metadata: {labels: {app: consumer}}
    spec: {containers: [{name: consumer, image: consumer}]}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: pool, namespace: shop}, data: {state: fine}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: owner, namespace: shop}, data: {k: v}}
`

const ownedObject = `
apiVersion: v1
kind: ConfigMap
metadata: {name: owned, namespace: shop, ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: %s}]}`

// The last write scales the consumer back, so that a fault which needs an update always finds one.
const procedureRunbook = `
params:
  fail: {type: bool, default: false}
guards:
  - {name: Errors stay low, every: 1s, metric: {url: %[1]q, query: errors, that: value < 1}}
steps:
  - name: Apply
    apply: {files: [new.yaml]}
  - name: Orphan
    delete: {resource: configmaps, namespace: shop, name: owner, cascade: orphan}
  - name: Order
    annotate: {resource: configmaps, namespace: shop, name: pool, set: {roll: now}, consumed: true}
  - name: Wait until it is taken
    wait:
      resource: configmaps
      namespace: shop
      name: pool
      until: '!("roll" in (object.metadata.annotations ?? {}))'
      for: 50ms
      failWhen: object.data.state == "broken"
  - name: Migrate
    temporary:
      - name: Stop the consumer
        scale: {resource: deployments, namespace: shop, name: consumer, replicas: 0}
      - name: Silence
        http: {service: {namespace: shop, name: alerts, port: http, path: /do-silence}, method: POST}
        undo:
          - name: End the silence
            http: {service: {namespace: shop, name: alerts, port: http, path: /back-silence}, method: POST}
    steps:
      - name: Change the schema
        job: {namespace: shop, image: tool, command: [do-schema]}
        undo: [{name: Change it back, job: {namespace: shop, image: tool, command: [back-schema]}}]
      - name: Switch over
        exec: {resource: deployments, namespace: shop, name: db, command: [do-switch]}
        undo: [{name: Switch back, exec: {resource: deployments, namespace: shop, name: db, command: [back-switch]}}]
      - {name: Soak, pause: {for: 50ms}}
      - {name: Check, metric: {url: %[1]q, query: errors, that: value < 1}}
      - {name: Fail if asked to, assert: {that: not params.fail}}
`

// lastingDeeds are those of the procedure that a success leaves done.
var lastingDeeds = []string{"schema", "switch"}

// A procedure is a runbook with every kind of action, and all that it works on.
type procedure struct {
	t       *testing.T
	lab     *lab.Lab
	runbook string
	backend *backend.Backend
	// orders counts those that the stand-in operator has taken.
	orders atomic.Int32
	// exposed is set once a deed was done or taken back with the consumer running.
	exposed atomic.Bool
}

func newProcedure(t *testing.T, l *lab.Lab) *procedure {
	p := &procedure{t: t, lab: l, backend: backend.Start(t, l)}
	l.AddNodes(t, lab.Nodes("a", "b")...)
	l.Apply(t, procedureObjects)
	owner, err := l.Client.CoreV1().ConfigMaps("shop").Get(t.Context(), "owner", metav1.GetOptions{})
	must(t, err)
	l.Apply(t, fmt.Sprintf(ownedObject, owner.UID))
	l.WaitSettled(t, "shop")
	l.Serve(t, "shop", "alerts", 9093, p.backend)
	p.runbook = drive.Runbook(t, fmt.Sprintf(procedureRunbook, p.backend.URL))
	const manifest = "{apiVersion: v1, kind: ConfigMap, metadata: {name: new, namespace: shop}, data: {k: v}}"
	must(t, os.WriteFile(filepath.Join(filepath.Dir(p.runbook), "new.yaml"), []byte(manifest), 0o600))
	p.backend.OnCall(p.noteExposure)
	p.operate()
	return p
}

func (p *procedure) noteExposure(call string) bool {
	consumer, err := p.lab.Client.AppsV1().Deployments("shop").Get(p.t.Context(), "consumer", metav1.GetOptions{})
	if err == nil && *consumer.Spec.Replicas > 0 {
		p.t.Logf("%s came with the consumer running", call)
		p.exposed.Store(true)
	}
	return true
}

// operate takes each order off the pool. A failed update is tried again at the next resync.
func (p *procedure) operate() {
	take := func(object any) {
		pool := object.(*corev1.ConfigMap).DeepCopy()
		if pool.Annotations["roll"] == "" {
			return
		}
		delete(pool.Annotations, "roll")
		_, err := p.lab.Client.CoreV1().ConfigMaps("shop").Update(p.t.Context(), pool, metav1.UpdateOptions{FieldManager: "operator"})
		if err == nil {
			p.orders.Add(1)
		}
	}
	informer := coreinformers.NewConfigMapInformer(p.lab.Client, "shop", time.Second, nil)
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: take, UpdateFunc: func(_, now any) { take(now) }})
	must(p.t, err)
	go informer.RunWithContext(p.t.Context())
}

func (p *procedure) forget() {
	p.backend.Forget()
	p.orders.Store(0)
}

// acts reports whether a request is itself an action, which nothing may send a second time.
func acts(r *proxy.Request) bool { return r.Subresource == "exec" || r.Subresource == "proxy" }

// givesOrder reports whether a request writes what the procedure's operator consumes.
func givesOrder(r *proxy.Request) bool { return r.Resource == "configmaps" && r.Name == "pool" }

// judge holds a result against what the stand-ins have counted.
func (p *procedure) judge(result *drive.Result) {
	p.t.Helper()
	calls := p.backend.Calls()
	faults := slices.Concat(p.backend.Judge(result.Actions), backend.Unsheltered(calls, "silence", lastingDeeds...))
	if orders := p.orders.Load(); orders > 1 {
		faults = append(faults, fmt.Sprintf("the operator was given %d orders", orders))
	}
	standing := backend.Standing(calls)
	switch result.Code {
	case refused: // it claims only that this command has run nothing
	case needsAttention, suspended:
		faults = append(faults, unlisted(standing, result)...)
	default:
		var want []string
		if result.Code == succeeded && !result.Undone {
			want = lastingDeeds
		}
		if !slices.Equal(standing, want) {
			faults = append(faults, fmt.Sprintf("%v stand done, want %v: %v", standing, want, calls))
		}
		faults = append(faults, p.activeJobs()...)
	}
	if faults != nil {
		p.t.Errorf("%s\nafter %s", strings.Join(faults, "\n"), result.Output)
	}
}

// unlisted returns what a result that is no clean end keeps quiet about.
func unlisted(standing []string, result *drive.Result) (faults []string) {
	said := result.Reason
	for _, leftover := range result.Remaining {
		said += "\n" + leftover.Reason
	}
	for _, deed := range standing {
		if !strings.Contains(said, backend.Do+deed) {
			faults = append(faults, deed+" stands done, and is not listed")
		}
	}
	return faults
}

func (p *procedure) activeJobs() (faults []string) {
	jobs, err := p.lab.Client.BatchV1().Jobs("shop").List(p.t.Context(), metav1.ListOptions{})
	must(p.t, err)
	for _, job := range jobs.Items {
		ended := slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
			return c.Type != batchv1.JobSuspended && c.Status == corev1.ConditionTrue
		})
		if !ended && !*job.Spec.Suspend && job.DeletionTimestamp == nil {
			faults = append(faults, "the Job "+job.Name+" may still run")
		}
	}
	return faults
}

// finish gives a command as a person would, who adds --repeat only after the program has said
// that an outcome is unknown. It reports whether that was needed.
func (p *procedure) finish(code int, args ...string) (repeated bool) {
	p.t.Helper()
	return p.decide(p.give(args...), code)
}

func (p *procedure) give(args ...string) *drive.Result {
	p.t.Helper()
	result := drive.Admin(p.t, p.lab).Run(append(args, "--yes", "-o", "json")...).Result()
	p.judge(result)
	return result
}

// decide is finish for a command that has been given once.
func (p *procedure) decide(result *drive.Result, code int) (repeated bool) {
	p.t.Helper()
	if result.Code != needsAttention && result.Code != refused {
		result.Exits(code)
		return false
	}
	result.Says("its outcome is unknown", "--repeat")
	unknown := slices.DeleteFunc(result.Actions, func(a drive.Action) bool { return a.State != "begun" })
	if len(unknown) == 0 {
		p.t.Fatalf("no action is unknown in %s", result.Output)
	}
	p.backend.Excuse(backend.CallOf(unknown[len(unknown)-1]))
	p.judge(drive.Admin(p.t, p.lab).Run(append(result.Args, "--repeat")...).Exits(code).Result())
	return true
}
