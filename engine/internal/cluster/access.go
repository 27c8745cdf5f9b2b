package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// An Access is one permission, as RBAC spells it. No namespace means all of
// them, and no name any object.
type Access struct {
	Verb      string `json:"verb"`
	Group     string `json:"group,omitempty"`
	Resource  string `json:"resource"` // may have a subresource: pods/eviction
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
}

// Access returns the permission to use verb on the resource's objects.
func (r Resource) Access(verb, namespace, name string) Access {
	return Access{Verb: verb, Group: r.Group, Resource: r.Plural, Namespace: namespace, Name: name}
}

func (a Access) String() string {
	s := a.Verb + " " + a.Resource
	if a.Group != "" {
		s += "." + a.Group
	}
	if a.Name != "" {
		s += fmt.Sprintf(" %q", a.Name)
	}
	if a.Namespace != "" {
		s += " in namespace " + a.Namespace
	}
	return s
}

// Compare orders permissions by what they are about, and then by verb.
func (a Access) Compare(b Access) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Group, b.Group),
		cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Verb, b.Verb), cmp.Compare(a.Name, b.Name))
}

// LacksPermission reports whether RBAC refused a request, as opposed to admission.
func LacksPermission(err error) bool {
	return apierrors.IsForbidden(err) && DeniedByRoles(err.Error())
}

// DeniedByRoles reports whether a refusal's text, plain or in JSON, is RBAC's. Only
// the text tells it from admission's.
func DeniedByRoles(message string) bool {
	return strings.Contains(message, `" cannot `) && strings.Contains(message, " resource ")
}

// Unreadable reports whether a read failed since it is forbidden, or has no answer before the run.
func Unreadable(err error) bool { return apierrors.IsForbidden(err) || errors.Is(err, ErrUnknowable) }
