package rehearsal

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
)

// A step's writes all go through a server-side dry run up to allDryRuns; of more,
// about sampledDryRuns do.
const allDryRuns, sampledDryRuns = 100, 5

// Write implements cluster.Cluster.
func (c *Cluster) Write(ctx context.Context, w cluster.Write) (*cluster.Object, error) {
	if err := c.checkVersion(ctx, w); err != nil {
		return nil, err
	}
	earlier := c.overlay[kindOf(w.Ref.Resource)][name{Namespace: w.Ref.Namespace, Name: w.Ref.Name}]
	rec := record{original: w.Before}
	if earlier != nil && (earlier.written != nil || earlier.deleted) {
		rec = *earlier
		rec.reborn = rec.reborn || rec.deleted
	}
	stored, admitted, err := c.validate(ctx, w, rec)
	if err != nil {
		return nil, err
	}
	if admitted && w.Before != nil && stored != nil && len(change.Diff(w.Before.Object, stored.Object)) == 0 {
		return w.Before, nil
	}
	if stored != nil {
		stored = c.stamp(w, stored)
		w.Ref.UID = stored.GetUID()
	}
	if err := c.commit(ctx, w.Ref, w.Before, stored, admitted); err != nil {
		return nil, err
	}
	own := c.record(w.Ref)
	own.original, own.reborn = rec.original, rec.reborn
	c.reviewWrite(w, stored)
	return stored, c.follow(ctx, w, stored)
}

// checkVersion refuses what the server would: a write on another state than its own.
func (c *Cluster) checkVersion(ctx context.Context, w cluster.Write) error {
	rec, resource := c.overlay[kindOf(w.Ref.Resource)][name{Namespace: w.Ref.Namespace, Name: w.Ref.Name}], w.Ref.GVR().GroupResource()
	switch {
	case w.Before == nil:
		existing, err := cluster.Get(ctx, raw{c}, w.Ref)
		if existing != nil {
			return apierrors.NewAlreadyExists(resource, w.Ref.Name)
		}
		return err
	case rec != nil && rec.deleted:
		return apierrors.NewNotFound(resource, w.Ref.Name)
	case rec != nil && rec.written != nil && rec.written.GetResourceVersion() != w.Before.GetResourceVersion():
		return apierrors.NewConflict(resource, w.Ref.Name, errors.New("the object has been modified"))
	}
	return nil
}

// validate returns the object as the server would store it, and whether the
// server itself has said so. Where it cannot be asked, the schema is.
func (c *Cluster) validate(ctx context.Context, w cluster.Write, rec record) (*cluster.Object, bool, error) {
	c.writes++
	_, definedHere := c.schemas[w.Ref.Resource]
	inNewNamespace := Imagined(uidOf(get[*corev1.Namespace](&c.store, cluster.Namespaces, "", w.Ref.Namespace)))
	switch {
	case c.server == nil:
		c.unchecked("admission, and the values of edited fields (there is no server to ask)")
	case w.Before == nil && rec.reborn, rec.original == nil && w.After == nil, w.Before != nil && Imagined(w.Before.GetUID()) && rec.original != nil:
	case !definedHere && !inNewNamespace && (c.dryRuns >= allDryRuns || w.Peers > allDryRuns && (c.writes-1)%(w.Peers/sampledDryRuns) != 0):
		c.assume("Where a step has hundreds of edits, admission treats them all like the sample that was tried.")
		return w.After, false, nil
	case rec.original != nil && w.After != nil && len(change.Diff(rec.original.Object, w.After.Object)) == 0:
		return w.After, false, nil
	case definedHere || inNewNamespace:
		c.unchecked("admission of objects whose namespace or CRD does not exist yet")
	default:
		c.dryRuns++
		stored, exact, err := c.dryRun(ctx, w, rec.original)
		if why := c.excuse(err); why != "" {
			c.unchecked(fmt.Sprintf("admission of edits to %s (%s)", w.Ref.Resource.Name(), why))
		} else if err != nil || exact {
			return stored, true, err
		}
	}
	return w.After, false, c.checkSchema(ctx, w)
}

func uidOf(namespace *corev1.Namespace) types.UID {
	if namespace == nil {
		return ""
	}
	return namespace.UID
}

