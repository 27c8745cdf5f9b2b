package runner

import (
	"context"
	"errors"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
)

// A pickySite has admission that concerns the ConfigMap b alone.
type pickySite struct {
	memorySite
	admit func(w cluster.Write, stored *cluster.Object) error
}

func (p pickySite) DryRun(_ context.Context, w cluster.Write) (*cluster.Object, error) {
	stored := w.After.DeepCopy()
	if w.Ref.Name != "b" {
		return stored, nil
	}
	time.Sleep(time.Minute) // long after the rehearsal could have ended
	return stored, p.admit(w, stored)
}

func TestNoVerdictRestsOnADryRunThatWasNotAwaited(t *testing.T) {
	const each = `
  - {name: Label, forEach: '["a", "b"]', label: {resource: configmaps, name: "${{ item }}", set: {moved: "yes"}}}`
	for want, admit := range map[string]func(cluster.Write, *cluster.Object) error{
		"b is frozen": func(w cluster.Write, _ *cluster.Object) error {
			return apierrors.NewForbidden(w.Ref.GVR().GroupResource(), "b", errors.New("b is frozen"))
		},
		"an admission webhook or a default overrides it": func(_ cluster.Write, stored *cluster.Object) error {
			stored.SetLabels(map[string]string{"tier": "old"})
			return nil
		},
		"the server warns: mind b": func(w cluster.Write, _ *cluster.Object) error {
			if w.Warn != nil {
				w.Warn("mind b")
			}
			return nil
		},
	} {
		play(t, each, func(s *scene) {
			dial := func(ctx context.Context, agent string) (site, error) {
				plain, err := s.dial(ctx, agent)
				return pickySite{plain.(memorySite), admit}, err
			}
			result, err := run(s.Context(), dial, s.inv, Options{Strict: true})
			s.must(err)
			s.want(result, journal.Refused, want)
			s.wantStory("")
		})
	}
}
