package spec

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"github.com/runbook/runbook/engine/internal/eval"
)

// code holds what was compiled at load, by the node that it came from.
type code struct {
	templates map[*yaml.Node]*eval.Template
	exprs     map[*yaml.Node]*eval.Expr
	// reads collects what they read, for whoever wants to know.
	reads []eval.Read
}

func (d decoder) isTemplate(node *yaml.Node) bool {
	return !d.data && node.Kind == yaml.ScalarNode && eval.IsTemplate(node.Value)
}

// evaluate returns a template's value; at load it compiles it instead, and
// checks that it can be of one of the kinds.
func (d decoder) evaluate(node *yaml.Node, what string, kinds ...eval.Kind) (any, outcome) {
	if d.scope != nil {
		return d.result(node)(d.code.templates[node].Eval(*d.scope))
	}
	template, err := eval.CompileTemplate(node.Value, d.names)
	if err != nil {
		return nil, d.failIn(node, err)
	}
	d.code.templates[node] = template
	for _, e := range template.Exprs {
		d.code.reads = append(d.code.reads, e.Reads...)
	}
	if kind := template.Type().Kind; kind != eval.Any && len(kinds) > 0 && !slices.Contains(kinds, kind) {
		d.failf(node, "%s must be %s, but this is %s", what, kinds[0], kind)
	}
	return nil, unknown
}

// result turns an evaluation at node into an outcome.
func (d decoder) result(node *yaml.Node) func(any, error) (any, outcome) {
	return func(value any, err error) (any, outcome) {
		switch {
		case err != nil:
			d.failf(node, "%v", err)
			(*d.faults)[len(*d.faults)-1].cause = err
			return nil, unknown
		case value == nil:
			return nil, absent
		}
		return value, known
	}
}

// bare compiles a bare expression, which may also be written inside `${{ }}`.
func (d decoder) bare(node *yaml.Node, what string, kinds ...eval.Kind) *eval.Expr {
	if d.scope != nil || node.Tag == faultyTag {
		return d.code.exprs[node]
	}
	if node.Kind != yaml.ScalarNode || strings.TrimSpace(node.Value) == "" {
		d.failf(node, "%s must be an expression, not %s; if it starts with [ or {, put it in quotes", what, describe(node))
		return nil
	}
	var e *eval.Expr
	template, err := eval.CompileTemplate(node.Value, d.names)
	if !strings.HasPrefix(node.Value, "${{") {
		e, err = eval.Compile(node.Value, d.names)
	} else if err == nil {
		if e = template.Whole(); e == nil {
			err = errors.New(what + ` is one bare expression; drop the "${{" and "}}"`)
		}
	}
	if err != nil {
		d.failIn(node, err)
		return nil
	}
	if kind := e.Type.Kind; kind != eval.Any && !slices.Contains(kinds, kind) {
		d.failf(node, "%s must be %s, but this is %s%s", what, kinds[0], kind,
			map[eval.Kind]string{eval.Bool: "; compare it with something, as in `x != nil` or `len(x) > 0`"}[kinds[0]])
	}
	d.code.exprs[node], d.code.reads = e, append(d.code.reads, e.Reads...)
	return e
}

// seeing puts in sight what a step gives to one of its fields.
func (d decoder) seeing(f field) decoder {
	for name := range strings.FieldsSeq(f.Tag.Get("sees")) {
		if d.names = d.names.With(name, eval.Type{}); name == "objects" {
			d.names[name] = eval.ListOf(eval.Type{})
		}
	}
	return d
}

func (d decoder) message(node *yaml.Node, dst *Message, what string) outcome {
	if d.scope != nil && d.isTemplate(node) {
		dst.template = d.code.templates[node]
		return known
	}
	return d.decode(node, &dst.literal, what)
}

func (d decoder) condition(node *yaml.Node, dst *Expr, what string) outcome {
	if d.data {
		return d.failf(node, "%s comes from a value here, and a value is never read as an expression; write it in the step itself", what)
	}
	if dst.Expr = d.bare(node, what, eval.Bool); d.scope == nil {
		return unknown
	}
	dst.Scope = *d.scope
	return known
}

// failIn reports a fault inside a scalar at its own line and column.
func (d decoder) failIn(node *yaml.Node, err error) outcome {
	line, column, message := node.Line, node.Column, err.Error()
	if at := (*eval.Error)(nil); errors.As(err, &at) {
		line, column = d.place(node, at.Offset)
	}
	if node.Style == 0 && strings.HasPrefix(d.from(node), node.Value+" #") && !strings.HasPrefix(message, "unknown") {
		message += `; YAML takes " #" as the start of a comment, so put the value in quotes`
	}
	*d.faults = append(*d.faults, d.errorOn(line, column, message))
	return unknown
}

