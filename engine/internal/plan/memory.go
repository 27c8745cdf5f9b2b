package plan

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/rehearsal"
)

// remembering returns the stage with a cluster that is asked each thing once, so that playing
// the run again costs no request, and starts from the same state.
func (s Stage) remembering() Stage {
	s.Source = &rememberedSource{Source: s.Source, objects: memory[[]*cluster.Object]{}, typed: memory[[]metav1.Object]{}}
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
}

func (s *rememberedSource) Objects(ctx context.Context, q cluster.Query) ([]*cluster.Object, error) {
	return s.objects.recall(fmt.Sprint(q), func() ([]*cluster.Object, error) { return s.Source.Objects(ctx, q) })
}

func (s *rememberedSource) Typed(ctx context.Context, q cluster.Query) ([]metav1.Object, error) {
	return s.typed.recall(fmt.Sprint(q), func() ([]metav1.Object, error) { return s.Source.Typed(ctx, q) })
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
