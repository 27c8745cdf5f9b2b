package lab

import (
	"bytes"
	"context"
	"io"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// A Program stands for what runs in a container, and returns its exit code. It may block,
// and should then return when ctx ends.
type Program func(ctx context.Context, call Call) int

// A Call is one run of a [Program].
type Call struct {
	Pod       *corev1.Pod
	Container string
	// Command holds the program and its arguments. For a Job they and Env are expanded as a
	// kubelet would, and Env has only the variables that the pod spells out.
	Command []string
	Env     map[string]string
	// Stdin is all of a command's standard input.
	Stdin string
	// For a Job, both of these write to its log.
	Stdout, Stderr io.Writer
}

// OnExec makes program answer each exec. Without one, a command prints nothing and exits 0.
// The program's context ends with the test, since a command outlives its connection.
func (k *Kubelet) OnExec(program Program) {
	k.programs.edit(func(p *programs) { p.onExec = program })
}

// OnJob makes program the first container of each new pod of a Job, unless [Kubelet.RunImage]
// has its image. The program's context ends when the pod is deleted.
func (k *Kubelet) OnJob(program Program) {
	k.programs.edit(func(p *programs) { p.onJob = program })
}

// Execs returns the commands that have been started, in order.
func (k *Kubelet) Execs() (calls []Call) {
	k.programs.edit(func(p *programs) { calls = slices.Clone(p.execs) })
	return calls
}

// JobRuns returns the same for the pods of Jobs, since [Kubelet.OnJob].
func (k *Kubelet) JobRuns() (calls []Call) {
	k.programs.edit(func(p *programs) { calls = slices.Clone(p.jobRuns) })
	return calls
}

// programs are those of one test, and their runs.
type programs struct {
	mu             sync.Mutex
	onExec, onJob  Program
	execs, jobRuns []Call
	running        map[types.UID]*jobRun
	ctx            context.Context
	end            context.CancelFunc
}

func (p *programs) edit(do func(*programs)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	do(p)
}

// reset ends the programs, and forgets them.
func (p *programs) reset() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.end != nil {
		p.end()
	}
	p.onExec, p.onJob, p.execs, p.jobRuns, p.running = nil, nil, nil, nil, map[types.UID]*jobRun{}
	p.ctx, p.end = context.WithCancel(context.Background())
}

func (p *programs) exec(call Call) int {
	p.mu.Lock()
	ctx, program := p.ctx, p.onExec
	p.execs = append(p.execs, call)
	p.mu.Unlock()
	if program == nil {
		return 0
	}
	return program(ctx, call)
}

// A jobRun is the program of one pod.
type jobRun struct {
	log       lockedBuffer
	terminate context.CancelFunc
	// exitCode is set before done is closed.
	exitCode int
	done     chan struct{}
}

func (p *programs) runOf(pod types.UID) *jobRun {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.running[pod]
}

// start returns the pod's run, which it starts if that is due, or nil. It calls ended at its end.
func (p *programs) start(pod *corev1.Pod, ended func()) *jobRun {
	p.mu.Lock()
	defer p.mu.Unlock()
	owner := metav1.GetControllerOfNoCopy(pod)
	isNew := pod.Status.Phase == corev1.PodPending && pod.DeletionTimestamp == nil
	if p.running[pod.UID] != nil || p.onJob == nil || owner == nil || owner.Kind != "Job" || !isNew {
		return p.running[pod.UID]
	}
	ctx, terminate := context.WithCancel(p.ctx)
	run := &jobRun{terminate: terminate, done: make(chan struct{})}
	call, program := callOf(pod, &run.log), p.onJob
	p.running[pod.UID], p.jobRuns = run, append(p.jobRuns, call)
	go func() {
		run.exitCode = program(ctx, call)
		close(run.done)
		ended()
	}()
	return run
}

func callOf(pod *corev1.Pod, log io.Writer) Call {
	first := pod.Spec.Containers[0]
	c := container{variables: map[string]string{}}
	for _, variable := range first.Env {
		c.variables[variable.Name] = c.expand(variable.Value)
	}
	call := Call{Pod: pod, Container: first.Name, Env: c.variables, Stdout: log, Stderr: log}
	for _, arg := range slices.Concat(first.Command, first.Args) {
		call.Command = append(call.Command, c.expand(arg))
	}
	return call
}

// status returns the pod's status as the run has it, and ends the run of a deleted pod.
func (r *jobRun) status(pod *corev1.Pod) corev1.PodStatus {
	if pod.DeletionTimestamp != nil {
		r.terminate()
	}
	select {
	case <-r.done:
		return endedStatus(pod, r.exitCode)
	default:
		return runningStatus(pod, pod.DeletionTimestamp == nil)
	}
}

type lockedBuffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}
