package lab

import (
	"cmp"
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

// Annotations that give a pod a [Behaviour]. They take a duration or "never",
// and win over the rule.
const (
	ReadyAfterAnnotation = "lab.runbook.test/ready-after"
	EndAfterAnnotation   = "lab.runbook.test/end-after"
)

// Never is a delay that does not pass.
const Never = 10000 * time.Hour

// Behaviour is how a pod starts and ends. The zero value does both at once.
type Behaviour struct {
	// ReadyAfter is the time from Running to Ready. It leaves a Ready pod alone.
	ReadyAfter time.Duration
	// EndAfter is the time for which a deleted pod lingers, no longer Ready.
	EndAfter time.Duration
	// Unready takes readiness away, even from a pod that has it.
	Unready bool
	// FinishAfter, unless it is zero, is the time after which the pod's containers end with ExitCode.
	FinishAfter time.Duration
	ExitCode    int
	// Waiting keeps a pod that has not started from starting, for a reason such as "ErrImagePull: not found".
	Waiting string
}

// Kubelet stands in for the kubelets of all nodes: a bound pod becomes Running
// and Ready, and a deleted one goes.
type Kubelet struct {
	// confined holds the images that run under bubblewrap.
	confined sync.Map
	lab      *Lab
	client   clients
	pods     cache.Store
	queue    workqueue.TypedDelayingInterface[string]
	cancel   context.CancelFunc
	workers  sync.WaitGroup
	programs programs
	streams  *streams

	mu        sync.Mutex
	rule      func(*corev1.Pod) Behaviour
	habits    []*habit
	dead      map[string]bool        // the nodes whose kubelets do nothing
	phases    map[podPhase]time.Time // when each began; the API keeps only whole seconds
	images    map[string]string      // the binaries that stand for them
	processes []*PodProcess
}

type podPhase struct {
	pod    types.UID
	ending bool
}

// SetRule decides how pods behave from now on, those that are being held
// included. The rule is called concurrently and must not change the pod. A nil
// rule lets every pod go on.
func (k *Kubelet) SetRule(rule func(*corev1.Pod) Behaviour) {
	k.change(func() { k.rule = rule })
}

// change edits the kubelet's settings, and has it look at every pod again.
func (k *Kubelet) change(edit func()) {
	k.mu.Lock()
	edit()
	k.mu.Unlock()
	for _, key := range k.pods.ListKeys() {
		k.queue.Add(key)
	}
}

func (l *Lab) startKubelet() (*Kubelet, error) {
	client, err := l.plane.machineryClients("kubelet")
	if err != nil {
		return nil, err
	}
	informer := coreinformers.NewFilteredPodInformer(client.typed, metav1.NamespaceAll, 0, nil,
		func(options *metav1.ListOptions) { options.FieldSelector = "spec.nodeName!=" })
	k := &Kubelet{
		lab: l, client: client, pods: informer.GetStore(),
		queue:  workqueue.NewTypedDelayingQueue[string](),
		dead:   map[string]bool{},
		phases: map[podPhase]time.Time{},
		images: map[string]string{},
	}
	if _, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(pod any) { k.enqueue(pod.(*corev1.Pod)) },
		UpdateFunc: func(_, pod any) { k.enqueue(pod.(*corev1.Pod)) },
		DeleteFunc: func(pod any) {
			if missed, ok := pod.(cache.DeletedFinalStateUnknown); ok {
				pod = missed.Obj
			}
			k.podRemoved(pod.(*corev1.Pod))
		},
	}); err != nil {
		return nil, err
	}
	k.programs.reset()
	k.streams, err = k.serveStreams()
	if err != nil {
		return nil, err
	}
	var ctx context.Context
	ctx, k.cancel = context.WithCancel(context.Background())
	go informer.RunWithContext(ctx)
	for range 8 {
		k.workers.Go(func() { k.work(ctx) })
	}
	return k, nil
}

func (k *Kubelet) stop() {
	k.cancel()
	k.queue.ShutDown()
	k.workers.Wait()
	k.programs.reset()
	k.BreakExecs()
	k.streams.server.Close()
}

func (k *Kubelet) reset() {
	k.programs.reset()
	k.BreakExecs()
	k.mu.Lock()
	defer k.mu.Unlock()
	k.rule, k.habits = nil, nil
	clear(k.dead)
	clear(k.phases)
	clear(k.images)
	for _, p := range k.processes {
		p.process.kill()
	}
	k.processes = nil
}