// place finds the byte at offset of a scalar's value in the source. However the
// scalar is folded or quoted, the source has its other characters in order.
func (d *document) place(node *yaml.Node, offset int) (line, column int) {
	wanted := strings.Join(strings.Fields(node.Value[:min(offset, len(node.Value))]), "")
	if rest := strings.TrimSpace(node.Value[min(offset, len(node.Value)):]); rest != "" {
		first, _ := utf8.DecodeRuneInString(rest)
		wanted += string(first)
	}
	line, column = node.Line, node.Column
	if node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
		line, column = line+1, 1
	} else if node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 {
		column++
	}
	for ; line <= len(d.lines); line, column = line+1, 1 {
		for source := []rune(d.line(line)); column <= len(source); column++ {
			if rest, matches := strings.CutPrefix(wanted, string(source[column-1])); matches {
				if wanted = rest; wanted == "" {
					return line, column
				}
			}
		}
	}
	return node.Line, node.Column
}

// textMaps are the keys under which Kubernetes wants every value as a string.
var textMaps = []string{"labels", "annotations", "nodeSelector", "matchLabels", "stringData"}

// dynamic decodes a value of no particular type. With asTyped, a number that
// would not read back as it was typed, such as 010 or 1.10, is text.
func (d decoder) dynamic(node *yaml.Node, asTyped bool) (any, outcome) {
	switch {
	case node.Tag == faultyTag:
		return nil, unknown
	case d.isTemplate(node):
		return d.evaluate(node, "")
	case node.Kind == yaml.MappingNode:
		return d.dynamicMap(node, asTyped)
	case node.Kind != yaml.SequenceNode:
		return scalarOf(node, asTyped), known
	}
	list, result := []any{}, known
	for _, element := range node.Content {
		value, decoded := d.dynamic(element, asTyped)
		if result = max(result, decoded); decoded != absent {
			list = append(list, value)
		}
	}
	return list, result
}

func (d decoder) dynamicMap(node *yaml.Node, asTyped bool) (any, outcome) {
	fields, result := map[string]any{}, known
	for pair := range slices.Chunk(node.Content, 2) {
		key, keyed := d.key(pair[0])
		value, decoded := d.dynamic(pair[1], asTyped)
		if inner, isMap := value.(map[string]any); isMap && slices.Contains(textMaps, key) {
			value = d.asText(inner, pair[1])
		}
		if result = max(result, keyed, decoded); keyed == known && decoded != absent {
			fields[key] = value
		}
	}
	return fields, result
}

// asText gives a map's numbers and bools as they were typed, and no value as
// the empty one. An explicit null stays, since a patch deletes with it.
func (d decoder) asText(fields map[string]any, node *yaml.Node) map[string]any {
	fields = maps.Clone(fields)
	for key, value := range fields {
		_, typed := lookup(node, key)
		literal := typed != nil && !d.isTemplate(typed)
		switch value.(type) {
		case bool, int64, float64:
			if fields[key] = eval.Text(value); literal {
				fields[key] = typed.Value
			}
		case nil:
			if literal && typed.Value == "" && typed.Style != fromValue {
				fields[key] = ""
			}
		}
	}
	return fields
}

func scalarOf(node *yaml.Node, asTyped bool) any {
	var value any
	switch node.ShortTag() {
	case "!!null":
		return nil
	case "!!bool", "!!int", "!!float":
		if node.Decode(&value) == nil {
			value = eval.Plain(value)
			number, isFloat := value.(float64)
			finite := !isFloat || number-number == 0
			if finite && (!asTyped || strings.EqualFold(eval.Text(value), node.Value)) {
				return value
			}
		}
	}
	return node.Value
}

// fromValue is the style of a null that an expression gave, not a person.
const fromValue = yaml.FlowStyle

// nodeOf returns plain data as YAML, all of it at the place of at.
func nodeOf(value any, at *yaml.Node) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: at.Line, Column: at.Column}
	switch value := value.(type) {
	case nil:
		node.Tag, node.Style = "!!null", fromValue
	case string:
		node.Tag, node.Value = "!!str", value
	case bool:
		node.Tag, node.Value = "!!bool", strconv.FormatBool(value)
	case []any:
		node.Kind = yaml.SequenceNode
		for _, entry := range value {
			node.Content = append(node.Content, nodeOf(entry, at))
		}
	case map[string]any:
		node.Kind = yaml.MappingNode
		for _, key := range slices.Sorted(maps.Keys(value)) {
			node.Content = append(node.Content, nodeOf(key, at), nodeOf(value[key], at))
		}
	default:
		node.Value = eval.Text(value)
	}
	return node
}

// typeOf returns what is known at load of a dynamic value.
func (d decoder) typeOf(node *yaml.Node) eval.Type {
	if template := d.code.templates[node]; template != nil {
		return template.Type()
	}
	switch value := scalarOf(node, true); {
	case node.Kind == yaml.SequenceNode:
		return eval.Type{Kind: eval.List}
	case node.Kind == yaml.MappingNode:
		return eval.Type{Kind: eval.Map}
	case value == nil, d.isTemplate(node), node.Tag == faultyTag:
		return eval.Type{}
	case value == true, value == false:
		return eval.Type{Kind: eval.Bool}
	case value == node.Value:
		return eval.Type{Kind: eval.String}
	}
	return eval.Type{Kind: eval.Int}
}
