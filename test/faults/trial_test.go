package faults_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
	"github.com/runbook/runbook/test/proxy"
)

const (
	trialID     = "trial"
	programUser = "system:serviceaccount:default:program"

	programAccount = `
{apiVersion: v1, kind: ServiceAccount, metadata: {name: program, namespace: default}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: program}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: program, namespace: default}]`
)

// A trial is one run of a scenario through the proxy, on a lab of its own.
type trial struct {
	t         *testing.T
	lab       *lab.Lab
	args      []string
	custom    []schema.GroupVersionResource
	start     state
	rival     *rival
	procedure *procedure // nil for a built-in
	tokens    [2]string
	tokenFile string
	restarts  sync.WaitGroup

	mu sync.Mutex // held around the faults' hooks, and guards what follows
	// faults has the leading fault first. The others are armed only after it has
	// fired, so that they cannot end the run ahead of it.
	faults []*fault
	over   bool
	// attempts and stored count the writes to targets.
	attempts, stored int
	// What the faults did, for which the program is not to answer.
	removed, discarded map[object]bool
	restarted          bool
	// actionFailed is set if one answered an action, or lost the reply to an order. Neither is sent again.
	actionFailed bool
}

func newTrial(t *testing.T, s scenario) *trial {
	l := lab.Acquire(t)
	tr := &trial{
		t: t, lab: l, rival: newRival(l.Client.CoreV1().Nodes()), tokenFile: filepath.Join(t.TempDir(), "token"),
		removed: map[object]bool{}, discarded: map[object]bool{},
	}
	l.Apply(t, programAccount)
	runbook := s.runbook
	if s.stage != nil {
		tr.procedure = s.stage(t, l)
		runbook = tr.procedure.runbook
	} else {
		tr.args, tr.custom = s.prepare(t, l)
	}
	tr.args = append([]string{"run", runbook, "--yes", "--run-id", trialID, "-o", "json"}, tr.args...)
	for i := range tr.tokens {
		token, err := l.Client.CoreV1().ServiceAccounts("default").CreateToken(t.Context(), "program", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
		must(t, err)
		tr.tokens[i] = token.Status.Token
	}
	tr.useToken(0)
	lab.Eventually(t, func() error {
		review, err := l.Client.AuthorizationV1().SubjectAccessReviews().Create(t.Context(), &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{User: programUser, ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "patch", Resource: "nodes"}},
		}, metav1.CreateOptions{})
		if err == nil && !review.Status.Allowed {
			err = fmt.Errorf("%s has no rights yet", programUser)
		}
		return err
	})
	l.WaitSettled(t, "")
	tr.start = tr.capture()
	return tr
}

func (tr *trial) capture() state { return capture(tr.t, tr.lab, tr.custom...) }

// check is must for the hooks, which are not on the test's goroutine.
func (tr *trial) check(err error) {
	if err != nil {
		tr.t.Error(err)
	}
}

// run runs the program with the faults and the rival, and ends both.
func (tr *trial) run(flags ...string) *drive.Result {
	if slices.ContainsFunc(tr.faults, func(f *fault) bool { return f.admit != nil }) {
		installWebhook(tr.t, tr.lab, tr.admit)
	}
	var nodes []string
	for _, o := range tr.start.objects {
		if o.GetKind() == "Node" {
			nodes = append(nodes, o.GetName())
		}
	}
	slices.Sort(nodes)
	p := proxy.Start(tr.t, tr.lab.Kubeconfig, proxy.Hooks{Before: tr.before, After: tr.after})
	stop := tr.rival.start(tr.t.Context(), nodes)
	output := drive.User{T: tr.t, Kubeconfig: p.KubeconfigWithTokenFile(tr.tokenFile)}.Run(append(tr.args, flags...)...)
	stop()
	p.Close()
	tr.mu.Lock()
	tr.over = true
	tr.mu.Unlock()
	tr.restarts.Wait()
	if tr.restarted {
		// Their watches are slow to return, and a run does not wait for what they do on the side.
		tr.lab.SyncOperators(tr.t)
	}
	tr.lab.Kubelet.SetRule(nil)
	return output.Result()
}

func (tr *trial) armed() []*fault {
	return slices.DeleteFunc(slices.Clone(tr.faults), func(f *fault) bool {
		return tr.over || tr.attempts < f.at || f != tr.faults[0] && !tr.faults[0].fired
	})
}

func (tr *trial) before(r *proxy.Request) proxy.Fault {
	if writesTarget(r) && r.Resource == "nodes" {
		tr.rival.cross(tr.t.Context(), r.Name)
	}
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if tr.counts(r) {
		tr.attempts++
	}
	for _, f := range tr.armed() {
		if f.Before != nil {
			if answer := f.Before(r); answer != nil {
				tr.actionFailed = tr.actionFailed || acts(r)
				return answer
			}
		}
	}
	return nil
}

// counts picks the writes that faults are timed by. Helm's own records are not among
// them, so that a target's write follows whenever a fault is armed.
func (tr *trial) counts(r *proxy.Request) bool { return writesTarget(r) && r.Resource != "secrets" }

func (tr *trial) after(r *proxy.Request, code int) proxy.Fault {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if tr.counts(r) && code < 300 {
		tr.stored++
	}
	for _, f := range tr.armed() {
		if f.After != nil {
			if answer := f.After(r, code); answer != nil {
				tr.actionFailed = tr.actionFailed || acts(r) || givesOrder(r)
				return answer
			}
		}
	}
	return nil
}

func (tr *trial) admit(a *admission) verdict {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	for _, f := range tr.armed() {
		if f.admit != nil && f.admit(a) == refuse {
			return refuse
		}
	}
	return admit
}

// useToken replaces the file whole, as the kubelet does.
func (tr *trial) useToken(i int) {
	tr.check(os.WriteFile(tr.tokenFile+".new", []byte(tr.tokens[i]), 0o600))
	tr.check(os.Rename(tr.tokenFile+".new", tr.tokenFile))
}

// restartServer returns once the API server is dead, and leaves it starting.
func (tr *trial) restartServer() {
	tr.restarted = true
	tr.lab.StopAPIServer()
	tr.restarts.Go(func() { tr.check(tr.lab.StartAPIServer(tr.t.Context())) })
}

// remove deletes an object, and may create it again as it was at the start.
func (tr *trial) remove(name object, recreate bool) {
	ctx, original := tr.t.Context(), tr.start.objects[name]
	client := tr.lab.Dynamic.Resource(original.resource).Namespace(original.GetNamespace())
	tr.removed[name] = true
	tr.rival.forget(original.GetName(), func() {
		tr.check(client.Delete(ctx, original.GetName(), metav1.DeleteOptions{}))
		if recreate {
			fresh := original.DeepCopy()
			fresh.SetResourceVersion("")
			fresh.SetUID("")
			_, err := client.Create(ctx, fresh, metav1.CreateOptions{})
			tr.check(err)
		} else if original.GetKind() == "Node" {
			tr.removePodsOf(original.GetName())
		}
	})
}

// removePodsOf does at once what the pod collector does a minute after a node has gone.
func (tr *trial) removePodsOf(node string) {
	ctx, onNode := tr.t.Context(), metav1.ListOptions{FieldSelector: "spec.nodeName=" + node}
	for _, o := range tr.start.objects {
		if o.GetKind() == "Namespace" {
			tr.check(tr.lab.Client.CoreV1().Pods(o.GetName()).DeleteCollection(ctx, metav1.DeleteOptions{GracePeriodSeconds: new(int64)}, onNode))
		}
	}
}
