package release

import (
	"cmp"
	"reflect"
	"slices"

	records "helm.sh/helm/v4/pkg/release/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Access is one RBAC rule. An empty Namespace is the whole cluster, and an
// empty Name every object of the resource.
type Access struct {
	Group, Resource, Namespace, Name string
	Verbs                            []string
}

// Access returns, sorted, the rights that it takes to read, prepare, check,
// apply, settle and undo this upgrade. Helm lists Secrets to find a release, so
// they include reading every Secret in its namespace. They do not include
// creating an object of the release that somebody has deleted.
func (up *Upgrade) Access() []Access {
	g := grants{up: up, verbs: map[scope][]string{}}
	g.add(scope{resource: "secrets", namespace: up.From.Namespace}, "create", "get", "list", "update")
	for _, read := range up.occasion.lookups {
		g.add(scope{read.Group, read.Resource, read.Namespace, read.Name}, read.Verbs...)
	}
	g.manifest(up.next.objects, up.stored.objects)
	g.manifest(up.stored.objects, up.next.objects)
	g.hooks(up.next.hooks, upgradeEvents)
	g.hooks(up.stored.hooks, rollbackEvents)
	return g.rules()
}

type scope struct{ group, resource, namespace, name string }

func (s scope) anyName() scope { s.name = ""; return s }

type grants struct {
	up    *Upgrade
	verbs map[scope][]string
}

func (g grants) add(s scope, verbs ...string) { g.verbs[s] = append(g.verbs[s], verbs...) }

func (g grants) scope(o object) scope {
	s := scope{o.GroupVersionKind().Group, o.resource, o.GetNamespace(), o.GetName()}
	if g.up.generated[o.origin()] {
		return s.anyName()
	}
	return s
}

// manifest grants going to the targets from the others, and removing again
// those that this adds.
func (g grants) manifest(targets, others []object) {
	existing := index(others)
	for _, o := range targets {
		g.add(g.scope(o), "get", "patch")
		old, exists := existing[o.id()]
		if !exists {
			g.create(o)
		} else if !reflect.DeepEqual(old.Object, o.Object) {
			g.confer(o, g.scope(o))
		}
	}
}

func (g grants) hooks(hooks []hook, events []records.HookEvent) {
	for _, h := range hooks {
		if slices.ContainsFunc(h.events, func(e records.HookEvent) bool { return slices.Contains(events, e) }) {
			g.create(h.object)
			g.add(g.scope(h.object).anyName(), "list", "watch")
		}
	}
}

// create grants creating and deleting an object. A server-side apply names its
// object in the URL; a plain create does not, so RBAC cannot narrow it.
func (g grants) create(o object) {
	s := g.scope(o)
	g.add(s, "delete")
	if serverSide(g.up.From.record) {
		g.add(s, "patch")
	} else {
		s = s.anyName()
	}
	g.add(s, "create")
	g.confer(o, s)
}

// confer grants writing a role or binding that gives rights which the writer lacks.
func (g grants) confer(o object, s scope) {
	if s.group != rbacv1.GroupName {
		return
	}
	role, isBinding, _ := unstructured.NestedStringMap(o.Object, "roleRef")
	switch {
	case !isBinding:
		g.add(s, "escalate")
	case role["kind"] == "Role":
		g.add(scope{s.group, "roles", s.namespace, role["name"]}, "bind")
	default:
		g.add(scope{s.group, "clusterroles", s.namespace, role["name"]}, "bind")
	}
}

func (g grants) rules() []Access {
	var rules []Access
	for s, verbs := range g.verbs {
		verbs = slices.Compact(slices.Sorted(slices.Values(verbs)))
		if s.name != "" {
			verbs = slices.DeleteFunc(verbs, func(verb string) bool { return slices.Contains(g.verbs[s.anyName()], verb) })
		}
		if len(verbs) > 0 {
			rules = append(rules, Access{s.group, s.resource, s.namespace, s.name, verbs})
		}
	}
	slices.SortFunc(rules, func(a, b Access) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Group, b.Group),
			cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Name, b.Name))
	})
	return rules
}
