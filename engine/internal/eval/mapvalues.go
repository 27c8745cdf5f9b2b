package eval

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/parser/lexer"
)

// Only expr's own functions can take a predicate. So mapValues is parsed as map,
// and then put in terms that expr knows.

const mapValuesName = "mapValues"

// parseWithMapValues is expr's parser, with mapValues as one more built-in.
func parseWithMapValues(source string) (*parser.Tree, error) {
	if !strings.Contains(source, mapValuesName) {
		return parser.Parse(source)
	}
	tokens, err := lexer.Lex(file.NewSource(source))
	if err != nil {
		return nil, err
	}
	respelt, calls := []rune(source), map[file.Location]bool{}
	for i, token := range tokens[:len(tokens)-1] {
		isMethod := i > 0 && tokens[i-1].Is(lexer.Operator, ".", "?.")
		if token.Is(lexer.Identifier, mapValuesName) && tokens[i+1].Is(lexer.Bracket, "(") && !isMethod {
			// The padding keeps everything else in its place.
			copy(respelt[token.From:], []rune(fmt.Sprintf("%-*s", len(mapValuesName), "map")))
			calls[file.Location{From: token.From, To: token.From + len("map")}] = true
		}
	}
	tree, err := parser.Parse(string(respelt))
	if err != nil {
		return nil, err
	}
	ast.Walk(&tree.Node, visit(func(node ast.Node) {
		if call, isBuiltin := node.(*ast.BuiltinNode); isBuiltin && calls[call.Location()] {
			call.Name = mapValuesName
		}
	}))
	return tree, nil
}

// pairsOf is what is left of mapValues as a function, once it is lowered.
func pairsOf(a ...any) any { return walkMap(mapValuesName, a[0]) }

// lowerMapValues turns mapValues(m, f) into
// fromPairs(map(pairsOf(m), let key = #[0]; let value = #[1]; [key, f])).
type lowerMapValues struct{}

func (lowerMapValues) Visit(node *ast.Node) {
	call, isBuiltin := (*node).(*ast.BuiltinNode)
	if !isBuiltin || call.Name != mapValuesName {
		return
	}
	at := func(made ast.Node) ast.Node {
		made.SetLocation(call.Location())
		return made
	}
	key, value := "key at "+strconv.Itoa(call.Location().From), "value at "+strconv.Itoa(call.Location().From)
	let := func(name string, index int, in ast.Node) ast.Node {
		element := &ast.MemberNode{Node: &ast.PointerNode{}, Property: &ast.IntegerNode{Value: index}}
		return &ast.VariableDeclaratorNode{Name: name, Value: element, Expr: in}
	}
	body := call.Arguments[1].(*ast.PredicateNode).Node
	ast.Walk(&body, pointerNamer{key: key, value: value, nested: nestedPointers(body)})
	pair := at(&ast.ArrayNode{Nodes: []ast.Node{&ast.IdentifierNode{Value: key}, body}})
	pairs := at(&ast.CallNode{Callee: at(&ast.IdentifierNode{Value: mapValuesName}), Arguments: call.Arguments[:1]})
	mapped := at(&ast.BuiltinNode{Name: "map", Arguments: []ast.Node{pairs, &ast.PredicateNode{Node: let(key, 0, let(value, 1, pair))}}})
	*node = at(&ast.BuiltinNode{Name: "fromPairs", Arguments: []ast.Node{mapped}})
}

// nestedPointers finds each # that belongs to a predicate inside body.
func nestedPointers(body ast.Node) map[ast.Node]bool {
	nested := map[ast.Node]bool{}
	ast.Walk(&body, visit(func(node ast.Node) {
		if predicate, is := node.(*ast.PredicateNode); is {
			ast.Walk(&predicate.Node, visit(func(inner ast.Node) { nested[inner] = true }))
		}
	}))
	return nested
}

// A pointerNamer puts the names of variables in place of # and #key.
type pointerNamer struct {
	key, value string
	nested     map[ast.Node]bool
}

func (p pointerNamer) Visit(node *ast.Node) {
	switch pointer, is := (*node).(*ast.PointerNode); {
	case is && pointer.Name == "key":
		ast.Patch(node, &ast.IdentifierNode{Value: p.key})
	case is && pointer.Name == "" && !p.nested[pointer]:
		ast.Patch(node, &ast.IdentifierNode{Value: p.value})
	}
}
