package eval

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/text"
)

// Wildcard stands, in a Read's path, for any element or key.
const Wildcard = "*"

// pointer is the root of a path inside a predicate, until it is known what the
// predicate walks.
const pointer = "#"

// A Read is a place that an expression reads: a name, and the keys after it.
type Read struct {
	Path []string
	// Optional is set if it is written with `?.`: the field need not exist.
	Optional bool
}

func (r Read) String() string {
	return strings.ReplaceAll(change.Keys(r.Path...).String(), `["*"]`, "[*]")
}

// Values returns what is at the path; without a wildcard, exactly one value.
func (r Read) Values(values map[string]any) []any {
	found := []any{values}
	for _, name := range r.Path {
		var next []any
		for _, value := range found {
			next = append(next, Children(value, name)...)
		}
		found = next
	}
	return found
}

// Children returns what one segment of a Read's path leads to from value.
func Children(value any, name string) []any {
	list, isList := value.([]any)
	fields, _ := value.(map[string]any)
	index, err := strconv.Atoi(name)
	switch {
	case name == Wildcard && isList:
		return list
	case name == Wildcard:
		return walkMap("values", fields)
	case isList && err == nil:
		return []any{member(list, index)}
	}
	return []any{fields[name]}
}

func pathOf(node ast.Node) (Read, bool) {
	switch node := node.(type) {
	case *ast.IdentifierNode:
		return Read{Path: []string{node.Value}}, true
	case *ast.PointerNode:
		return Read{Path: []string{pointer}}, node.Name == ""
	case *ast.ChainNode:
		return pathOf(node.Node)
	case *ast.MemberNode:
		read, isPath := pathOf(node.Node)
		name := Wildcard
		switch property := node.Property.(type) {
		case *ast.StringNode:
			name = property.Value
		case *ast.IntegerNode:
			name = strconv.Itoa(property.Value)
		}
		return Read{Path: append(read.Path, name), Optional: read.Optional || node.Optional}, isPath && !node.Method
	}
	return Read{}, false
}

// sourceOf is pathOf for a list, and sees through what only narrows or sorts it.
func sourceOf(node ast.Node) (Read, bool) {
	switch node := node.(type) {
	case *ast.BuiltinNode:
		if (node.Name == "filter" || node.Name == "sortBy") && len(node.Arguments) > 0 {
			return sourceOf(node.Arguments[0])
		}
	case *ast.BinaryNode:
		if node.Operator == "??" {
			return sourceOf(node.Left)
		}
	}
	return pathOf(node)
}

type visit func(node ast.Node)

func (v visit) Visit(node *ast.Node) { v(*node) }

// readsOf finds the longest paths in an expression, and checks their names.
func readsOf(tree *parser.Tree, names Names) (reads []Read, err error) {
	var order []ast.Node
	found := map[ast.Node]Read{}
	fail := func(node ast.Node, message string) {
		if err == nil {
			err = &file.Error{Location: node.Location(), Message: message}
		}
	}
	ast.Walk(&tree.Node, visit(func(node ast.Node) {
		read, isPath := pathOf(node)
		switch node := node.(type) {
		case *ast.VariableDeclaratorNode:
			bindVariable(node, found)
		case *ast.ChainNode:
			return
		case *ast.MemberNode:
			if isPath {
				delete(found, node.Node)
			}
		case *ast.CallNode:
			if callee, named := node.Callee.(*ast.IdentifierNode); named && helper(callee.Value) == nil {
				fail(callee, "unknown function "+strconv.Quote(callee.Value)+"; "+text.Suggest(callee.Value, functionNames()))
			}
			delete(found, node.Callee)
		case *ast.BuiltinNode:
			if node.Name == "now" {
				fail(node, "now() is not available, since a run must be repeatable; use run.startedAt")
			}
			bindPointers(node, found)
		}
		if isPath {
			found[node], order = read, append(order, node)
		}
	}))
	for _, node := range order {
		if read, kept := found[node]; kept && read.Path[0] != pointer {
			if _, unknown := Record(names).at(read.Path); unknown != nil {
				fail(node, unknown.Error())
			}
			reads = append(reads, read)
		}
	}
	return reads, err
}

// bindPointers turns `#.name` in a predicate into a path through its list.
func bindPointers(call *ast.BuiltinNode, found map[ast.Node]Read) {
	if len(call.Arguments) < 2 {
		return
	}
	if _, isPredicate := call.Arguments[1].(*ast.PredicateNode); !isPredicate {
		return
	}
	var element Read
	if list, known := sourceOf(call.Arguments[0]); known {
		element = Read{Path: append(list.Path, Wildcard), Optional: list.Optional}
	}
	rebase(&call.Arguments[1], pointer, element, found)
}

// bindVariable turns a path from a `let` name into one through its value.
func bindVariable(let *ast.VariableDeclaratorNode, found map[ast.Node]Read) {
	var value Read
	if read, known := pathOf(let.Value); known {
		value = read
	}
	rebase(&let.Expr, let.Name, value, found)
}

// rebase makes the paths under node that start at root start at base, and drops
// them if base has no path.
func rebase(node *ast.Node, root string, base Read, found map[ast.Node]Read) {
	ast.Walk(node, visit(func(node ast.Node) {
		switch read, isPath := found[node]; {
		case !isPath || read.Path[0] != root:
		case base.Path != nil && len(read.Path) > 1:
			found[node] = Read{slices.Concat(base.Path, read.Path[1:]), base.Optional || read.Optional}
		default:
			delete(found, node)
		}
	}))
}

func functionNames() []string {
	var names []string
	for _, h := range Helpers {
		names = append(names, h.Name)
	}
	return append(names, slices.Sorted(maps.Keys(builtin.Index))...)
}
