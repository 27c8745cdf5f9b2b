package job

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/text"
)

// addRoles adds a Role for each namespace and a ClusterRole for the rest, with their bindings.
func (b *builder) addRoles() {
	byNamespace := map[string][]cluster.Access{}
	for _, access := range withoutImplied(b.grantable()) {
		byNamespace[access.Namespace] = append(byNamespace[access.Namespace], access)
	}
	subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: b.StateNamespace, Name: b.Name}}
	for _, namespace := range slices.Sorted(maps.Keys(byNamespace)) {
		meta, granted := b.meta(namespace, b.Name), rules(byNamespace[namespace])
		role := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: b.Name}
		if namespace == "" {
			role.Kind = "ClusterRole"
			b.add(&rbacv1.ClusterRole{ObjectMeta: meta, Rules: granted})
			b.add(&rbacv1.ClusterRoleBinding{ObjectMeta: meta, RoleRef: role, Subjects: subjects})
		} else {
			b.add(&rbacv1.Role{ObjectMeta: meta, Rules: granted})
			b.add(&rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: role, Subjects: subjects})
		}
	}
}

// grantable widens what is needed in a namespace that does not exist yet, and so
// can hold no Role. Making the namespace beforehand would change the run: its
// rollback would no longer remove it.
func (b *builder) grantable() map[cluster.Access]bool {
	all := map[cluster.Access]bool{}
	widened := map[string][]string{}
	for _, access := range b.Access {
		if slices.Contains([]string{access.Verb, access.Group, access.Resource}, rbacv1.ResourceAll) {
			b.err = fmt.Errorf("the permission to %s is a wildcard, which a Job is never given", access)
		}
		if namespace := access.Namespace; namespace != b.StateNamespace && slices.Contains(b.NewNamespaces, namespace) {
			widened[namespace] = append(widened[namespace], access.Resource)
			access.Namespace = ""
		}
		all[access] = true
	}
	for _, namespace := range slices.Sorted(maps.Keys(widened)) {
		b.warn("namespace %s does not exist yet, so the Job's rights to %s hold in every namespace; create it first to narrow them",
			namespace, text.Fold(slices.Compact(slices.Sorted(slices.Values(widened[namespace]))), ", "))
	}
	return all
}

// withoutImplied returns, sorted, the permissions that no wider one includes.
func withoutImplied(all map[cluster.Access]bool) []cluster.Access {
	return slices.DeleteFunc(slices.SortedFunc(maps.Keys(all), cluster.Access.Compare), func(a cluster.Access) bool {
		anyName, anywhere, both := a, a, a
		anyName.Name, anywhere.Namespace, both.Name, both.Namespace = "", "", "", ""
		return slices.ContainsFunc([]cluster.Access{anyName, anywhere, both}, func(wider cluster.Access) bool { return wider != a && all[wider] })
	})
}

// rules grants exactly these permissions, in few rules.
func rules(all []cluster.Access) []rbacv1.PolicyRule {
	var granted []rbacv1.PolicyRule
	for _, a := range all {
		rule := rbacv1.PolicyRule{APIGroups: []string{a.Group}, Resources: []string{a.Resource}, Verbs: []string{a.Verb}}
		if a.Name != "" {
			rule.ResourceNames = []string{a.Name}
		}
		granted = append(granted, rule)
	}
	granted = join(granted, func(r *rbacv1.PolicyRule) *[]string { return &r.ResourceNames })
	granted = join(granted, func(r *rbacv1.PolicyRule) *[]string { return &r.Verbs })
	return join(granted, func(r *rbacv1.PolicyRule) *[]string { return &r.Resources })
}

// join makes one rule of those that differ in one field alone.
func join(all []rbacv1.PolicyRule, field func(*rbacv1.PolicyRule) *[]string) []rbacv1.PolicyRule {
	var joined []rbacv1.PolicyRule
	at := map[string]int{}
	for _, rule := range all {
		rest := rule
		*field(&rest) = nil
		key := fmt.Sprint(rest.APIGroups, rest.Resources, rest.Verbs, rule.ResourceNames == nil, strings.Join(rest.ResourceNames, "/"))
		if i, found := at[key]; found {
			*field(&joined[i]) = append(*field(&joined[i]), *field(&rule)...)
		} else {
			at[key], joined = len(joined), append(joined, rule)
		}
	}
	return joined
}
