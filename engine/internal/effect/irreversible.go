package effect

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
)

// noMachine is why no undo creates a Node.
const noMachine = "a Node that is created again has no machine"

// noteLosses says on each intent that cannot be undone why that is so. What the run may not
// look at counts as lost.
func (s *Step) noteLosses(ctx context.Context, due []*write) (err error) {
	for _, w := range due {
		switch {
		case s.created(w.Ref):
		case w.intent.Op == journal.Update:
			w.intent.Irreversible = s.lossByUpdate(w)
		case w.intent.Op == journal.Delete:
			w.intent.Irreversible, err = s.lossByDeletion(ctx, w)
		}
		if err != nil {
			return fmt.Errorf("finding out what goes with %s: %w", w.Ref, err)
		}
	}
	return nil
}

// created reports whether an object was not there before the run.
func (r *Run) created(ref cluster.Ref) bool {
	t := r.Ledger.Trail(ref)
	return t != nil && t.First().Op == journal.Create
}

// lossByUpdate blames the write after which there is no way back to the run's start.
func (s *Step) lossByUpdate(w *write) string {
	of, start := w.Ref.Resource, w.before.Object
	if !slices.ContainsFunc(oneWayFields, func(f oneWayField) bool { return f.resource == of && change.Overlaps(w.intent.Fields, f.path) }) {
		return ""
	}
	if why := noWayBack(of, w.after.Object, start); why != "" {
		return why
	}
	if t := s.Ledger.Trail(w.Ref); t != nil {
		start = undone(start, t.Net())
	}
	if noWayBack(of, w.before.Object, start) != "" {
		return ""
	}
	return noWayBack(of, w.after.Object, start)
}

func (s *Step) lossByDeletion(ctx context.Context, w *write) (string, error) {
	for _, dependent := range w.intent.Dependents {
		if dependent.Resource != cluster.Claims || s.created(dependent) {
			continue
		}
		claim, err := cluster.Get(ctx, s.Aside, dependent)
		if err != nil && !cluster.Unreadable(err) {
			return "", err
		}
		if cluster.Unreadable(err) || volumeOf(claim) != "" {
			return fmt.Sprintf("%s goes with it", dependent), nil
		}
	}
	return s.lossOf(ctx, w.Ref, w.before, nil)
}

// lossOf says what creating an object again would not bring back, or "". What is going too
// is created again with it.
func (s *Step) lossOf(ctx context.Context, ref cluster.Ref, object *cluster.Object, goingToo []cluster.Ref) (string, error) {
	switch ref.Resource {
	case cluster.Nodes:
		return noMachine, nil
	case cluster.Volumes:
		if !isRetained(object) {
			return "the volume's data goes with it", nil
		}
	case cluster.Claims:
		return s.lossOfClaim(ctx, object)
	case cluster.Namespaces, cluster.Definitions:
		return s.lossOfContents(ctx, ref, goingToo)
	}
	return "", nil
}

func isRetained(volume *cluster.Object) bool {
	return textAt(volume.Object, "spec", "persistentVolumeReclaimPolicy") == string(corev1.PersistentVolumeReclaimRetain)
}

// volumeOf returns the name of a claim's volume, or "".
func volumeOf(claim *cluster.Object) string { return textAt(fieldsOf(claim), "spec", "volumeName") }

func (s *Step) lossOfClaim(ctx context.Context, claim *cluster.Object) (string, error) {
	ref := cluster.Ref{Resource: cluster.Volumes, Name: volumeOf(claim)}
	s.Needs.Want(cluster.Volumes, "", "get")
	if ref.Name == "" {
		return "", nil
	}
	volume, err := cluster.Get(ctx, s.Aside, ref)
	switch {
	case cluster.Unreadable(err):
		return fmt.Sprintf("the data in %s may go with the claim, since that volume's reclaim policy cannot be read", ref), nil
	case err != nil, volume == nil, !isReservedFor(volume, claim.GetNamespace(), claim.GetName()):
		return "", err
	case isRetained(volume):
		s.Needs.Offer(ref.Access("patch", "", ref.Name))
		return "", nil
	}
	return fmt.Sprintf("the data in %s goes with the claim", ref), nil
}

