package release

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	records "helm.sh/helm/v4/pkg/release/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
)

// The metadata by which Helm knows an object as a release's.
const (
	managedByLabel      = "app.kubernetes.io/managed-by"
	nameAnnotation      = "meta.helm.sh/release-name"
	namespaceAnnotation = "meta.helm.sh/release-namespace"
)

// Check sends the upgrade's objects to the server as a dry run, which needs the
// rights to write them but stores nothing. It fails with ErrConflict if another
// writer has changed a field that Helm sets: server-side apply would stop
// half-way at that field, and client-side apply would overwrite it.
func (c *Client) Check(ctx context.Context, up *Upgrade) error {
	s, err := c.open(ctx, up.From.Ref)
	if err != nil {
		return err
	}
	defer s.close()
	return s.checkUpgrade(up)
}

func (s *session) checkUpgrade(up *Upgrade) error {
	return s.check(up.stored.objects, up.next.objects, up.From.record, up.redactor())
}

// check tries the targets in the way that the revision like was applied.
func (s *session) check(current, targets []object, like *records.Release, redactor redactor) error {
	// The requests go one at a time, so client-go's default of five a second would only add delay.
	config := rest.CopyConfig(s.config)
	if config.QPS == 0 {
		config.QPS = -1
	}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return fmt.Errorf("%s: %w", s.ref, err)
	}
	originals := index(current)
	var conflicts []string
	for _, o := range targets {
		kind := o.GroupVersionKind()
		mapping, err := s.mapper.RESTMapping(kind.GroupKind(), kind.Version)
		if err != nil {
			return fmt.Errorf("%s: %s: %w", s.ref, o, err)
		}
		t := trial{
			ctx:        s.ctx,
			client:     client.Resource(mapping.Resource).Namespace(o.GetNamespace()),
			original:   originals[o.id()].Unstructured,
			target:     s.claim(o),
			serverSide: serverSide(like),
		}
		found, err := t.run()
		if err != nil {
			return fmt.Errorf("%s: dry run of %s: %w", s.ref, o, redactor.clean(err))
		}
		for _, conflict := range found {
			conflicts = append(conflicts, fmt.Sprintf("%s %s", o, conflict))
		}
	}
	if len(conflicts) > 0 {
		return fmt.Errorf("%s: %w: %s; change it back, or put it in the release's values with `helm upgrade`",
			s.ref, ErrConflict, summarize(conflicts))
	}
	return nil
}

// claim returns the object as Helm sends it.
func (s *session) claim(o object) *unstructured.Unstructured {
	with := func(old, add map[string]string) map[string]string {
		merged := map[string]string{}
		maps.Copy(merged, old)
		maps.Copy(merged, add)
		return merged
	}
	u := o.DeepCopy()
	u.SetLabels(with(u.GetLabels(), map[string]string{managedByLabel: "Helm"}))
	u.SetAnnotations(with(u.GetAnnotations(), map[string]string{nameAnnotation: s.ref.Name, namespaceAnnotation: s.ref.Namespace}))
	return u
}

// trial is the dry run of one object. Its original is nil if it is new.
type trial struct {
	ctx              context.Context
	client           dynamic.ResourceInterface
	original, target *unstructured.Unstructured
	serverSide       bool
}

var (
	dryRun       = []string{metav1.DryRunAll}
	patchOptions = metav1.PatchOptions{DryRun: dryRun, FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict}
)

func (t trial) run() (conflicts []string, err error) {
	if t.target.GetName() == "" {
		return nil, t.create()
	}
	live, err := t.client.Get(t.ctx, t.target.GetName(), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err) && t.serverSide:
		return nil, ignoreMissingNamespace(t.apply())
	case apierrors.IsNotFound(err):
		return nil, t.create()
	case err != nil:
		return nil, err
	case t.original == nil && !sameRelease(live, t.target):
		return nil, errors.New("it exists and does not belong to the release; remove it, or choose values that name another")
	}
	err = t.apply()
	if t.serverSide {
		conflicts = conflictsIn(err, nil)
		if len(conflicts) > 0 {
			return conflicts, nil
		}
		return nil, err
	}
	// For a client-side release the apply only serves to ask who owns what.
	conflicts = conflictsIn(err, helmManagers(live))
	if len(conflicts) > 0 {
		return conflicts, nil
	}
	return nil, t.patch(live)
}

