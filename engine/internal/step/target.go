package step

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/placement"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/text"
)

// A Target picks the objects that a step works on.
type Target struct {
	Resource      string             `json:"resource" doc:"The resource, as kubectl takes it: deployments, deploy, drivers.csi.ceph.io."`
	Namespace     *string            `json:"namespace" doc:"The namespace; by default the context's."`
	AllNamespaces bool               `json:"allNamespaces" doc:"Looks in every namespace, with selector or all."`
	Name          *string            `json:"name" doc:"One object."`
	Names         []string           `json:"names" doc:"Several objects."`
	Selector      placement.Selector `json:"selector" doc:"The objects with these labels."`
	All           bool               `json:"all" doc:"Every object of the resource."`
	From          spec.Objects       `json:"from" doc:"Objects that an earlier step gave, read afresh."`
	Optional      bool               `json:"optional" doc:"A missing name, resource or match is no error."`
	Where         spec.Expr          `json:"where" sees:"object" doc:"Narrows the set to each object for which this holds; it may leave nothing."`
}

var pickers = []string{"name", "names", "selector", "all", "from"}

// Check demands exactly one way of picking objects.
func (t *Target) Check(given spec.Given) error {
	switch {
	case given(pickers...) == 0:
		return errors.New("there is no target; give name, names, selector, all: true or from")
	case given(pickers...) > 1:
		return errors.New("there is more than one target; give only one of name, names, selector, all and from")
	case given("from") == 1 && given("resource") == 1:
		return spec.Faultf("resource", "from gives whole objects; drop resource")
	case given("from", "resource") == 0:
		return errors.New("the target needs a resource, such as nodes or deployments")
	case given("allNamespaces") == 1 && given("namespace", "name", "names") > 0:
		return spec.Faultf("allNamespaces", "allNamespaces goes with selector or all, and without namespace")
	}
	return nil
}

// Validate refuses a target that came out empty, which must never mean "all".
func (t *Target) Validate() error {
	switch {
	case t.Namespace != nil && *t.Namespace == "":
		return spec.Faultf("namespace", "the namespace is empty; name one, or leave it out for the context's")
	case t.Name != nil && *t.Name == "":
		return spec.Faultf("name", "the name is empty; give one")
	case t.Names != nil && len(t.Names) == 0:
		return spec.Faultf("names", "the list of names is empty; give at least one, or skip the step with when")
	case !t.isSet():
		return spec.Faultf("all", "all is false, and nothing else picks a target; give name, names, selector or from")
	}
	for _, name := range t.names() {
		if strings.TrimSpace(name) == "" || strings.Contains(name, ",") || len(content.IsPathSegmentName(name)) > 0 {
			return spec.Faultf("names", "%q is not an object's name; give each name as an entry of its own, without its resource", name)
		}
	}
	return nil
}

func (t *Target) isSet() bool {
	return t.Name != nil || t.Names != nil || t.Selector.Selector != nil || t.All || t.From != nil
}

func (t *Target) names() []string {
	if t.Name != nil {
		return []string{*t.Name}
	}
	return t.Names
}

// A found object is one that a target picked.
type found struct {
	ref cluster.Ref
	*cluster.Object
}

func plain(objects []found) []any {
	list := make([]any, len(objects))
	for i, object := range objects {
		list[i] = object.Object.Object
	}
	return list
}

// A search is one reading of a target.
type search struct {
	reader    cluster.Reader
	namespace string
	// touched objects count as found, though the step's own edit may have made them
	// stop matching or existing.
	touched []cluster.Ref
	detail  cluster.Detail
}

// find returns the target's objects, for a step that only reads them.
func (t *Target) find(ctx context.Context, r Runner) ([]found, error) {
	return t.search(ctx, search{reader: r, namespace: r.Namespace()})
}

