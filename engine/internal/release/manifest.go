package release

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sort"

	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// object is one entry of a manifest.
type object struct {
	*unstructured.Unstructured
	source   string // the template that it came from
	resource string
}

// identity tells objects apart whatever version they are written in.
type identity struct {
	kind            schema.GroupKind
	namespace, name string
}

func (o object) id() identity { return identityOf(o.Unstructured) }

func identityOf(o *unstructured.Unstructured) identity {
	return identity{o.GroupVersionKind().GroupKind(), o.GetNamespace(), o.GetName()}
}

func (o object) String() string { return o.GetKind() + " " + o.GetName() }

func index(objects []object) map[identity]object {
	byID := make(map[identity]object, len(objects))
	for _, o := range objects {
		byID[o.id()] = o
	}
	return byID
}

func copies(objects []object) []*unstructured.Unstructured {
	out := make([]*unstructured.Unstructured, len(objects))
	for i, o := range objects {
		out[i] = o.DeepCopy()
	}
	return out
}

var sourceComment = regexp.MustCompile(`(?m)^# Source: (.*)$`)

// parse reads a manifest as Helm stores it.
func (s *session) parse(manifest string) ([]object, error) {
	documents := releaseutil.SplitManifests(manifest)
	order := slices.Collect(maps.Keys(documents))
	sort.Sort(releaseutil.BySplitManifestsOrder(order))
	var objects []object
	for _, key := range order {
		source := "the manifest"
		if match := sourceComment.FindStringSubmatch(documents[key]); match != nil {
			source = match[1]
		}
		found, err := s.parseDocument(source, documents[key])
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	return objects, nil
}

func (s *session) parseDocument(source, document string) ([]object, error) {
	u := new(unstructured.Unstructured)
	if err := yaml.Unmarshal([]byte(document+"\n"), &u.Object); err != nil {
		return nil, &withheld{source + " is not a YAML object", err}
	}
	if len(u.Object) == 0 {
		return nil, nil
	}
	var objects []object
	add := func(item runtime.Object) error {
		o := object{Unstructured: item.(*unstructured.Unstructured), source: source}
		resource, namespaced, err := s.locate(o.GroupVersionKind())
		if err != nil {
			return fmt.Errorf("%s: %w", o, err)
		}
		o.resource = resource
		if !namespaced {
			o.SetNamespace("")
		} else if o.GetNamespace() == "" {
			o.SetNamespace(s.ref.Namespace)
		}
		objects = append(objects, o)
		return nil
	}
	var err error
	if u.IsList() {
		err = u.EachListItem(add)
	} else {
		err = add(u)
	}
	return objects, err
}

// locate finds a kind's resource. It guesses for one that is not served, so
// that such a release can still be read; Check refuses it.
func (s *session) locate(kind schema.GroupVersionKind) (resource string, namespaced bool, err error) {
	mapping, err := s.mapper.RESTMapping(kind.GroupKind())
	if meta.IsNoMatchError(err) {
		guess, _ := meta.UnsafeGuessKindToResource(kind)
		return guess.Resource, true, nil
	}
	if err != nil {
		return "", false, err
	}
	return mapping.Resource.Resource, mapping.Scope.Name() == meta.RESTScopeNameNamespace, nil
}
