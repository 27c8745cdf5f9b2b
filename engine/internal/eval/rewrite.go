package eval

import (
	"reflect"
	"slices"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/vm/runtime"
)

// rewriter gives an expression a runbook's semantics where they differ from
// expr's: nil is safe to use, maps are ordered, and work is metered.
type rewriter struct{}

var (
	// overLists are the built-ins that take nil as the empty list.
	overLists = []string{
		"all", "any", "count", "filter", "find", "findIndex", "findLast", "findLastIndex", "first", "flatten", "fromPairs",
		"groupBy", "join", "last", "len", "map", "none", "one", "reduce", "reverse", "sort", "sortBy", "sum", "take", "uniq",
	}
	// mappers are the built-ins whose predicate gives a value, not a verdict.
	mappers = []string{"groupBy", "map", "reduce", "sortBy", "sum"}
	// thorough are the built-ins that go over all that their arguments hold.
	thorough = []string{"flatten", "join", "max", "mean", "median", "min", "replace", "sort", "string"}
)

var orderings = map[string]func(a, b any) bool{
	"<": runtime.Less, "<=": runtime.LessOrEqual, ">": runtime.More, ">=": runtime.MoreOrEqual,
}

func (rewriter) Visit(node *ast.Node) {
	replacement := *node
	switch n := (*node).(type) {
	case *ast.ChainNode:
		replacement = n.Node
	case *ast.MemberNode:
		if !n.Method {
			replacement = call(func(a ...any) any { return member(a[0], a[1]) }, n.Node, n.Property)
		}
	case *ast.SliceNode:
		replacement = call(slice, n.Node, orNil(n.From), orNil(n.To))
	case *ast.UnaryNode:
		if n.Operator == "!" || n.Operator == "not" {
			n.Node = orFalse(n.Node)
		}
	case *ast.ConditionalNode:
		n.Cond = orFalse(n.Cond)
	case *ast.BinaryNode:
		replacement = rewriteOperator(n)
	case *ast.PredicateNode:
		n.Node = metered((*meter).step, n.Node)
	case *ast.ArrayNode, *ast.MapNode:
		replacement = metered((*meter).weigh, n)
	case *ast.BuiltinNode:
		replacement = rewriteBuiltin(n)
	case *ast.CallNode:
		replacement = rewriteCall(n)
	}
	replacement.SetLocation((*node).Location())
	*node = replacement
}

func rewriteCall(n *ast.CallNode) ast.Node {
	for i, argument := range n.Arguments {
		n.Arguments[i] = metered((*meter).scan, argument)
	}
	switch callee := n.Callee.(type) {
	case *ast.IdentifierNode:
		if callee.Value == effectiveName {
			return call(effective, metered((*meter).weigh, n.Arguments[0]), &ast.IdentifierNode{Value: inheritanceName})
		}
		return call(helper(callee.Value).call, n.Arguments...)
	case *ast.MemberNode:
		return call(method, append([]ast.Node{callee.Node, callee.Property}, n.Arguments...)...)
	}
	return n
}

func rewriteOperator(n *ast.BinaryNode) ast.Node {
	switch n.Operator {
	case "&&", "and", "||", "or":
		n.Left, n.Right = orFalse(n.Left), orFalse(n.Right)
	case "==", "!=":
		return meteredCall(func(m *meter, a ...any) any { return m.equal(a[0], a[1]) == (n.Operator == "==") }, n.Left, n.Right)
	case "<", "<=", ">", ">=":
		return call(func(a ...any) any { return a[0] != nil && a[1] != nil && orderings[n.Operator](a[0], a[1]) },
			metered((*meter).read, n.Left), n.Right)
	case "in":
		return meteredCall((*meter).in, n.Left, n.Right)
	case "matches":
		return meteredCall((*meter).matches, n.Left, n.Right)
	case "contains", "startsWith", "endsWith":
		n.Left = metered((*meter).read, n.Left)
	case "+", "..":
		return metered((*meter).scan, n)
	}
	return n
}

func rewriteBuiltin(n *ast.BuiltinNode) ast.Node {
	for i := range n.Arguments {
		n.Arguments[i] = rewriteArgument(n, i)
	}
	switch n.Name {
	case "len", "first", "last", "find", "findLast":
		return n
	case "get":
		return call(func(a ...any) any { return member(a[0], a[1]) }, n.Arguments...)
	case "keys", "values", "toPairs":
		return call(func(a ...any) any { return walkMap(n.Name, a[0]) }, n.Arguments...)
	case "replace":
		return meteredCall((*meter).replace, n.Arguments...)
	case "join":
		return meteredCall((*meter).join, n.Arguments...)
	case "groupBy", "fromPairs", "merge":
		return metered((*meter).scan, call(withTextKeys, n))
	case "map", "concat":
		return metered((*meter).weigh, n)
	}
	return metered((*meter).scan, n)
}

func rewriteArgument(of *ast.BuiltinNode, i int) ast.Node {
	argument := of.Arguments[i]
	if predicate, is := argument.(*ast.PredicateNode); is {
		if !slices.Contains(mappers, of.Name) {
			predicate.Node = orFalse(predicate.Node)
		}
		return predicate
	}
	if of.Name == "concat" || i == 0 && slices.Contains(overLists, of.Name) {
		argument = &ast.BinaryNode{Operator: "??", Left: argument, Right: &ast.ArrayNode{}}
	} else if of.Name == "merge" {
		argument = &ast.BinaryNode{Operator: "??", Left: argument, Right: &ast.MapNode{}}
	}
	switch {
	case slices.Contains([]string{"len", "first", "last", "get", "type"}, of.Name):
		return metered((*meter).read, argument)
	case of.Name == "uniq":
		return metered((*meter).square, argument)
	case of.Name == "toJSON":
		return meteredCall((*meter).result, argument)
	case slices.Contains(thorough, of.Name):
		return metered((*meter).weigh, argument)
	}
	return metered((*meter).scan, argument)
}

func call(function func(args ...any) any, arguments ...ast.Node) ast.Node {
	callee := &ast.ConstantNode{Value: function}
	callee.SetType(reflect.TypeOf(function))
	return &ast.CallNode{Callee: callee, Arguments: arguments}
}

func orFalse(node ast.Node) ast.Node { return call(truth, node) }

func orNil(node ast.Node) ast.Node {
	if node == nil {
		return &ast.NilNode{}
	}
	return node
}
