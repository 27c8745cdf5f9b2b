package release

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"

	records "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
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
	warnings, err := s.check(up.stored.objects, up.next.objects, up.From.record, up.redactor())
	up.Warnings = warnings
	return err
}

// check tries the targets in the way that the revision like was applied. It returns the
// server's warnings about those that change.
func (s *session) check(current, targets []object, like *records.Release, redactor redactor) (warnings []string, _ error) {
	// The requests go one at a time, so client-go's default of five a second would only add delay.
	config := rest.CopyConfig(s.config)
	if config.QPS == 0 {
		config.QPS = -1
	}
	heard := &warningList{}
	config.WarningHandlerWithContext = heard
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.ref, err)
	}
	originals := index(current)
	var conflicts []string
	for _, o := range targets {
		kind := o.GroupVersionKind()
		mapping, err := s.mapper.RESTMapping(kind.GroupKind(), kind.Version)
		if err != nil {
			return nil, fmt.Errorf("%s: %s: %w", s.ref, o, err)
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
			return nil, fmt.Errorf("%s: dry run of %s: %w", s.ref, o, redactor.clean(err))
		}
		for _, warning := range heard.take() {
			if old, kept := originals[o.id()]; !kept || !reflect.DeepEqual(old.Object, o.Object) {
				warnings = append(warnings, fmt.Sprintf("%s: the server warns: %v", o, redactor.clean(errors.New(warning))))
			}
		}
		for _, conflict := range found {
			conflicts = append(conflicts, fmt.Sprintf("%s %s", o, conflict))
		}
	}
	if len(conflicts) > 0 {
		return nil, fmt.Errorf("%s: %w: %s; change it back, or put it in the release's values with `helm upgrade`",
			s.ref, ErrConflict, summarize(conflicts))
	}
	return warnings, nil
}

type warningList struct{ texts []string }

func (l *warningList) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	l.texts = append(l.texts, text)
}

func (l *warningList) take() []string {
	defer func() { l.texts = nil }()
	return l.texts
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