// dryRun sends all the edits to the object so far, since the server has none of
// them. The answer is exact unless the object has changed there since it was read.
func (c *Cluster) dryRun(ctx context.Context, w cluster.Write, original *cluster.Object) (*cluster.Object, bool, error) {
	if w.Before = original; w.After != nil {
		w.After = w.After.DeepCopy()
		if cluster.Unbind(w.After); original != nil {
			w.After.SetUID(original.GetUID())
			w.After.SetGeneration(original.GetGeneration())
			w.After.SetCreationTimestamp(original.GetCreationTimestamp())
			w.After.SetManagedFields(original.GetManagedFields())
		}
	}
	stored, err := c.server.DryRun(ctx, w)
	if apierrors.IsConflict(err) && original != nil {
		if err = nil; w.After != nil {
			w.Before = original.DeepCopy()
			w.Before.SetResourceVersion("")
			_, err = c.server.DryRun(ctx, w)
		}
		return nil, false, err
	}
	return stored, true, err
}

// excuse says why a dry run's failure may not be the run's, or "".
func (c *Cluster) excuse(err error) string {
	switch {
	case err == nil:
		return ""
	case cluster.LacksPermission(err):
		return "a dry run takes the right to write"
	case strings.Contains(err.Error(), "does not support dry run"):
		return "a webhook allows no dry run"
	case apierrors.IsInvalid(err) && !strings.Contains(err.Error(), "ValidatingAdmissionPolicy"), apierrors.IsBadRequest(err) && strings.Contains(err.Error(), "strict decoding"):
		return ""
	}
	for _, records := range c.overlay {
		for n, rec := range records {
			created := rec.written != nil && rec.original == nil
			if (created || rec.deleted) && strings.Contains(err.Error(), `"`+n.Name+`"`) && (strings.Contains(err.Error(), "not found") || rec.deleted) {
				return fmt.Sprintf("the server does not have the rehearsal's change to %s", n.Name)
			}
		}
	}
	return ""
}

func (c *Cluster) checkSchema(ctx context.Context, w cluster.Write) error {
	if w.After == nil {
		return nil
	}
	schema, err := c.Schema(ctx, w.Ref.Resource)
	if err != nil {
		return err
	}
	if schema == nil && w.Ref.IsCustom() {
		c.unchecked(fmt.Sprintf("the fields of %s (its schema is not known)", w.Ref.Resource.Name()))
	}
	for _, f := range change.Diff(fieldsOf(w.Before), w.After.Object) {
		if f.After != nil && f.Path[0].Name != "apiVersion" && f.Path[0].Name != "kind" {
			if err := schema.CheckValue(f.Path.Names(), f.After); err != nil {
				return err
			}
		}
	}
	return nil
}

// stamp returns the object with the server's bookkeeping for a write.
func (c *Cluster) stamp(w cluster.Write, stored *cluster.Object) *cluster.Object {
	stored = withStatus(stored, fieldsOf(w.Before)["status"])
	metadata, _ := stored.Object["metadata"].(map[string]any)
	if stored.Object["metadata"] = maps.Clone(metadata); stored.Object["status"] == nil {
		delete(stored.Object, "status")
	}
	version := c.newUID()
	stored.SetResourceVersion(string(version))
	if w.Before == nil {
		stored.SetUID(version)
		stored.SetGeneration(1)
		if w.Ref.Resource == cluster.Namespaces {
			stored = withStatus(stored.DeepCopy(), map[string]any{"phase": string(corev1.NamespaceActive)})
			change.Keys("metadata", "labels", corev1.LabelMetadataName).Set(stored.Object, w.Ref.Name)
		}
		return stored
	}
	stored.SetUID(w.Before.GetUID())
	if stored.SetGeneration(w.Before.GetGeneration()); w.Ref.Resource != cluster.Nodes && !change.Equal(w.Before.Object["spec"], stored.Object["spec"]) {
		stored.SetGeneration(w.Before.GetGeneration() + 1)
	}
	return stored
}

// modelled are the resources that the models keep typed.
var modelled = []cluster.Resource{
	cluster.Nodes, cluster.Pods, cluster.Namespaces, cluster.Deployments, cluster.StatefulSets, cluster.DaemonSets,
	cluster.Budgets, cluster.Claims, cluster.Volumes, cluster.LimitRanges,
}

