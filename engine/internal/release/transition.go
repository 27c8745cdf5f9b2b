package release

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/kube"
	helmrelease "helm.sh/helm/v4/pkg/release"
	records "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage"
	"helm.sh/helm/v4/pkg/storage/driver"
	"k8s.io/cli-runtime/pkg/resource"
)

// transition adapts Helm's upgrade and rollback so that either can be cut off
// at any write, and followed by either.
type transition struct {
	revision    int
	description string
	// possible are the revisions whose objects may be in the cluster: the
	// deployed one and our attempts since.
	possible history
	// record is the new revision, in which Helm notes how its hooks fare.
	record *records.Release
}

// blameHook adds to a failure the hook that did not succeed, if there is one.
func (t *transition) blameHook(failure error) error {
	if failure == nil || t.record == nil {
		return failure
	}
	for _, h := range t.record.Hooks {
		if h.LastRun.Phase == records.HookPhaseFailed && h.LastRun.StartedAt.After(t.record.Info.LastDeployed) {
			return &HookError{Hook: h.Kind + " " + h.Name, cause: failure}
		}
	}
	return failure
}

// A HookError says which hook has failed, or has not ended in time.
type HookError struct {
	Hook  string
	cause error
}

func (e *HookError) Error() string {
	return fmt.Sprintf("the hook %s did not succeed: %v", e.Hook, e.cause)
}
func (e *HookError) Unwrap() error { return e.cause }

func (t *transition) configure(s *session) *action.Configuration {
	config := action.NewConfiguration(action.ConfigurationSetLogger(slog.DiscardHandler))
	config.RESTClientGetter = s
	config.KubeClient = applier{s.kube, t}
	config.Releases = storage.Init(recorder{s.store.Driver, t})
	config.Releases.SetLogger(slog.DiscardHandler)
	config.HookOutputFunc = func(_, _, _ string) io.Writer { return io.Discard }
	return config
}

// recorder stores the one revision of a transition, always with its mark.
type recorder struct {
	driver.Driver
	*transition
}

func (r recorder) Create(key string, item helmrelease.Releaser) error {
	record := item.(*records.Release)
	if record.Version != r.revision {
		return fmt.Errorf("%w: revision %d is not ours; plan again", ErrMoved, record.Version-1)
	}
	// A hook that would have been removed on success may be left from an attempt.
	for _, h := range record.Hooks {
		if slices.Contains(h.DeletePolicies, records.HookSucceeded) && !slices.Contains(h.DeletePolicies, records.HookBeforeHookCreation) {
			h.DeletePolicies = append(h.DeletePolicies, records.HookBeforeHookCreation)
		}
	}
	record.Info.Description = r.description
	r.record = record
	err := r.Driver.Create(key, record)
	if errors.Is(err, driver.ErrReleaseExists) {
		return fmt.Errorf("%w: revision %d appeared meanwhile; plan again", ErrMoved, record.Version)
	}
	return err
}

// Update leaves older revisions to settle. Helm supersedes them before the new
// one is deployed, and even when a rollback fails, which leaves none deployed.
func (r recorder) Update(key string, item helmrelease.Releaser) error {
	record := item.(*records.Release)
	if record.Version != r.revision {
		return nil
	}
	record.Info.Description = r.description
	return r.Driver.Update(key, record)
}

// applier writes the objects of a transition.
type applier struct {
	*kube.Client
	*transition
}

// Build leaves validation to the server, which has seen the objects in a dry
// run. Helm's own needs the OpenAPI document and the right to list definitions.
func (a applier) Build(manifest io.Reader, _ bool) (kube.ResourceList, error) {
	return a.Client.Build(manifest, false)
}

// Update goes to the targets from each possible manifest in turn. Helm knows
// only one, and would leave behind the fields and objects of the others.
func (a applier) Update(_, targets kube.ResourceList, options ...kube.ClientUpdateOption) (*kube.Result, error) {
	result := new(kube.Result)
	done := map[string]bool{}
	for _, r := range slices.Backward(a.possible) {
		if done[r.Manifest] {
			continue
		}
		done[r.Manifest] = true
		originals, err := a.Build(strings.NewReader(r.Manifest), false)
		if err != nil {
			return result, err
		}
		// For a target without an original, Helm takes the live object for one,
		// and so removes every field that the manifest does not set.
		originals = append(originals, cloneResources(targets.Difference(originals))...)
		if result, err = a.Client.Update(originals, cloneResources(targets), options...); err != nil {
			return result, err
		}
	}
	return result, nil
}

// cloneResources guards a list against Helm, which overwrites it with the server's replies.
func cloneResources(list kube.ResourceList) kube.ResourceList {
	clones := make([]*resource.Info, len(list))
	for i, info := range list {
		clone := *info
		clone.Object = info.Object.DeepCopyObject()
		clones[i] = &clone
	}
	return clones
}
