package snapshot

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/runbook/runbook/engine/internal/cluster"
)

// Capture adds a resource's objects in one namespace, or in all. It passes over
// Secrets and what the snapshot covers already, and leaves out managedFields,
// last-applied-configuration and the values of environment variables.
func (s *Snapshot) Capture(ctx context.Context, from cluster.Source, resource cluster.Resource, namespace string) error {
	if !resource.Namespaced {
		namespace = ""
	}
	s.mu.RLock()
	covered := s.tables[resource.GVK()].covers(namespace)
	s.mu.RUnlock()
	if covered || resource == cluster.Secrets {
		return nil
	}

	entries, err := read(ctx, from, cluster.Query{Resource: resource, Namespace: namespace})
	var fields *cluster.Schema
	if err == nil && resource.IsCustom() {
		fields, err = from.Schema(ctx, resource)
	}
	if err != nil {
		return fmt.Errorf("capturing %s: %w", resource.Name(), err)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.table(resource.GVK())
	t.entries, t.schema = append(t.entries, entries...), unrolled(fields, nil)
	t.cover(namespace)
	t.index()
	return nil
}

func read(ctx context.Context, from cluster.Source, q cluster.Query) ([]*entry, error) {
	var all []*entry
	var pods cluster.Siblings
	for _, q.Namespace = range portions(ctx, from, q) {
		objects, err := from.Objects(ctx, q)
		if err != nil {
			return nil, err
		}
		entries, err := convertAll(ctx, objects, func(object *cluster.Object) (*entry, error) {
			text, err := json.Marshal(scrub(object.Object))
			if err != nil {
				return nil, err
			}
			e, err := newEntry(q.Resource.GVK(), text)
			if err == nil {
				e.scrubbed = true
				pods.Share(e.Object)
			}
			return e, err
		})
		if err != nil {
			return nil, err
		}
		all = append(all, entries...)
	}
	return all, nil
}

// portions returns the namespaces to read one after the other. A large
// cluster's pods do not fit in memory all at once until they are packed.
func portions(ctx context.Context, from cluster.Source, q cluster.Query) []string {
	if q.Resource != cluster.Pods || q.Namespace != "" {
		return []string{q.Namespace}
	}
	namespaces, err := from.Typed(ctx, cluster.Query{Resource: cluster.Namespaces})
	if err != nil || len(namespaces) == 0 {
		return []string{""}
	}
	names := make([]string, len(namespaces))
	for i, namespace := range namespaces {
		names[i] = namespace.GetName()
	}
	return names
}

// scrub returns a copy of value without what a snapshot must not hold.
func scrub(value any) any {
	switch value := value.(type) {
	case []any:
		list := make([]any, len(value))
		for i, element := range value {
			list[i] = scrub(element)
		}
		return list
	case map[string]any:
		fields := make(map[string]any, len(value))
		for key, field := range value {
			text, _ := field.(string)
			switch {
			case key == "managedFields", key == corev1.LastAppliedConfigAnnotation:
			case strings.Contains(text, `"env":`): // another tool's copy of the manifest
			case namesEnvironment(key):
				fields[key] = withoutValues(scrub(field))
			default:
				fields[key] = scrub(field)
			}
		}
		return fields
	}
	return value
}

// namesEnvironment also knows the spellings of custom resources, such as extraEnv.
func namesEnvironment(key string) bool {
	key = strings.ToLower(key)
	return slices.ContainsFunc([]string{"env", "envs", "envvars", "environment", "environmentvariables"},
		func(suffix string) bool { return strings.HasSuffix(key, suffix) })
}

// withoutValues empties, in place, a list of variables or a map of them.
func withoutValues(variables any) any {
	switch variables := variables.(type) {
	case []any:
		for i, variable := range variables {
			switch variable := variable.(type) {
			case map[string]any:
				delete(variable, "value")
			case string:
				variables[i], _, _ = strings.Cut(variable, "=")
			}
		}
	case map[string]any:
		for name, value := range variables {
			if _, isText := value.(string); isText {
				variables[name] = ""
			}
		}
	}
	return variables
}

// unrolled returns a copy of a schema that can be written: where it refers back
// to itself, the copy allows everything.
func unrolled(s *cluster.Schema, above []*cluster.Schema) *cluster.Schema {
	if s == nil {
		return nil
	}
	if slices.Contains(above, s) {
		return &cluster.Schema{Open: true}
	}
	above = append(above, s)
	tree := &cluster.Schema{Type: s.Type, Open: s.Open, Items: unrolled(s.Items, above), Values: unrolled(s.Values, above)}
	if s.Properties != nil {
		tree.Properties = make(map[string]*cluster.Schema, len(s.Properties))
	}
	for name, property := range s.Properties {
		tree.Properties[name] = unrolled(property, above)
	}
	return tree
}