func sameRelease(a, b *unstructured.Unstructured) bool {
	x, y := a.GetAnnotations(), b.GetAnnotations()
	return x[nameAnnotation] == y[nameAnnotation] && x[namespaceAnnotation] == y[namespaceAnnotation]
}

func (t trial) create() error {
	_, err := t.client.Create(t.ctx, t.target, metav1.CreateOptions{DryRun: dryRun, FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict})
	return ignoreMissingNamespace(err)
}

// ignoreMissingNamespace allows for a namespace that the same manifest creates.
func ignoreMissingNamespace(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func (t trial) apply() error {
	data, err := t.target.MarshalJSON()
	if err == nil {
		_, err = t.client.Patch(t.ctx, t.target.GetName(), types.ApplyPatchType, data, patchOptions)
	}
	return err
}

// patch tries the three-way patch of a client-side apply.
func (t trial) patch(live *unstructured.Unstructured) error {
	original := t.original
	if original == nil {
		original = t.target
	}
	var sides [3][]byte
	for i, side := range []*unstructured.Unstructured{original, t.target, live} {
		data, err := side.MarshalJSON()
		if err != nil {
			return err
		}
		sides[i] = data
	}
	patchType, patch, err := threeWayPatch(t.target, sides[0], sides[1], sides[2])
	if err != nil {
		return &withheld{"it does not have the shape of its kind; see `helm upgrade --dry-run=server`", err}
	}
	_, err = t.client.Patch(t.ctx, t.target.GetName(), patchType, patch, patchOptions)
	return err
}

func threeWayPatch(kind *unstructured.Unstructured, original, target, live []byte) (types.PatchType, []byte, error) {
	if !scheme.Scheme.Recognizes(kind.GroupVersionKind()) {
		patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(original, target, live)
		return types.MergePatchType, patch, err
	}
	typed, err := scheme.Scheme.New(kind.GroupVersionKind())
	if err != nil {
		return "", nil, err
	}
	rules, err := strategicpatch.NewPatchMetaFromStruct(typed)
	if err != nil {
		return "", nil, err
	}
	patch, err := strategicpatch.CreateThreeWayMergePatch(original, target, live, rules, true)
	return types.StrategicMergePatchType, patch, err
}

// helmManagers are the names under which Helm has written the object. A program
// that embeds Helm uses its own, and is known by having set Helm's annotation.
func helmManagers(live *unstructured.Unstructured) []string {
	managers := []string{fieldManager, "before-first-apply"}
	for _, entry := range live.GetManagedFields() {
		if entry.FieldsV1 == nil {
			continue
		}
		if fields, err := entry.FieldsV1.MarshalJSON(); err == nil && bytes.Contains(fields, []byte(`"f:`+nameAnnotation+`"`)) {
			managers = append(managers, entry.Manager)
		}
	}
	return managers
}

// conflictsIn lists the conflicts of a failed apply, except with the given managers.
func conflictsIn(err error, except []string) []string {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || status.ErrStatus.Details == nil {
		return nil
	}
	var conflicts []string
	for _, cause := range status.ErrStatus.Details.Causes {
		excepted := slices.ContainsFunc(except, func(manager string) bool {
			return strings.HasPrefix(cause.Message, "conflict with "+strconv.Quote(manager))
		})
		if cause.Type == metav1.CauseTypeFieldManagerConflict && !excepted {
			conflicts = append(conflicts, fmt.Sprintf("%s (%s)", strings.TrimPrefix(cause.Field, "."), cause.Message))
		}
	}
	return conflicts
}