func isReservedFor(volume *cluster.Object, namespace, claim string) bool {
	return textAt(volume.Object, "spec", "claimRef", "namespace") == namespace && textAt(volume.Object, "spec", "claimRef", "name") == claim
}

// lossOfContents names one object that goes with a namespace or a CRD.
func (s *Step) lossOfContents(ctx context.Context, holder cluster.Ref, goingToo []cluster.Ref) (string, error) {
	queries, err := s.allContentsOf(ctx, holder)
	if cluster.Unreadable(err) {
		return "whatever it holds goes with it", nil
	}
	if err != nil {
		return "", err
	}
	doubt := ""
	for _, q := range queries {
		if holder.Resource == cluster.Definitions {
			s.Needs.Want(q.Resource, "", "list")
		}
		objects, err := s.Aside.Objects(ctx, q)
		switch {
		case apierrors.IsMethodNotSupported(err), apierrors.IsNotFound(err):
		case cluster.Unreadable(err), apierrors.IsServiceUnavailable(err):
			doubt = fmt.Sprintf("it may hold %s, which cannot be listed", q.Resource.Name())
		case err != nil:
			return "", err
		}
		for _, object := range objects {
			ref := q.Resource.Ref(object)
			if isSomebodys(s.Ledger, object) && !isFurniture(ref) && !s.created(ref) && !isAmong(goingToo, ref, object.GetOwnerReferences()) {
				return fmt.Sprintf("what it holds goes with it, such as %s", ref), nil
			}
		}
	}
	return doubt, nil
}

// allContentsOf is contentsOf with every resource that a namespace can hold.
func (s *Step) allContentsOf(ctx context.Context, holder cluster.Ref) ([]cluster.Query, error) {
	queries, err := contentsOf(ctx, s.Aside, holder)
	if err != nil || holder.Resource != cluster.Namespaces {
		return queries, err
	}
	catalog, err := cluster.CatalogOf(ctx, s.Aside)
	if errors.Is(err, cluster.ErrUnknowable) {
		return nil, err
	}
	for _, served := range catalog {
		listed := slices.ContainsFunc(queries, func(q cluster.Query) bool { return q.Resource.Name() == served.Name() })
		if served.Namespaced && !listed && !slices.Contains(derived, served.Name()) {
			queries = append(queries, cluster.Query{Resource: served.Resource, Namespace: holder.Name})
		}
	}
	return queries, err
}

// derived are the resources of a namespace that hold nobody's work.
var derived = []string{
	"bindings", "events", "events.events.k8s.io", "localsubjectaccessreviews.authorization.k8s.io",
	"packagemanifests.packages.operators.coreos.com", "pods.metrics.k8s.io",
}

// isFurniture reports whether Kubernetes or OpenShift puts such an object in every namespace.
func isFurniture(ref cluster.Ref) bool {
	switch ref.Kind {
	case cluster.Accounts.Kind:
		return slices.Contains([]string{"builder", "default", "deployer"}, ref.Name)
	case "RoleBinding":
		return slices.Contains([]string{"system:deployers", "system:image-builders", "system:image-pullers"}, ref.Name)
	}
	return false
}

// lossByHelm is lossOf for an object that Helm deletes, and would create again from its manifest alone.
func (s *Step) lossByHelm(ctx context.Context, ref cluster.Ref, live *cluster.Object, goingToo []cluster.Ref) (string, error) {
	why, err := s.lossOf(ctx, ref, live, goingToo)
	if why == "" && ref.Resource == cluster.Claims && volumeOf(live) != "" {
		why = fmt.Sprintf("a claim that Helm creates again is not bound to the volume %s", volumeOf(live))
	}
	return why, err
}

// lossAmong says why an upgrade that writes those objects cannot be undone, or "".
func lossAmong(rendered []journal.Rendered) string {
	for _, r := range rendered {
		if r.Irreversible != "" {
			return fmt.Sprintf("Helm %ss %s; %s", r.Op, r.Object, r.Irreversible)
		}
	}
	return ""
}
