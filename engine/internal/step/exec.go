package step

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/effect"
	"github.com/runbook/runbook/engine/internal/eval"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/text"
	"github.com/runbook/runbook/engine/internal/workload"
)

// Exec runs a command in a pod.
type Exec struct {
	WorkloadTarget
	Container string       `json:"container" doc:"The container; by default the one that kubectl picks."`
	Command   spec.Command `json:"command" required:"true" doc:"The program and its arguments, one to an entry. There is no shell."`
	Stdin     *string      `json:"stdin" doc:"Its standard input. Pass secrets here, since the API server's audit log shows the arguments."`
	Until     spec.Expr    `json:"until" sees:"exitCode stdout stderr" doc:"Runs it again until this holds, whatever its exit code."`
}

var execOutputs = eval.Names{"exitCode": {Kind: eval.Int}, "stdout": {Kind: eval.String}, "stderr": {Kind: eval.String}}

// defaultContainer is the annotation with which a pod tells kubectl which container to use.
const defaultContainer = "kubectl.kubernetes.io/default-container"

// Run implements Action.
func (e *Exec) Run(ctx context.Context, r Runner) (outputs Outputs, _ error) {
	exec := effect.Exec{Container: e.Container, Args: e.Command, Stdin: e.Stdin}
	if e.Until.IsSet() {
		exec.Until = e.lacking
	}
	exec.Find = func(ctx context.Context) (*effect.Host, error) { return e.host(ctx, r) }
	err := r.Do(ctx, exec.Work(&outputs))
	return outputs, err
}

// host returns where the command runs, or nil if an optional target is not there.
func (e *Exec) host(ctx context.Context, r Runner) (*effect.Host, error) {
	if e.picksAnyPod(ctx, r) {
		return e.anyPod(ctx, r)
	}
	objects, err := e.find(ctx, r)
	if err != nil {
		return nil, err
	}
	refs, err := e.standsFor(ctx, r, objects)
	switch {
	case err != nil, len(refs) == 0 && e.Optional:
		return nil, err
	case len(refs) == 0:
		return nil, unmet("the target leaves nothing to run the command in; check where and workloads, or set optional: true")
	case len(refs) > 1:
		return nil, several(refs)
	}
	host := &effect.Host{Name: refs[0].String(), Namespace: refs[0].Namespace}
	if refs[0].Resource == cluster.Pods {
		host.Name = lastingName(objects[0])
	} else if err := r.Aim(refs); err != nil {
		return nil, err
	}
	refs[0].UID = "" // one that is created anew will do
	host.Pick = func(ctx context.Context, from cluster.Reader) (cluster.Container, cluster.Progress, error) {
		workloads, err := workload.Survey(ctx, from, refs)
		if err != nil {
			return cluster.Container{}, cluster.Progress{}, err
		}
		w := workloads[0]
		current := slices.DeleteFunc(slices.Clone(w.Pods), func(pod *corev1.Pod) bool { return !w.IsCurrent(pod) })
		return e.pick(ctx, from, host.Name, slices.Concat(inOrder(current), inOrder(w.Pods)))
	}
	return host, nil
}

// picksAnyPod reports whether the target is pods by their labels, which come and go.
func (e *Exec) picksAnyPod(ctx context.Context, r Runner) bool {
	resource, err := r.Resolve(ctx, e.Resource)
	return err == nil && resource == cluster.Pods && (e.Selector.Selector != nil || e.All)
}

func (e *Exec) anyPod(ctx context.Context, r Runner) (*effect.Host, error) {
	host := &effect.Host{Name: "a pod"}
	if e.Selector.Selector != nil {
		host.Name += fmt.Sprintf(" with the labels %q", e.Selector.Selector)
	}
	if !e.AllNamespaces {
		host.Namespace = cmp.Or(e.namespace(), r.Namespace())
		host.Name += " in namespace " + host.Namespace
	}
	if e.Optional {
		objects, err := e.find(ctx, r)
		if err != nil || len(objects) == 0 {
			return nil, err
		}
	}
	host.Pick = func(ctx context.Context, from cluster.Reader) (cluster.Container, cluster.Progress, error) {
		pods, err := e.pods(ctx, search{reader: from, namespace: r.Namespace()})
		if err != nil {
			return cluster.Container{}, cluster.Progress{}, err
		}
		return e.pick(ctx, from, host.Name, inOrder(pods))
	}
	return host, nil
}