// search fails with ErrUnmet for what is missing.
func (t *Target) search(ctx context.Context, in search) ([]found, error) {
	objects, err := t.read(ctx, in)
	if _, notServed := errors.AsType[*cluster.NotServedError](err); notServed && t.Optional {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var kept []found
	for _, object := range objects {
		switch holds, err := t.Where.For("object", object.Object.Object); {
		case err != nil:
			return nil, fmt.Errorf("%s: %w", object.ref, err)
		case holds:
			kept = append(kept, object)
		}
	}
	return withTouched(ctx, in, kept)
}

func withTouched(ctx context.Context, in search, objects []found) ([]found, error) {
	have := map[cluster.Key]bool{}
	for _, object := range objects {
		have[object.ref.Key()] = true
	}
	lacking := slices.DeleteFunc(slices.Clone(in.touched), func(ref cluster.Ref) bool { return have[ref.Key()] })
	more, err := cluster.GetAll(ctx, in.reader, lacking, in.detail)
	for i, object := range more {
		if object != nil && object.GetUID() == lacking[i].UID {
			objects = append(objects, found{lacking[i], object})
		}
	}
	return objects, err
}

func (t *Target) read(ctx context.Context, in search) ([]found, error) {
	if t.From != nil {
		refs := make([]cluster.Ref, len(t.From))
		for i, fields := range t.From {
			object := &cluster.Object{Object: fields}
			resource, err := in.reader.Resolve(ctx, cluster.KindName(object.GetAPIVersion(), object.GetKind()))
			if err != nil {
				return nil, err
			}
			refs[i] = resource.Ref(object)
		}
		if len(refs) == 0 && !t.Optional {
			return nil, unmet("from holds no objects; set optional: true if that is all right")
		}
		return t.get(ctx, in, refs)
	}
	resource, err := in.reader.Resolve(ctx, t.Resource)
	if err != nil {
		return nil, err
	}
	q := cluster.Query{Resource: resource, Selector: t.Selector.Selector, NoStatus: in.detail == cluster.NoStatus}
	if resource.Namespaced && !t.AllNamespaces {
		q.Namespace = cmp.Or(t.namespace(), in.namespace)
	}
	if names := t.names(); names != nil {
		refs := make([]cluster.Ref, len(names))
		for i, name := range names {
			refs[i] = cluster.Ref{Resource: resource, Namespace: q.Namespace, Name: name}
		}
		return t.get(ctx, in, refs)
	}
	objects, err := in.reader.Objects(ctx, q)
	if err == nil && len(objects) == 0 && !t.Optional && len(in.touched) == 0 {
		err = noMatch(q)
	}
	all := make([]found, len(objects))
	for i, object := range objects {
		all[i] = found{resource.Ref(object), object}
	}
	return all, err
}

func (t *Target) namespace() string {
	if t.Namespace == nil {
		return ""
	}
	return *t.Namespace
}

func noMatch(q cluster.Query) error {
	what := "there are no " + q.Resource.Name()
	if q.Selector != nil {
		what = fmt.Sprintf("no %s match the selector %q", q.Resource.Name(), q.Selector)
	}
	if q.Namespace != "" {
		what += " in namespace " + q.Namespace
	}
	return unmet("%s; check the target, or set optional: true", what)
}

// get reads the named objects, once each.
func (t *Target) get(ctx context.Context, in search, refs []cluster.Ref) ([]found, error) {
	objects, err := cluster.GetAll(ctx, in.reader, refs, in.detail)
	if err != nil {
		return nil, err
	}
	var all []found
	var missing []string
	seen := map[cluster.Key]bool{}
	for i, ref := range refs {
		switch {
		case seen[ref.Key()]:
		case objects[i] != nil:
			all = append(all, found{ref.Ref(objects[i]), objects[i]})
		case !t.Optional && !slices.ContainsFunc(in.touched, func(r cluster.Ref) bool { return r.Key() == ref.Key() }):
			missing = append(missing, ref.String())
		}
		seen[ref.Key()] = true
	}
	if len(missing) > 0 {
		advice := "check the name"
		if refs[0].Namespaced {
			advice += " and the namespace"
		}
		return nil, unmet("%s: not found; %s", text.Fold(missing, ", "), advice)
	}
	return all, nil
}

// A NodeTarget is the target of a kind that only fits nodes.
type NodeTarget struct{ Target }

// Check is Target's, with the resource understood.
func (t *NodeTarget) Check(given spec.Given) error {
	t.Resource = cmp.Or(t.Resource, cluster.Nodes.Plural)
	return t.Target.Check(func(fields ...string) int {
		if n := given(fields...); n > 0 || !slices.Contains(fields, "resource") || given("from") > 0 {
			return n
		}
		return 1
	})
}

func onlyNodes(objects []found) error {
	for _, object := range objects {
		if object.ref.Resource != cluster.Nodes {
			return fmt.Errorf("%s is not a node, and this kind of step only fits nodes", object.ref)
		}
	}
	return nil
}

func sortedNames(objects []found) []string {
	names := make([]string, len(objects))
	for i, object := range objects {
		names[i] = object.ref.Name
	}
	slices.Sort(names)
	return names
}
