package effect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/ledger"
)

// recreate creates again what the run deleted.
func recreate(ctx context.Context, s *Step, u *Undoing, c journal.Change) error {
	if c.Generated != "" {
		return nil // its controller has replaced the pod
	}
	if err := checkRevivable(c); err != nil {
		return err
	}
	if err := s.Await(ctx, cluster.Gone(c.Object)); err != nil {
		return err
	}
	object := reborn(c)
	if err := reattach(ctx, s.Run, object); err != nil {
		return err
	}
	if !wasBound(c) {
		return create(ctx, s, c.Object, object)
	}
	unreserved := reserveVolume(ctx, s, c.Object, volumeOf(object))
	if s.Halts(unreserved) {
		return unreserved
	}
	if err := create(ctx, s, c.Object, object); err != nil {
		return err
	}
	if unreserved != nil && !errors.Is(unreserved, cluster.ErrUnknowable) {
		u.Leave(c.Object, boundVolume, unreserved.Error())
		return nil // the check at the end lists it, and there is nothing to try again
	}
	return cmp.Or(unreserved, s.Await(ctx, claimBound(c.Object)))
}

func create(ctx context.Context, s *Step, ref cluster.Ref, object *cluster.Object) error {
	ref.UID = ""
	return Reinstate(Edit{Verb: Ensure, Ref: ref, Named: true, Loose: true, Mutate: func(existing map[string]any) error {
		if len(existing) > 0 {
			return errors.New("somebody else has created an object of that name since")
		}
		maps.Copy(existing, object.DeepCopy().Object)
		return nil
	}})(ctx, s)
}

// uncreate deletes what the run created, unless that would lose or break somebody's work.
func uncreate(ctx context.Context, s *Step, c journal.Change, needed needers) error {
	ref := current(s.Ledger, c)
	if s.Ledger.Trail(ref).Last().IsDeletion() {
		return nil
	}
	named, err := cluster.Get(ctx, s.Reader, ref)
	if err != nil {
		return err
	}
	live, err := s.revived(ctx, ref, named)
	if err != nil {
		return err
	}
	if live == nil {
		return s.checkWayClear(ctx, ref, nil)
	}
	ref.UID = live.GetUID()
	if err := cmp.Or(needed.check(ref), checkEmpty(ctx, s.Run, ref, nil)); err != nil {
		return err
	}
	remove := Edit{Verb: Remove, Ref: ref, Read: live, Named: true, Mutate: func(object map[string]any) error {
		return checkUnedited(s.Ledger.Trail(ref), c, &cluster.Object{Object: object})
	}}
	if err := Reinstate(remove)(ctx, s); err != nil {
		return err
	}
	return s.Await(ctx, cluster.Gone(ref))
}

// checkUnedited fails if somebody has set a value in an object since its creation.
// Metadata that was only added does not count, since controllers do that.
func checkUnedited(t *ledger.Trail, creation journal.Change, live *cluster.Object) error {
	created := map[string]any{}
	for _, f := range creation.Fields {
		f.Path.Set(created, f.After)
	}
	for _, f := range change.Diff(created, live.Object) {
		if setByOthers(t, live, f.Path) && (f.Before != nil || f.Path[0].Name != "metadata") {
			return editedSince(live, f.Path)
		}
		if holdsOthersSettings(t, live, f) {
			return fmt.Errorf("it was kept, because somebody has edited %s since", f.Path)
		}
	}
	return nil
}

// holdsOthersSettings reports whether a field is a document that would not be as it was created
// even with the run's edits undone. Its manager cannot tell, since that is whoever wrote it last.
func holdsOthersSettings(t *ledger.Trail, live *cluster.Object, sinceCreation change.Field) bool {
	isDocument := func(w ledger.Write) bool {
		return slices.ContainsFunc(change.Documents(w.Fields), sinceCreation.Path.Under)
	}
	if t == nil || !slices.ContainsFunc(t.Writes, isDocument) {
		return false
	}
	undone := live.DeepCopy().Object
	change.Undo(undone, t.Net())
	return !change.Equal(sinceCreation.Path.Get(undone), sinceCreation.Before)
}