// pods returns those that the target picks now, and fails if they are of several workloads.
func (e *Exec) pods(ctx context.Context, in search) ([]*corev1.Pod, error) {
	objects, err := e.search(ctx, in)
	if err != nil && !errors.Is(err, ErrUnmet) {
		return nil, err
	}
	var pods []*corev1.Pod
	for _, object := range objects {
		typed, err := cluster.ToTyped(object.Object)
		if err != nil {
			return nil, err
		}
		if pod := typed.(*corev1.Pod); !workload.Finished(pod) {
			pods = append(pods, pod)
		}
	}
	owners, err := workload.Behind(ctx, in.reader, pods)
	if len(owners) > 1 {
		return nil, several(owners)
	}
	return pods, err
}

func several(refs []cluster.Ref) error {
	names := make([]string, len(refs))
	for i, ref := range refs {
		names[i] = ref.String()
	}
	return fmt.Errorf("the target stands for %s, and a command runs in one pod; narrow the target, or use forEach to run it in each", text.Fold(names, ", "))
}

// lastingName names a pod without the part that its controller made up.
func lastingName(pod found) string {
	prefix := cluster.GeneratedFrom(cluster.Pods, pod.Object)
	if prefix != "" && metav1.GetControllerOf(pod.Object).Kind != cluster.StatefulSets.Kind {
		pod.ref.Name = prefix + "*"
	}
	return pod.ref.String()
}

// inOrder sorts pods by name, with db-2 before db-10.
func inOrder(pods []*corev1.Pod) []*corev1.Pod {
	return slices.SortedFunc(slices.Values(pods), func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), len(a.Name)-len(b.Name), cmp.Compare(a.Name, b.Name))
	})
}

// pick returns the container of the first pod that is Ready, or else what there is to wait for.
func (e *Exec) pick(ctx context.Context, from cluster.Reader, host string, pods []*corev1.Pod) (none cluster.Container, p cluster.Progress, _ error) {
	i := slices.IndexFunc(pods, workload.Ready)
	switch {
	case len(pods) == 0:
		p.Wait("", "the command is to run in %s, and there is no such pod", host)
		return none, p, nil
	case i < 0:
		p.Wait("", "the command is to run in %s, and no such pod is Ready: %s", host, workload.Trouble(pods[0]))
		return none, p, nil
	}
	ref := cluster.Pods.Ref(pods[i])
	whole, err := cluster.Get(ctx, from, ref) // the typed pod has no annotations
	if err != nil || whole == nil {
		p.Wait("", "%s has just gone", ref)
		return none, p, err
	}
	name, err := e.container(pods[i], whole.GetAnnotations()[defaultContainer])
	return cluster.Container{Pod: ref, Name: name}, p, err
}

func (e *Exec) container(pod *corev1.Pod, preferred string) (string, error) {
	var names []string
	for _, c := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		names = append(names, c.Name)
	}
	switch {
	case slices.Contains(names, e.Container):
		return e.Container, nil
	case e.Container != "":
		return "", unmet("%s has no container %q; it has %s", cluster.Pods.Ref(pod), e.Container, strings.Join(names, ", "))
	case slices.Contains(names, preferred):
		return preferred, nil
	}
	return names[0], nil
}

// lacking says why until does not hold, or "".
func (e *Exec) lacking(outputs, shown Outputs) (string, error) {
	seeing := func(values Outputs) eval.Scope {
		scope := e.Until.Scope
		for _, name := range slices.Sorted(maps.Keys(values)) {
			scope = scope.With(name, values[name])
		}
		return scope
	}
	holds, err := e.Until.Holds(seeing(outputs))
	if holds || err != nil {
		return "", err
	}
	lacking := falsehood(e.Until, observe("", e.Until, seeing(shown)))
	if shown["stderr"] != "" && !e.Until.Uses("stderr") {
		lacking += fmt.Sprintf("; it exited with code %d, and its stderr is %s", shown["exitCode"], eval.Describe(shown["stderr"]))
	}
	return lacking, nil
}
