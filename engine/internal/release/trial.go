package release

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
)

// trial is the dry run of one object. Its original is nil if it is new.
type trial struct {
	ctx              context.Context
	client           dynamic.ResourceInterface
	original, target *unstructured.Unstructured
	serverSide       bool
}

var (
	dryRun = []string{metav1.DryRunAll}
	// Helm has the server refuse unknown fields only in a server-side apply.
	applyOptions = metav1.PatchOptions{DryRun: dryRun, FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict}
	patchOptions = metav1.PatchOptions{DryRun: dryRun, FieldManager: fieldManager}
)

func (t trial) run() (conflicts []string, err error) {
	if t.target.GetName() == "" {
		return nil, t.create()
	}
	live, err := t.client.Get(t.ctx, t.target.GetName(), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err) && t.serverSide:
		return nil, ignoreMissingNamespace(t.apply(t.target))
	case apierrors.IsNotFound(err):
		return nil, t.create()
	case err != nil:
		return nil, err
	case t.original == nil && !sameRelease(live, t.target):
		return nil, errors.New("it exists and does not belong to the release; remove it, or choose values that name another")
	}
	if t.serverSide {
		err = t.apply(t.target)
		conflicts = conflictsIn(err, nil)
		if len(conflicts) > 0 {
			return conflicts, nil
		}
		return nil, err
	}
	return t.patch(live)
}

func sameRelease(a, b *unstructured.Unstructured) bool {
	x, y := a.GetAnnotations(), b.GetAnnotations()
	return x[nameAnnotation] == y[nameAnnotation] && x[namespaceAnnotation] == y[namespaceAnnotation]
}

func (t trial) create() error {
	_, err := t.client.Create(t.ctx, t.target, metav1.CreateOptions{DryRun: dryRun, FieldManager: fieldManager})
	return ignoreMissingNamespace(err)
}

// ignoreMissingNamespace allows for a namespace that the same manifest creates.
func ignoreMissingNamespace(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func (t trial) apply(object *unstructured.Unstructured) error {
	data, err := object.MarshalJSON()
	if err == nil {
		_, err = t.client.Patch(t.ctx, t.target.GetName(), types.ApplyPatchType, data, applyOptions)
	}
	return err
}

// patch tries the patch of a client-side apply, unless that would overwrite other writers.
func (t trial) patch(live *unstructured.Unstructured) (conflicts []string, _ error) {
	original := t.original
	if original == nil {
		original = t.target
	}
	var sides [3][]byte
	for i, side := range []*unstructured.Unstructured{original, t.target, live} {
		data, err := side.MarshalJSON()
		if err != nil {
			return nil, err
		}
		sides[i] = data
	}
	patchType, patch, err := helmPatch(t.target, sides[0], sides[1], sides[2])
	if err != nil {
		return nil, &withheld{"it does not have the shape of its kind; see `helm upgrade --dry-run=server`", err}
	}
	// The apply only serves to ask who owns what Helm would set.
	set := t.target
	if patchType == types.MergePatchType {
		set = &unstructured.Unstructured{}
		if err := json.Unmarshal(patch, &set.Object); err != nil {
			return nil, err
		}
		set.SetGroupVersionKind(t.target.GroupVersionKind())
		set.SetName(t.target.GetName())
	}
	conflicts = conflictsIn(t.apply(set), Managers(live))
	if len(conflicts) > 0 {
		return conflicts, nil
	}
	_, err = t.client.Patch(t.ctx, t.target.GetName(), patchType, patch, patchOptions)
	return nil, err
}

// helmPatch is Helm's: three-way for a built-in kind, and for a custom resource only what
// differs between the manifests.
func helmPatch(kind *unstructured.Unstructured, original, target, live []byte) (types.PatchType, []byte, error) {
	if !scheme.Scheme.Recognizes(kind.GroupVersionKind()) {
		patch, err := jsonpatch.CreateMergePatch(original, target)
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

// Managers are the names under which Helm has written the object. A program
// that embeds Helm uses its own, and is known by having set Helm's annotation.
func Managers(live *unstructured.Unstructured) []string {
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
