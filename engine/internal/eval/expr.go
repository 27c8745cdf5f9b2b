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
	"unicode/utf8"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/compiler"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/vm"

	"github.com/runbook/runbook/engine/internal/placement"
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
	// Inherits is set if its value depends on the scope's Inheritance.
	Inherits bool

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
	tree, err := parse(source)
	if err != nil {
		return nil, locate(source, err)
	}
	e := &Expr{Source: source, program: sync.OnceValues(func() (*vm.Program, error) { return build(source) })}
	e.Inherits = calls(tree.Node, effectiveName)
	whole, isPath := pathOf(tree.Node)
	if e.Reads, err = readsOf(tree, names); err == nil {
		e.Type.Kind, err = check(tree, names)
	}
	if err != nil {
		return nil, locate(source, err)
	}
	if isPath {
		t, _ := Record(names).at(whole.Path) // checked by readsOf
		e.Type = t.plain()
	}
	return e, nil
}

func calls(root ast.Node, function string) bool {
	return ast.Find(root, func(node ast.Node) bool {
		call, isCall := node.(*ast.CallNode)
		return isCall && call.Callee.String() == function
	}) != nil
}

// build compiles without the types, since whatever its type, a value may be nil.
func build(source string) (*vm.Program, error) {
	tree, err := parse(source)
	if err != nil {
		return nil, err
	}
	ast.Walk(&tree.Node, lowerMapValues{})
	ast.Walk(&tree.Node, rewriter{})
	tree.Node = meteredCall((*meter).result, tree.Node)
	return compiler.Compile(tree, nil)
}

// rewording puts expr's messages in a runbook's terms.
var rewording = strings.NewReplacer(
	"[]interface {}", "list", "map[string]interface {}", "map", "interface {}", "any",
	`unexpected token Operator("=")`, `"=" does not compare; write "=="`,
	"unexpected token EOF", "the expression ends too early",
	"memory budget exceeded", errCost.Error(),
)

func locate(source string, err error) *Error {
	at, located := errors.AsType[*file.Error](err)
	if !located {
		return &Error{Message: err.Error()}
	}
	offset, message := 0, rewording.Replace(at.Message)
	for range at.From { // which counts characters
		_, size := utf8.DecodeRuneInString(source[offset:])
		offset += size
	}
	if strings.Contains(message, "<nil>") || strings.Contains(message, "is nil, not") {
		message += "; a value is missing, so give it a default with ??"
	}
	return &Error{Offset: offset, Message: message}
}

// A Scope holds the values that expressions see.
type Scope struct {
	Values map[string]any
	// Inheritance is what effective goes by.
	Inheritance placement.Inheritance
	// Inspect, if set, sees each evaluation, and can fail it.
	Inspect func(e *Expr, values map[string]any, result any) error
	// Budget, if set, is charged for each evaluation.
	Budget *Budget
}

// With returns the scope with one more value.
func (s Scope) With(name string, value any) Scope {
	values := make(map[string]any, len(s.Values)+1)
	maps.Copy(values, s.Values)
	values[name] = value
	s.Values = values
	return s
}

// Eval returns the expression's value.
func (e *Expr) Eval(scope Scope) (any, error) {
	result, err := e.run(scope)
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

func (e *Expr) run(scope Scope) (any, error) {
	program, err := e.program()
	if err != nil {
		return nil, locate(e.Source, err)
	}
	machine, m := vm.VM{MemoryBudget: MaxCost / 10}, &meter{left: MaxCost}
	values := scope.With(meterName, m).Values
	if e.Inherits {
		values[inheritanceName] = scope.Inheritance
	}
	result, err := machine.Run(program, values)
	if scope.Budget != nil {
		scope.Budget.spent += MaxCost - max(m.left, 0)
	}
	switch {
	case err != nil:
		return nil, locate(e.Source, err)
	case scope.Budget.IsSpent():
		return nil, errTotal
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

// Uses reports whether the expression reads that name.
func (e *Expr) Uses(name string) bool {
	return slices.ContainsFunc(e.Reads, func(read Read) bool { return read.Path[0] == name })
}
