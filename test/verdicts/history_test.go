package verdicts

import (
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

// A history holds every state of every pod, in order.
type history []sighting

type sighting struct {
	at  time.Time
	pod *corev1.Pod
}

// fewestServing returns how few of the picked pods were Ready at once, from that time on.
func (h history) fewestServing(since time.Time, picks func(*corev1.Pod) bool) int {
	ready := sets.New[types.UID]()
	fewest := 0
	for _, seen := range h {
		if picks(seen.pod) && serving(seen.pod) {
			ready.Insert(seen.pod.UID)
		} else {
			ready.Delete(seen.pod.UID)
		}
		if seen.at.Before(since) || ready.Len() < fewest {
			fewest = ready.Len()
		}
	}
	return fewest
}

// longestWait returns the longest time for which a picked pod fitted no node, up to end.
func (h history) longestWait(end time.Time, picks func(*corev1.Pod) bool) (longest time.Duration) {
	waiting := map[types.UID]time.Time{}
	for _, seen := range h {
		since, waits := waiting[seen.pod.UID]
		switch {
		case !picks(seen.pod):
		case !waits && unschedulable(seen.pod):
			waiting[seen.pod.UID] = seen.at
		case waits && !unschedulable(seen.pod):
			longest = max(longest, seen.at.Sub(since))
			delete(waiting, seen.pod.UID)
		}
	}
	for _, since := range waiting {
		longest = max(longest, end.Sub(since))
	}
	return longest
}

// A recorder watches the pods until the test ends.
type recorder struct {
	mu   sync.Mutex
	seen history
}

func record(t *testing.T, client kubernetes.Interface) *recorder {
	r := &recorder{}
	informer := coreinformers.NewPodInformer(client, metav1.NamespaceAll, 0, nil)
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(pod any) { r.add(pod.(*corev1.Pod)) },
		UpdateFunc: func(_, pod any) { r.add(pod.(*corev1.Pod)) },
		DeleteFunc: func(last any) {
			if missed, ok := last.(cache.DeletedFinalStateUnknown); ok {
				last = missed.Obj
			}
			pod := last.(*corev1.Pod).DeepCopy()
			pod.DeletionTimestamp = new(metav1.Now())
			r.add(pod)
		},
	})
	must(t, err)
	go informer.RunWithContext(t.Context())
	return r
}

func (r *recorder) add(pod *corev1.Pod) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.seen = append(r.seen, sighting{time.Now(), pod})
}

func (r *recorder) history() history {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clip(r.seen)
}

// lastChange returns when a pod last changed.
func (r *recorder) lastChange() time.Time {
	seen := r.history()
	if len(seen) == 0 {
		return time.Time{}
	}
	return seen[len(seen)-1].at
}
