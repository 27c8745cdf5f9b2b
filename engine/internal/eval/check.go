package eval

import (
	"reflect"
	"strconv"
	"time"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/checker"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/types"
)

// parse gives each `let` a name of its own, so that it may hide any other.
func parse(source string) (*parser.Tree, error) {
	tree, err := parseWithMapValues(source)
	if err != nil {
		return nil, err
	}
	callees, lets := map[ast.Node]bool{}, 0
	ast.Walk(&tree.Node, visit(func(node ast.Node) {
		switch node := node.(type) {
		case *ast.CallNode:
			callees[node.Callee] = true
		case *ast.VariableDeclaratorNode:
			lets++
			name := node.Name
			node.Name += " " + strconv.Itoa(lets)
			ast.Walk(&node.Expr, visit(func(inner ast.Node) {
				if use, named := inner.(*ast.IdentifierNode); named && use.Value == name && !callees[use] {
					use.Value = node.Name
				}
			}))
		}
	}))
	return tree, nil
}

// blurs are the signatures of functions, which cannot be written, that leave
// the checker only a value's kind.
var blurs = map[Kind]any{Any: new(func(any) any), List: new(func(any) []any), Map: new(func(any) map[string]any)}

func blurName(kind Kind) string { return "as " + string(kind) }

// check returns the kind of the tree's value. It spoils the tree.
func check(tree *parser.Tree, names Names) (Kind, error) {
	ast.Walk(&tree.Node, lowerMapValues{})
	config, words, chooses := conf.CreateNew(), map[string]bool{}, false
	ast.Walk(&tree.Node, visit(func(node ast.Node) {
		switch node := node.(type) {
		case *ast.IdentifierNode:
			words[node.Value] = true
		case *ast.StringNode:
			words[node.Value] = true
		case *ast.CallNode:
			// A loop's element may be called taint, and the function still be meant.
			if callee, named := node.Callee.(*ast.IdentifierNode); named {
				if h := helper(callee.Value); names.has(h.Name) {
					callee.Value += "()"
				}
			}
		}
		chooses = chooses || alternatives(node) != nil
	}))
	expr.Env(names.checker(words))(config)
	for _, h := range Helpers {
		expr.Function(h.Name, nil, h.signature)(config)
		expr.Function(h.Name+"()", nil, h.signature)(config)
	}
	if chooses {
		// The checker gives `a ?? b` and `c ? a : b` the type of a, though b may have
		// another. A first pass finds the types of both.
		_, _ = checker.Check(tree, config)
		ast.Walk(&tree.Node, blurrer{})
		for kind, signature := range blurs {
			expr.Function(blurName(kind), nil, signature)(config)
		}
	}
	result, err := checker.Check(tree, config)
	return kindOf(result), err
}

func alternatives(node ast.Node) []ast.Node {
	switch node := node.(type) {
	case *ast.ConditionalNode:
		return []ast.Node{node.Exp1, node.Exp2}
	case *ast.BinaryNode:
		if node.Operator == "??" {
			return []ast.Node{node.Left, node.Right}
		}
	}
	return nil
}

// A blurrer leaves a choice only what its alternatives have in common.
type blurrer struct{}

func (blurrer) Visit(node *ast.Node) {
	either := alternatives(*node)
	if either == nil {
		return
	}
	a, b := either[0], either[1]
	if _, isNil := a.(*ast.NilNode); isNil {
		a = b
	} else if _, isNil := b.(*ast.NilNode); isNil {
		b = a
	}
	kind := kindOf(a.Type())
	if kind != kindOf(b.Type()) || blurs[kind] == nil && a.Type() != b.Type() {
		kind = Any
	}
	if signature := blurs[kind]; signature != nil {
		ast.Patch(node, &ast.CallNode{Callee: &ast.IdentifierNode{Value: blurName(kind)}, Arguments: []ast.Node{*node}})
		(*node).SetType(reflect.TypeOf(signature).Elem().Out(0))
	}
}

// checker returns the type for expr, with only those fields that are among words.
func (t Type) checker(words map[string]bool) types.Type {
	switch t.Kind {
	case Bool:
		return types.Bool
	case Int:
		return types.Int
	case String:
		return types.String
	case Duration:
		return types.TypeOf(time.Duration(0))
	case List:
		return types.Array(t.Element().checker(words))
	case Map:
		if t.Fields == nil {
			return types.Map{types.Extra: t.Element().checker(words)}
		}
		return t.Fields.checker(words)
	}
	return types.Any
}

func (n Names) checker(words map[string]bool) types.Map {
	fields := types.Map{}
	for word := range words {
		if n.has(word) {
			fields[word] = n[word].checker(words)
		}
	}
	return fields
}

// kindOf translates the checker's verdict. A result is plain data, in which a
// duration is text.
func kindOf(t reflect.Type) Kind {
	switch {
	case t == nil:
		return Any
	case t.Kind() == reflect.String, t == reflect.TypeFor[time.Duration]():
		return String
	case t.Kind() == reflect.Bool:
		return Bool
	case t.Kind() == reflect.Int, t.Kind() == reflect.Float64:
		return Int
	case t.Kind() == reflect.Slice:
		return List
	case t.Kind() == reflect.Map:
		return Map
	}
	return Any
}