// commit stores an object, or with nil its deletion, and tells the models.
func (c *Cluster) commit(ctx context.Context, ref cluster.Ref, before, stored *cluster.Object, admitted bool) (err error) {
	if slices.Contains(modelled, ref.Resource) {
		var was, is metav1.Object
		if ref.Resource == cluster.Nodes || ref.Resource == cluster.Pods {
			_ = c.load(ctx, ref.Resource, ref.Namespace) // for their status; the models say what they lack
		}
		if was = c.table(ref.Resource).byNamespace[ref.Namespace][ref.Name]; was == nil && before != nil {
			if was, err = cluster.ToTyped(before); err != nil {
				return err
			}
		}
		if stored != nil {
			if is, err = retyped(was, before, stored); err != nil {
				return err
			}
		}
		if err := c.changed(ctx, ref, was, is, admitted); err != nil {
			return err
		}
	}
	rec := c.record(ref)
	rec.written, rec.deleted = stored, stored == nil
	c.version++
	return nil
}

// retyped converts an edited object. Of a node it converts only what the models
// read, since a step may edit thousands.
func retyped(was metav1.Object, before, stored *cluster.Object) (metav1.Object, error) {
	node, isNode := was.(*corev1.Node)
	if !isNode || before == nil {
		return cluster.ToTyped(stored)
	}
	edited := *node
	edited.Labels, edited.Annotations, edited.ResourceVersion = stored.GetLabels(), stored.GetAnnotations(), stored.GetResourceVersion()
	if spec, _ := stored.Object["spec"].(map[string]any); !change.Equal(before.Object["spec"], stored.Object["spec"]) {
		edited.Spec = corev1.NodeSpec{}
		return &edited, runtime.DefaultUnstructuredConverter.FromUnstructured(spec, &edited.Spec)
	}
	return &edited, nil
}

// follow plays out what an operator makes of a write, or notes that nobody knows.
func (c *Cluster) follow(ctx context.Context, w cluster.Write, stored *cluster.Object) error {
	for _, effect := range w.Reactions {
		c.assume("An operator gives its workloads the resulting tolerations and node affinity whole, and merges the nodeSelector.")
		err := c.rewrite(ctx, effect.Workload, func(object map[string]any) {
			effect.Placement.SetIn(change.Keys("spec", "template", "spec").Get(object).(map[string]any))
		})
		if err != nil {
			return err
		}
	}
	// These have controllers that are not modelled.
	opaque := w.Ref.IsCustom() || w.Ref.Group == "batch" || slices.Contains([]string{"Service", cluster.Claims.Kind, cluster.ReplicaSets.Kind}, w.Ref.Kind)
	beyondMetadata := func(f change.Field) bool { return f.Path[0].Name != "metadata" }
	switch {
	case w.Ref.Resource == cluster.Definitions && w.Before == nil:
		return c.define(stored)
	case opaque && w.Reactions == nil && slices.ContainsFunc(change.Diff(fieldsOf(w.Before), fieldsOf(stored)), beyondMetadata):
		c.obscure(ctx, w.Ref, fmt.Sprintf("what follows from the change to %s in step %s is not modelled", w.Ref, c.step))
	}
	return nil
}

// rewrite changes an object as some other program would.
func (c *Cluster) rewrite(ctx context.Context, ref cluster.Ref, edit func(object map[string]any)) error {
	before, err := cluster.Get(ctx, raw{c}, ref)
	if err != nil || before == nil {
		return err
	}
	after := before.DeepCopy()
	if edit(after.Object); change.Equal(before.Object, after.Object) {
		return nil
	}
	if rec := c.record(ref); rec.written == nil {
		rec.original = before
	}
	ref.UID = before.GetUID()
	return c.commit(ctx, ref, before, c.stamp(cluster.Write{Ref: ref, Before: before}, after), false)
}

// define serves the resource of a CRD that exists only here.
func (c *Cluster) define(crd *cluster.Object) error {
	definitions, err := cluster.Defined([]byte(change.Show(crd.Object)))
	for _, d := range definitions {
		c.defined, c.schemas[d.Resource] = append(c.defined, d.Served), d.Schema
	}
	return err
}
