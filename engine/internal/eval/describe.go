package eval

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/runbook/runbook/engine/internal/change"
)

// A Seen value is one that an expression read.
type Seen struct {
	Name  string
	Value any
}

// Saw returns the values that the expression reads in scope.
func (e *Expr) Saw(scope Scope) []Seen {
	var saw []Seen
	for _, read := range e.Reads {
		name := read.String()
		if slices.ContainsFunc(saw, func(s Seen) bool { return s.Name == name }) {
			continue
		}
		values := read.Values(scope.Values)
		if slices.Contains(read.Path, Wildcard) {
			saw = append(saw, Seen{name, values})
		} else {
			saw = append(saw, Seen{name, values[0]})
		}
	}
	return saw
}

// Describe writes a value briefly: an object by its name, a long list in part.
func Describe(value any) string {
	const entries = 8
	var parts []string
	switch value := value.(type) {
	case nil:
		return "nil"
	case []any:
		for _, entry := range value[:min(len(value), entries)] {
			parts = append(parts, Describe(entry))
		}
		return "[" + strings.Join(append(parts, more(len(value)-entries)...), ", ") + "]"
	case map[string]any:
		if kind, name := value["kind"], change.Keys("metadata", "name").Get(value); kind != nil && name != nil {
			return fmt.Sprintf("%s/%v", strings.ToLower(fmt.Sprint(kind)), name)
		}
		for _, key := range slices.Sorted(maps.Keys(value))[:min(len(value), entries)] {
			parts = append(parts, key+": "+Describe(value[key]))
		}
		return "{" + strings.Join(append(parts, more(len(value)-entries)...), ", ") + "}"
	}
	return change.Show(Plain(value))
}

func more(n int) []string {
	if n <= 0 {
		return nil
	}
	return []string{fmt.Sprintf("and %d more", n)}
}
