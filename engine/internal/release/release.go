// Package release changes the values of a Helm release, and takes the change
// back. It is the only importer of Helm.
//
// It owns what is particular to Helm: loading charts, proving that a chart is
// the one that a release runs, and keeping the release's history usable
// wherever the process dies. Which values to set, the journal, and waiting for
// workloads are left to its callers.
//
// Every revision written here carries the caller's mark in its description,
// which, unlike a label, Helm does not hand on to later revisions.
package release

import (
	"context"
	"errors"
	"fmt"
	"slices"

	records "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

var (
	// ErrNotFound means that there is no such release.
	ErrNotFound = errors.New("not found")
	// ErrMoved means that somebody else has made a revision in the meantime.
	ErrMoved = errors.New("somebody else has changed the release")
	// ErrConflict means that Helm would set a field that another writer has changed.
	ErrConflict = errors.New("another writer has changed a field that Helm sets")
	// ErrNoEffect means that new values render the same objects as the old.
	ErrNoEffect = errors.New("the new values change nothing that the chart renders")
)

// Ref names a release.
type Ref struct{ Namespace, Name string }

// String names the release as errors do.
func (r Ref) String() string { return "release " + r.Namespace + "/" + r.Name }

// Release is one stored revision of a release.
type Release struct {
	Ref
	Revision                                 int
	Status, Chart, ChartVersion, Description string
	// Values is a copy of what the user supplied, never nil. Numbers are float64.
	Values map[string]any
	// Objects is the stored manifest, with namespaces filled in.
	Objects []*unstructured.Unstructured

	record  *records.Release
	objects []object
	// attempts are our own unfinished revisions on top of this one.
	attempts history
}

// Get returns the latest revision, whatever its status.
func (c *Client) Get(ctx context.Context, ref Ref) (*Release, error) {
	return c.GetBase(ctx, ref, "")
}

// GetBase returns the revision that an upgrade with this mark starts from: the
// latest, unless that is a failed or pending one of ours, and then the one
// beneath our attempts.
func (c *Client) GetBase(ctx context.Context, ref Ref, mark string) (*Release, error) {
	s, h, err := c.openHistory(ctx, ref)
	if err != nil {
		return nil, err
	}
	defer s.close()
	base := h.base(mark)
	objects, err := s.objectsOf(base)
	if err != nil {
		return nil, err
	}
	values, err := normalize(base.Config)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", ref, err)
	}
	return &Release{
		Ref:          ref,
		Revision:     base.Version,
		Status:       base.Info.Status.String(),
		Chart:        base.Chart.Name(),
		ChartVersion: base.Chart.Metadata.Version,
		Description:  base.Info.Description,
		Values:       values,
		Objects:      copies(objects),
		record:       base,
		objects:      objects,
		attempts:     h.after(base.Version),
	}, nil
}

// Since returns the objects of revision from and those of the latest, or none if the
// history no longer has that revision.
func (c *Client) Since(ctx context.Context, ref Ref, from int) (before, after []*unstructured.Unstructured, err error) {
	s, h, err := c.openHistory(ctx, ref)
	if err != nil {
		return nil, nil, err
	}
	defer s.close()
	i := slices.IndexFunc(h, func(r *records.Release) bool { return r.Version == from })
	if i < 0 {
		return nil, nil, nil
	}
	was, err := s.objectsOf(h[i])
	if err != nil {
		return nil, nil, err
	}
	is, err := s.objectsOf(h.latest())
	return copies(was), copies(is), err
}

func (s *session) objectsOf(revision *records.Release) ([]object, error) {
	objects, err := s.parse(revision.Manifest)
	if err != nil {
		return nil, fmt.Errorf("%s: revision %d: %w", s.ref, revision.Version, err)
	}
	return objects, nil
}
