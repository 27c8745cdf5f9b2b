package rehearsal

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/rehearsal/model"
	"github.com/runbook/runbook/engine/internal/rehearsal/store"
)

// A step's writes all go through a server-side dry run up to allDryRuns; of more,
// about sampledDryRuns do.
const allDryRuns, sampledDryRuns = 100, 5

// A validator finds out whether the API server would accept a write: by a dry run
// where it can, and else from the schema.
type validator struct {
	store  *store.Store
	server Server // nil offline
	report *model.Report
	// dryRuns counts the step's writes that the server has seen, and writes all.
	dryRuns, writes int
	// doubt says why one of the step's writes may be refused after all, or is "".
	doubt string
}

func (v *validator) beginStep() { v.dryRuns, v.writes, v.doubt = 0, 0, "" }

// validate returns the write as the server would store it.
func (v *validator) validate(ctx context.Context, w cluster.Write) (model.Commit, error) {
	v.writes++
	history, asGiven := v.store.History(w), model.Commit{Write: w}
	original, onlyHere := history.Original, v.store.OnlyHere(w.Ref)
	if err := v.doubtTransitions(ctx, w, original); err != nil {
		return asGiven, err
	}
	switch {
	case v.server == nil:
		v.report.Unchecked("admission, and the values of edited fields (there is no server to ask)")
	case w.Before == nil && history.Reborn:
		if !onlyHere {
			v.tryAgain(ctx, w, nil)
		}
	case original == nil && w.After == nil, w.Before != nil && Imagined(w.Before.GetUID()) && original != nil:
		// The server has another life of this object, or none.
	case !onlyHere && !v.sampled(w):
		v.report.Assume("Where a step has hundreds of edits, admission treats them all like the sample that was tried.")
		return asGiven, nil
	case original != nil && w.After != nil && len(change.Diff(original.Object, w.After.Object)) == 0:
		v.tryAgain(ctx, w, original)
		return asGiven, nil
	case onlyHere:
		v.report.Unchecked("admission of objects whose namespace or CRD does not exist yet")
	default:
		v.dryRuns++
		commit, err := v.dryRun(ctx, w, original)
		if err != nil && v.doubts(err, w.Ref) {
			return asGiven, nil
		}
		if why := v.excuse(err, w.Ref); why != "" {
			v.report.Unchecked(fmt.Sprintf("admission of edits to %s (%s)", w.Ref.Resource.Name(), why))
		} else if err != nil || commit.Admitted {
			return commit, err
		}
	}
	return asGiven, v.checkSchema(ctx, w)
}

// sampled reports whether a write is among those of its step that the server sees.
func (v *validator) sampled(w cluster.Write) bool {
	return v.dryRuns < allDryRuns && (w.Peers <= allDryRuns || (v.writes-1)%(w.Peers/sampledDryRuns) == 0)
}

// dryRun sends all the edits to the object so far, since the server has none of
// them. The answer is exact unless the object has changed there since it was read.
func (v *validator) dryRun(ctx context.Context, w cluster.Write, original *cluster.Object) (model.Commit, error) {
	sent := w
	sent.Before = original
	if w.After != nil {
		sent.After = w.After.DeepCopy()
		cluster.Unbind(sent.After)
	}
	if w.After != nil && original != nil {
		sent.After.SetUID(original.GetUID())
		sent.After.SetGeneration(original.GetGeneration())
		sent.After.SetCreationTimestamp(original.GetCreationTimestamp())
		sent.After.SetManagedFields(original.GetManagedFields())
	}
	stored, err := v.server.DryRun(ctx, sent)
	if !apierrors.IsConflict(err) || original == nil {
		w.After = stored
		return model.Commit{Write: w, Admitted: true}, err
	}
	if w.After == nil {
		return model.Commit{Write: w}, nil
	}
	sent.Before = original.DeepCopy()
	sent.Before.SetResourceVersion("")
	_, err = v.server.DryRun(ctx, sent)
	return model.Commit{Write: w}, err
}

// doubts reports whether an earlier write may cure a dry run's failure, and notes that.
func (v *validator) doubts(refusal error, refused cluster.Ref) bool {
	cure, found := v.curedBy(refusal, refused)
	if found {
		v.doubt = fmt.Sprintf("%v\nThat may change, since the server does not have the rehearsal's change to %s %s", refusal, strings.ToLower(cure.Kind), cure.Name)
	}
	return found
}

// excuse says why a dry run's failure may not be the run's, or "".
func (v *validator) excuse(err error, refused cluster.Ref) string {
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
	for d := range v.store.Divergences() {
		named := d.Key != refused.Key() && strings.Contains(err.Error(), `"`+d.Key.Name+`"`)
		if named && (d.Deleted || d.Created && strings.Contains(err.Error(), "not found")) {
			return fmt.Sprintf("the server does not have the rehearsal's change to %s", d.Key.Name)
		}
	}
	return ""
}

func (v *validator) checkSchema(ctx context.Context, w cluster.Write) error {
	if w.After == nil {
		return nil
	}
	schema, err := v.store.Schema(ctx, w.Ref.Resource)
	if err != nil {
		return err
	}
	if schema == nil && w.Ref.IsCustom() {
		v.report.Unchecked(fmt.Sprintf("the fields of %s (its schema is not known)", w.Ref.Resource.Name()))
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
