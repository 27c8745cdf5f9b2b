package plan

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/rehearsal"
)

// remembering returns the stage with a cluster that is asked each thing once, so that playing
// the run again costs no request, and starts from the same state.
func (s Stage) remembering() Stage {
	s.Source = &rememberedSource{Source: s.Source, objects: memory[[]*cluster.Object]{}, typed: memory[[]metav1.Object]{}, distant: s.Server != nil, named: map[cluster.Ref]int{}}
	if s.Server != nil {
		s.Server = &rememberedServer{Server: s.Server, dryRuns: memory[*cluster.Object]{}, admitted: memory[*corev1.Pod]{}}
	}
	return s
}

// A memory holds the answers to questions.
type memory[T any] map[string]func() (T, error)

func (m memory[T]) recall(question string, ask func() (T, error)) (T, error) {
	if m[question] == nil {
		answer, err := ask()
		m[question] = func() (T, error) { return answer, err }
	}
	return m[question]()
}

type rememberedSource struct {
	cluster.Source
	objects memory[[]*cluster.Object]
	typed   memory[[]metav1.Object]
	// distant is set if a request takes longer than reading what may not be needed.
	distant bool
	// named counts, by resource and namespace, the objects that have been asked for by name.
	named map[cluster.Ref]int
}

func (s *rememberedSource) Objects(ctx context.Context, q cluster.Query) ([]*cluster.Object, error) {
	return s.objects.recall(fmt.Sprint(q), func() ([]*cluster.Object, error) {
		if s.worthAList(ctx, q) {
			if all, err := s.Objects(ctx, cluster.Query{Resource: q.Resource, Namespace: q.Namespace, Managers: true}); err == nil {
				return slices.DeleteFunc(slices.Clone(all), func(object *cluster.Object) bool { return !q.Matches(object, "") }), nil
			}
		}
		return s.Source.Objects(ctx, q)
	})
}

// worthAList reports whether a loop seems to go through the objects that the query names one of.
func (s *rememberedSource) worthAList(ctx context.Context, q cluster.Query) bool {
	const few = 2
	bulky := q.Resource == cluster.Secrets || q.Resource == cluster.Pods || q.Resource == cluster.Definitions
	if !s.distant || q.Name == "" || bulky || cluster.BatchOf(ctx) != nil {
		return false
	}
	in := cluster.Ref{Resource: q.Resource, Namespace: q.Namespace}
	s.named[in]++
	return s.named[in] > few
}

// companions are the lists of a whole cluster that the models nearly always read after the first.
var companions = [][]cluster.Resource{
	{cluster.Nodes, cluster.Pods, cluster.Namespaces, cluster.DaemonSets},
	{cluster.ReplicaSets, cluster.Deployments, cluster.StatefulSets, cluster.Budgets, cluster.LimitRanges, cluster.Quotas},
}

func (s *rememberedSource) Typed(ctx context.Context, q cluster.Query) ([]metav1.Object, error) {
	for _, group := range companions {
		if s.distant && fmt.Sprint(q) == fmt.Sprint(cluster.Query{Resource: group[0]}) {
			s.readTogether(ctx, group)
		}
	}
	return s.recallTyped(ctx, q)
}

func (s *rememberedSource) recallTyped(ctx context.Context, q cluster.Query) ([]metav1.Object, error) {
	return s.typed.recall(fmt.Sprint(q), func() ([]metav1.Object, error) { return s.Source.Typed(ctx, q) })
}

func (s *rememberedSource) readTogether(ctx context.Context, resources []cluster.Resource) {
	var unread []cluster.Query
	for _, resource := range resources {
		if q := (cluster.Query{Resource: resource}); s.typed[fmt.Sprint(q)] == nil {
			unread = append(unread, q)
		}
	}
	ctx = cluster.Together(ctx, func() []cluster.Query { return unread })
	for _, q := range unread {
		_, _ = s.recallTyped(ctx, q) // whoever asks for it gets its error
	}
}

func (s *rememberedSource) Catalog(ctx context.Context) (cluster.Catalog, error) {
	return cluster.CatalogOf(ctx, s.Source)
}

type rememberedServer struct {
	rehearsal.Server
	dryRuns  memory[*cluster.Object]
	admitted memory[*corev1.Pod]
}

func (s *rememberedServer) DryRun(ctx context.Context, w cluster.Write) (*cluster.Object, error) {
	question := change.Show([]any{w.Ref.String(), w.Before, w.After})
	stored, err := s.dryRuns.recall(question, func() (*cluster.Object, error) { return s.Server.DryRun(ctx, w) })
	return stored.DeepCopy(), err
}

func (s *rememberedServer) Admit(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
	admitted, err := s.admitted.recall(change.Show(pod), func() (*corev1.Pod, error) { return s.Server.Admit(ctx, pod) })
	return admitted.DeepCopy(), err
}
