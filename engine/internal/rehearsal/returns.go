package rehearsal

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
)

// A write that follows another on one object cannot be tried as it will be sent, since the server
// does not have the first. Most writes of an undo are such. This file checks what can be checked
// of them. The step is then unverified rather than failed, since the real write may fare better.

// heldByItself matches the refusals that an object's present life may be the cause of.
var heldByItself = regexp.MustCompile(`already allocated|range is full|exceeded quota`)

// tryAgain has the server admit a state of an object that it holds already, or with no original
// a new life of one. A policy that is newer than the object may refuse either.
func (v *validator) tryAgain(ctx context.Context, w cluster.Write, original *cluster.Object) {
	if w.Peers > allDryRuns || v.writes > allDryRuns || w.Ref.Resource == cluster.Nodes && v.writes > sampledDryRuns {
		return
	}
	w.Warn = nil
	_, err := v.dryRun(ctx, w, original)
	switch {
	case err == nil, apierrors.IsAlreadyExists(err), heldByItself.MatchString(err.Error()), v.excuse(err, w.Ref) != "":
	case !v.doubts(err, w.Ref):
		v.doubt = fmt.Sprintf("%s: the server refuses a dry run of the state that it is to be in: %v", w.Ref, err)
	}
}

// doubtTransitions finds a rule of a custom resource that compares a changed field with its
// last value, where the server would judge a dry run by another.
func (v *validator) doubtTransitions(ctx context.Context, w cluster.Write, original *cluster.Object) error {
	if !w.Ref.IsCustom() || w.Before == nil || w.After == nil || original == nil {
		return nil
	}
	unseen := change.Diff(original.Object, w.Before.Object)
	if unseen == nil {
		return nil
	}
	schema, err := v.store.Schema(ctx, w.Ref.Resource)
	for _, f := range change.Diff(w.Before.Object, w.After.Object) {
		if rule := transitionRule(schema, f.Path); rule != "" && change.Overlaps(unseen, f.Path) {
			v.doubt = fmt.Sprintf("%s: the rule %q of its CRD may refuse this change of %s, which no dry run can show", w.Ref, rule, f.Path)
		}
	}
	return err
}

// transitionRule returns a rule with oldSelf that is on a field, or that is around it and names the way there.
func transitionRule(schema *cluster.Schema, path change.Path) string {
	if schema == nil {
		return ""
	}
	for _, r := range schema.Rules {
		concerned := len(path) == 0 || path[0].Entry || schema.Values != nil || namesWay(r.Rule, path)
		if concerned && strings.Contains(r.Rule, "oldSelf") {
			return r.Rule
		}
	}
	switch {
	case len(path) == 0:
		return ""
	case path[0].Entry:
		return transitionRule(schema.Items, path[1:])
	case schema.Values != nil:
		return transitionRule(schema.Values, path[1:])
	}
	return transitionRule(schema.Properties[path[0].Name], path[1:])
}

// namesWay reports whether a rule reads the field at path, or a value that holds it.
func namesWay(rule string, path change.Path) bool {
	for _, read := range oldReads.FindAllStringSubmatch(rule, -1) {
		names := change.Keys(strings.Split(read[1], ".")[1:]...)
		if read[2] != "" && len(names) > 0 {
			names = names[:len(names)-1] // that one is a method
		}
		if path.Under(names) || names.Under(path) {
			return true
		}
	}
	return false
}

var oldReads = regexp.MustCompile(`oldSelf((?:\.\w+)*)(\()?`)