func editedSince(live *cluster.Object, path change.Path) error {
	return fmt.Errorf("it was kept, because %s has changed %s since", change.Culprit(live, path, ""), path)
}

// setByOthers reports whether a field has a manager beside the control plane and the run,
// whose trail on the object may be nil.
func setByOthers(t *ledger.Trail, live *cluster.Object, path change.Path) bool {
	// Every run has the same field manager, so only the journal says which writes are this one's.
	ours := t != nil && slices.ContainsFunc(t.Writes, func(w ledger.Write) bool { return w.Op == journal.Update && change.Has(w.Fields, path) })
	return slices.ContainsFunc(change.Managers(live, path), func(m string) bool { return !isSystem(m) && (m != cluster.FieldManager || !ours) })
}

// isSystem reports whether a field manager is the control plane.
func isSystem(manager string) bool {
	return slices.ContainsFunc([]string{"kube-", "kubelet", "openshift", "cluster-policy-controller"},
		func(prefix string) bool { return strings.HasPrefix(manager, prefix) })
}

// checkEmpty fails if deleting a namespace or a CRD would take others' objects along.
func checkEmpty(ctx context.Context, run *Run, ref cluster.Ref, goingToo []cluster.Ref) error {
	queries, err := contentsOf(ctx, run.Reader, ref)
	if err != nil {
		return err
	}
	for _, q := range queries {
		list := run.Reader.Objects
		if q.Resource == cluster.Secrets {
			list = run.listIfAllowed
		}
		objects, err := list(ctx, q)
		if err != nil {
			return err
		}
		for _, object := range objects {
			if isSomebodys(run.Ledger, object) && !isAmong(goingToo, q.Resource.Ref(object), object.GetOwnerReferences()) {
				return fmt.Errorf("it was kept, because %s would go with it", q.Resource.Ref(object))
			}
		}
	}
	return nil
}

// isAmong reports whether an object, or one of its owners, is in a list.
func isAmong(refs []cluster.Ref, object cluster.Ref, owners []metav1.OwnerReference) bool {
	return slices.ContainsFunc(refs, func(ref cluster.Ref) bool {
		owns := slices.ContainsFunc(owners, func(owner metav1.OwnerReference) bool { return owner.Kind == ref.Kind && owner.Name == ref.Name })
		return owns || ref.Key() == object.Key()
	})
}

// signsOfUse are the resources that show a namespace to be in use.
var signsOfUse = append([]cluster.Resource{
	cluster.Pods, cluster.Claims, cluster.ConfigMaps, cluster.Secrets,
	{Version: "v1", Plural: "services", Kind: "Service", Namespaced: true},
	cluster.CronJobs,
}, cluster.Workloads...)

// contentsOf returns the queries for what goes with a namespace or a CRD.
func contentsOf(ctx context.Context, source cluster.Source, ref cluster.Ref) (queries []cluster.Query, _ error) {
	switch ref.Resource {
	case cluster.Namespaces:
		for _, resource := range signsOfUse {
			queries = append(queries, cluster.Query{Resource: resource, Namespace: ref.Name})
		}
	case cluster.Definitions:
		defined, err := source.Resolve(ctx, ref.Name)
		if _, is := errors.AsType[*cluster.NotServedError](err); is {
			return nil, nil
		}
		return []cluster.Query{{Resource: defined}}, err
	}
	return queries, nil
}

// isSomebodys reports whether an object is neither the control plane's, nor on its
// way out with something that the run created. A pod is judged by its workload.
func isSomebodys(l *ledger.Ledger, object *cluster.Object) bool {
	annotations := object.GetAnnotations()
	injected := strings.HasSuffix(object.GetName(), "-ca.crt") ||
		annotations["kubernetes.io/service-account.name"]+annotations["openshift.io/internal-registry-auth-token.service-account"] != ""
	accountedFor := slices.ContainsFunc(object.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
		return strings.HasPrefix(owner.APIVersion, "apps/") || slices.ContainsFunc(l.Trails, func(t *ledger.Trail) bool { return t.Ref.UID == owner.UID })
	})
	return !injected && !accountedFor && object.GetDeletionTimestamp() == nil
}
