// Package eval compiles, type-checks and evaluates a runbook's expressions and
// `${{ … }}` templates. It is the only importer of expr. Evaluation is pure and
// repeatable, and its results are plain JSON data.
package eval

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/checker"
	"github.com/expr-lang/expr/compiler"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"

	"github.com/runbook/runbook/engine/internal/change"
)

// MaxLength is the most bytes that one expression may have.
const MaxLength = 16 << 10

// An Expr is a compiled expression. It is safe for concurrent use.
type Expr struct {
	Source string
	// Type is what is known of its result.
	Type Type
	// Reads are the places that it reads.
	Reads []Read

	program func() (*vm.Program, error)
}

// An Error is a fault in an expression, so many bytes into its text.
type Error struct {
	Offset  int
	Message string
}

func (e *Error) Error() string { return e.Message }

// Compile checks source against the names that it may use. It fails with an *Error.
func Compile(source string, names Names) (*Expr, error) {
	if len(source) > MaxLength {
		return nil, &Error{Message: fmt.Sprintf("the expression is longer than %d bytes; split it over vars", MaxLength)}
	}
	config := conf.CreateNew()
	expr.Env(names.checker())(config)
	for _, h := range Helpers {
		expr.Function(h.Name, nil, h.signature)(config)
	}
	tree, err := parser.ParseWithConfig(source, config)
	if err != nil {
		return nil, locate(source, err)
	}
	e := &Expr{Source: source, program: sync.OnceValues(func() (*vm.Program, error) { return build(source, config) })}
	if e.Reads, err = readsOf(tree, names); err == nil {
		_, err = checker.Check(tree, config)
	}
	if err != nil {
		return nil, locate(source, err)
	}
	e.Type = Type{Kind: kindOf(tree.Node.Type())}
	if read, isPath := pathOf(tree.Node); isPath {
		if t, _ := Record(names).at(read.Path); t.Kind != Duration { // checked by readsOf
			e.Type = t
		}
	}
	return e, nil
}

// build compiles without the types, since whatever its type, a value may be nil.
func build(source string, config *conf.Config) (*vm.Program, error) {
	tree, err := parser.ParseWithConfig(source, config)
	if err != nil {
		return nil, err
	}
	ast.Walk(&tree.Node, rewriter{})
	return compiler.Compile(tree, nil)
}

func locate(source string, err error) *Error {
	var at *file.Error
	if !errors.As(err, &at) {
		return &Error{Message: err.Error()}
	}
	runes := []rune(source)
	message := strings.NewReplacer("[]interface {}", "list", "map[string]interface {}", "map", "interface {}", "any").Replace(at.Message)
	return &Error{Offset: len(string(runes[:min(max(at.From, 0), len(runes))])), Message: message}
}

// A Scope holds the values that expressions see.
type Scope struct {
	Values map[string]any
	// Inspect, if set, sees each evaluation, and can fail it.
	Inspect func(e *Expr, values map[string]any, result any) error
}

// With returns the scope with one more value.
func (s Scope) With(name string, value any) Scope {
	values := make(map[string]any, len(s.Values)+1)
	maps.Copy(values, s.Values)
	values[name] = value
	return Scope{Values: values, Inspect: s.Inspect}
}

// Eval returns the expression's value.
func (e *Expr) Eval(scope Scope) (any, error) {
	program, err := e.program()
	var result any
	if err == nil {
		machine := vm.VM{MemoryBudget: MaxCost / 10}
		result, err = machine.Run(program, scope.With(meterName, &meter{left: MaxCost}).Values)
	}
	if err != nil {
		err = locate(e.Source, err)
	} else {
		result = Plain(result)
	}
	if scope.Inspect != nil {
		if objection := scope.Inspect(e, scope.Values, result); objection != nil {
			err = objection
		}
	}
	if err != nil {
		return nil, fmt.Errorf("in `%s`: %w", e, err)
	}
	return result, nil
}

// Holds evaluates a condition. Nil counts as false.
func (e *Expr) Holds(scope Scope) (bool, error) {
	result, err := e.Eval(scope)
	if _, isBool := result.(bool); !isBool && result != nil {
		return false, fmt.Errorf("`%s` is %s, not true or false; compare it with something", e, Describe(result))
	}
	return result == true, err
}

// String returns the source on one line.
func (e *Expr) String() string { return strings.Join(strings.Fields(e.Source), " ") }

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

// Uses reports whether the expression reads that name.
func (e *Expr) Uses(name string) bool {
	return slices.ContainsFunc(e.Reads, func(read Read) bool { return read.Path[0] == name })
}
