package step

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/placement"
	"github.com/runbook/runbook/engine/internal/schedule"
)

// inNamespace edits the annotations in which a namespace has its defaults. One
// whose meaning does not change keeps its spelling.
func (p *Place) inNamespace(namespace map[string]any) error {
	if p.Affinity != nil || p.Spread != nil {
		return errors.New("a namespace has defaults only for nodeSelector and tolerations; place its workloads instead")
	}
	annotations := (&cluster.Object{Object: namespace}).GetAnnotations()
	was, err := placement.OfNamespace(annotations)
	if err != nil && !p.Replace {
		return err
	}
	fields := was.Fields()
	if err := p.apply(fields); err != nil {
		return err
	}
	is, err := placement.From(fields)
	set := func(field, annotation, value string) {
		switch path := change.Keys("metadata", "annotations", annotation); {
		case change.Equal(fields[field], was.Fields()[field]):
		case fields[field] == nil:
			path.Set(namespace, nil)
		default:
			path.Set(namespace, value)
		}
	}
	set("nodeSelector", placement.SelectorAnnotation(annotations), is.NodeSelector.String())
	set("tolerations", placement.DefaultTolerations, change.Show(is.Tolerations))
	return err
}

var policyRefusal = regexp.MustCompile(`(exceeded|failed) quota|usage per (Container|Pod)|limit to request ratio|ValidatingAdmissionPolicy|admission webhook .* (denied|does not support dry run)`)

// refusedForOtherReasons reports whether a quota or a policy refuses the probe itself, which
// says nothing about the namespace's own pods.
func refusedForOtherReasons(err error) bool {
	return err != nil && policyRefusal.MatchString(err.Error()) && !strings.Contains(err.Error(), "selector")
}

// admitted waits until a new pod would get the defaults. The annotations do
// nothing unless their admission plugins are on, and those read from a cache.
func (p *Place) admitted(namespace string) cluster.Condition {
	if p.Remove {
		return nil
	}
	return func(ctx context.Context, r cluster.Reader) (progress cluster.Progress, err error) {
		pod, err := r.Admit(ctx, cluster.Probe(namespace))
		switch {
		case refusedForOtherReasons(err):
			progress.Warnings = []string{fmt.Sprintf("whether new pods in namespace %s get its defaults is not checked, since a trial pod is refused: %v", namespace, err)}
			return progress, nil
		case apierrors.IsForbidden(err), apierrors.IsInternalError(err):
			progress.Wait(cluster.ProbeUID, "a new pod in namespace %s is refused: %v", namespace, err)
			return progress, nil
		case err != nil:
			return progress, fmt.Errorf("trying a pod in namespace %s: %w", namespace, err)
		}
		if !placement.Of(&pod.Spec).Carries(placement.Placement{NodeSelector: p.NodeSelector}) {
			progress.Wait(cluster.ProbeUID, "a new pod in namespace %s does not get the node selector; the PodNodeSelector admission plugin must be on", namespace)
		}
		for _, wanted := range p.Tolerations {
			// Admission drops a toleration that another one covers.
			taint := corev1.Taint{Key: wanted.Key, Value: wanted.Value, Effect: wanted.Effect}
			if !schedule.Tolerates(pod.Spec.Tolerations, taint) {
				progress.Wait(cluster.ProbeUID, "a new pod in namespace %s does not get the toleration of %q; the PodTolerationRestriction admission plugin must be on", namespace, wanted.Key)
			}
		}
		return progress, nil
	}
}