func (k *Kubelet) enqueue(pod *corev1.Pod) { k.queue.Add(cache.MetaObjectToName(pod).String()) }

func (k *Kubelet) work(ctx context.Context) {
	for {
		key, shutDown := k.queue.Get()
		if shutDown {
			return
		}
		if pod, exists, _ := k.pods.GetByKey(key); exists {
			again, err := k.sync(ctx, pod.(*corev1.Pod))
			if ignoreNotFound(err) != nil {
				again = 100 * time.Millisecond
			}
			if again > 0 {
				k.queue.AddAfter(key, again)
			}
		}
		k.queue.Done(key)
	}
}

// sync moves the pod on, and returns the time after which it needs another look.
func (k *Kubelet) sync(ctx context.Context, pod *corev1.Pod) (time.Duration, error) {
	if k.isDead(pod.Spec.NodeName) {
		return 0, k.report(ctx, pod, unreachableStatus(pod))
	}
	if !isFinished(pod) {
		if p := k.processOf(pod.UID); p != nil {
			return k.supervise(ctx, pod, p)
		}
		if binary := k.binaryFor(pod); binary != "" && pod.Status.Phase == corev1.PodPending && pod.DeletionTimestamp == nil {
			return k.launch(ctx, pod, binary)
		}
	}
	behaviour := k.behaviour(pod)
	if behaviour.Waiting != "" && pod.Status.Phase == corev1.PodPending {
		return 0, k.report(ctx, pod, waitingStatus(pod, behaviour.Waiting))
	}
	if run := k.programs.start(pod, func() { k.enqueue(pod) }); run != nil && !isFinished(pod) {
		return 0, k.report(ctx, pod, run.status(pod))
	}
	if pod.DeletionTimestamp != nil {
		if left := behaviour.EndAfter - k.timeInPhase(pod); left > 0 {
			return left, k.report(ctx, pod, runningStatus(pod, false))
		}
		return 0, k.remove(ctx, pod)
	}
	if isFinished(pod) {
		return 0, nil
	}
	age := k.timeInPhase(pod)
	untilReady, untilFinished := behaviour.ReadyAfter-age, cmp.Or(behaviour.FinishAfter, Never)-age
	if untilFinished <= 0 {
		return 0, k.report(ctx, pod, endedStatus(pod, behaviour.ExitCode))
	}
	again := untilReady
	if behaviour.FinishAfter > 0 && (untilReady <= 0 || untilFinished < untilReady) {
		again = untilFinished
	}
	return again, k.report(ctx, pod, runningStatus(pod, (untilReady <= 0 || IsReady(pod)) && !behaviour.Unready))
}

func (k *Kubelet) isDead(node string) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.dead[node]
}

func (k *Kubelet) behaviour(pod *corev1.Pod) Behaviour {
	k.mu.Lock()
	rule, habits := k.rule, k.habits
	k.mu.Unlock()
	var behaviour Behaviour
	if rule != nil {
		behaviour = rule(pod)
	}
	for _, h := range habits {
		behaviour = h.apply(pod, behaviour)
	}
	for annotation, delay := range map[string]*time.Duration{
		ReadyAfterAnnotation: &behaviour.ReadyAfter, EndAfterAnnotation: &behaviour.EndAfter,
	} {
		if value, ok := pod.Annotations[annotation]; ok {
			var err error
			if *delay, err = time.ParseDuration(value); err != nil {
				*delay = Never
			}
		}
	}
	return behaviour
}

func (k *Kubelet) timeInPhase(pod *corev1.Pod) time.Duration {
	k.mu.Lock()
	defer k.mu.Unlock()
	phase := podPhase{pod.UID, pod.DeletionTimestamp != nil}
	if k.phases[phase].IsZero() {
		k.phases[phase] = time.Now()
	}
	return time.Since(k.phases[phase])
}

func (k *Kubelet) report(ctx context.Context, pod *corev1.Pod, status corev1.PodStatus) error {
	if isFinished(pod) || equality.Semantic.DeepEqual(pod.Status, status) {
		return nil
	}
	pod = pod.DeepCopy()
	pod.Status = status
	_, err := k.client.typed.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}

func (k *Kubelet) remove(ctx context.Context, pod *corev1.Pod) error {
	// The Job controller keeps its finalizer on a pod until the pod has ended.
	if len(pod.Finalizers) > 0 {
		if err := k.report(ctx, pod, endedStatus(pod, 143)); err != nil {
			return err
		}
	}
	return k.client.typed.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)),
		Preconditions:      metav1.NewUIDPreconditions(string(pod.UID)),
	})
}
