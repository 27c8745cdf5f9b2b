package eval

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/vm/runtime"

	"github.com/runbook/runbook/engine/internal/change"
)

// rewriter gives an expression a runbook's semantics where they differ from
// expr's: nil is safe to use, maps are ordered, and work is metered.
type rewriter struct{}

// overLists are the built-ins that take nil as the empty list.
var overLists = []string{
	"all", "any", "count", "filter", "find", "findIndex", "findLast", "findLastIndex", "first", "flatten", "groupBy",
	"join", "last", "len", "map", "none", "one", "reduce", "reverse", "sort", "sortBy", "sum", "take", "uniq",
}

var orderings = map[string]func(a, b any) bool{
	"<": runtime.Less, "<=": runtime.LessOrEqual, ">": runtime.More, ">=": runtime.MoreOrEqual,
}

var mapWalkers = map[string]func(key string, value any) any{
	"keys":    func(key string, _ any) any { return key },
	"values":  func(_ string, value any) any { return value },
	"toPairs": func(key string, value any) any { return []any{key, value} },
}

func (rewriter) Visit(node *ast.Node) {
	replacement := *node
	switch n := (*node).(type) {
	case *ast.ChainNode:
		replacement = n.Node
	case *ast.MemberNode:
		if n.Optional = false; !n.Method {
			replacement = call(func(a ...any) any { return member(a[0], a[1]) }, n.Node, n.Property)
		}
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
		if callee, named := n.Callee.(*ast.IdentifierNode); named {
			replacement = call(helper(callee.Value).call, n.Arguments...)
		}
	}
	replacement.SetLocation((*node).Location())
	*node = replacement
}

func rewriteOperator(n *ast.BinaryNode) ast.Node {
	switch n.Operator {
	case "&&", "and", "||", "or":
		n.Left, n.Right = orFalse(n.Left), orFalse(n.Right)
	case "==", "!=":
		return call(func(a ...any) any { return equal(a[0], a[1]) == (n.Operator == "==") }, n.Left, n.Right)
	case "<", "<=", ">", ">=":
		return call(func(a ...any) any { return a[0] != nil && a[1] != nil && orderings[n.Operator](a[0], a[1]) }, n.Left, n.Right)
	case "in", "contains", "matches":
		n.Left, n.Right = metered((*meter).scan, n.Left), metered((*meter).scan, n.Right)
	case "+":
		return metered((*meter).scan, n)
	}
	return n
}

func rewriteBuiltin(n *ast.BuiltinNode) ast.Node {
	if walker := mapWalkers[n.Name]; walker != nil {
		return metered((*meter).scan, call(func(a ...any) any {
			fields, isMap := Plain(a[0]).(map[string]any)
			if !isMap && a[0] != nil {
				panic(fmt.Errorf("%s needs a map, not %s", n.Name, Describe(a[0])))
			}
			return inKeyOrder(fields, walker)
		}, n.Arguments...))
	}
	for i, argument := range n.Arguments {
		if predicate, is := argument.(*ast.PredicateNode); is && !slices.Contains([]string{"map", "reduce", "groupBy", "sortBy", "sum"}, n.Name) {
			predicate.Node = orFalse(predicate.Node)
		}
		if n.Name == "concat" || i == 0 && slices.Contains(overLists, n.Name) {
			n.Arguments[i] = &ast.BinaryNode{Operator: "??", Left: argument, Right: &ast.ArrayNode{}}
		}
	}
	switch n.Name {
	case "len", "first", "last", "get", "find", "findLast":
		return n
	case "replace":
		return metered((*meter).scan, call(replace, n.Arguments...))
	case "join":
		return metered((*meter).scan, call(join, n.Arguments...))
	case "uniq":
		n.Arguments[0] = metered((*meter).square, n.Arguments[0])
	case "map":
		return metered((*meter).weigh, n)
	}
	return metered((*meter).scan, n)
}

func call(function func(args ...any) any, arguments ...ast.Node) ast.Node {
	callee := &ast.ConstantNode{Value: function}
	callee.SetType(reflect.TypeOf(function))
	return &ast.CallNode{Callee: callee, Arguments: arguments}
}

func orFalse(node ast.Node) ast.Node {
	return call(func(a ...any) any {
		if _, isBool := a[0].(bool); !isBool && a[0] != nil {
			panic(fmt.Errorf("%s is not true or false; compare it with something", Describe(a[0])))
		}
		return a[0] == true
	}, node)
}

// member is a[b], and nil where there is no such thing.
func member(from, key any) any {
	switch from := from.(type) {
	case nil:
		return nil
	case map[string]any:
		name, _ := key.(string)
		return from[name]
	case []any:
		if _, isName := key.(string); isName {
			panic(fmt.Errorf("a list has no field %q; pick an element first, or use map()", key))
		}
		if i := runtime.ToInt(key); i >= len(from) || i < -len(from) {
			return nil
		}
	}
	return runtime.Fetch(from, key)
}

func equal(a, b any) bool {
	switch a.(type) {
	case map[string]any, []any:
		return change.Equal(Plain(a), Plain(b))
	}
	return runtime.Equal(a, b)
}

func inKeyOrder(fields map[string]any, pick func(key string, value any) any) []any {
	picked := []any{}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		picked = append(picked, pick(key, fields[key]))
	}
	return picked
}

// replace and join are expr's, but know their result's size before they build it.
func replace(a ...any) any {
	s, old, replacement, n := Text(a[0]), Text(a[1]), Text(a[2]), -1
	if len(a) > 3 {
		n = runtime.ToInt(a[3])
	}
	(&meter{left: MaxCost}).charge(strings.Count(s, old) * len(replacement) / bytesPerUnit)
	return strings.Replace(s, old, replacement, n)
}

func join(a ...any) any {
	list, isList := Plain(a[0]).([]any)
	if !isList {
		panic(fmt.Errorf("join needs a list, not %s", Describe(a[0])))
	}
	separator := ""
	if len(a) > 1 {
		separator = Text(a[1])
	}
	(&meter{left: MaxCost}).charge(len(list) * len(separator) / bytesPerUnit)
	parts := make([]string, len(list))
	for i, entry := range list {
		parts[i] = Text(entry)
	}
	return strings.Join(parts, separator)
}
