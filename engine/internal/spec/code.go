package spec

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"github.com/runbook/runbook/engine/internal/eval"
)

// code holds what was compiled at load, by the node that it came from.
type code struct {
	templates map[*yaml.Node]*eval.Template
	exprs     map[*yaml.Node]*eval.Expr
	// compiled collects the expressions, for whoever wants to know what they read.
	compiled []*eval.Expr
	// credentials are the values of the fields that are always secret.
	credentials []*yaml.Node
}

func newCode() *code {
	return &code{templates: map[*yaml.Node]*eval.Template{}, exprs: map[*yaml.Node]*eval.Expr{}}
}

func (d decoder) isTemplate(node *yaml.Node) bool {
	return !d.data && node.Kind == yaml.ScalarNode && eval.IsTemplate(node.Value)
}

// evaluate returns a template's value; at load it compiles it instead, and
// checks that it can be of one of the kinds.
func (d decoder) evaluate(node *yaml.Node, what string, kinds ...eval.Kind) (any, outcome) {
	if d.scope != nil {
		return d.fillIn(node)
	}
	if d.faults.isFull() {
		return nil, unknown
	}
	template, err := eval.CompileTemplate(node.Value, d.names)
	if err != nil {
		return nil, d.failIn(node, err)
	}
	d.code.templates[node] = template
	d.code.compiled = append(d.code.compiled, template.Exprs...)
	if kind := template.Type().Kind; kind != eval.Any && len(kinds) > 0 && !slices.Contains(kinds, kind) {
		d.failf(node, "%s must be %s, but this is %s", what, kinds[0], kind)
	}
	return nil, unknown
}

// isFull reports whether no further fault would be shown.
func (e Errors) isFull() bool { return len(e) > MaxFaults }

// fillIn evaluates a template, unless an earlier one has run into a limit.
func (d decoder) fillIn(node *yaml.Node) (any, outcome) {
	if *d.room < 0 || len(*d.faults) > 0 && d.scope.Budget.IsSpent() {
		return nil, unknown
	}
	value, result := d.result(node)(d.code.templates[node].Eval(*d.scope))
	*d.room -= eval.Size(value)
	if *d.room < 0 {
		return nil, d.failf(node, "the values up to here come to more than the limit of %d MB; keep only the fields that are needed", eval.MaxSize/1_000_000)
	}
	return value, result
}

// nodeFor returns a template's value as YAML, to be read into a typed field.
func (d decoder) nodeFor(value any, at *yaml.Node, what string) *yaml.Node {
	if _, isText := value.(string); !isText && eval.Size(value) > MaxValues*bytesPerValue {
		d.failf(at, "%s comes to more than the limit of %d values; split it", what, MaxValues)
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: faultyTag}
	}
	return nodeOf(value, at)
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
	if d.scope != nil || node.Tag == faultyTag || d.faults.isFull() {
		return d.code.exprs[node]
	}
	if node.Kind != yaml.ScalarNode || strings.TrimSpace(node.Value) == "" {
		d.failf(node, "%s must be an expression, not %s; if it starts with [ or {, put it in quotes", what, describe(node))
		return nil
	}
	e, err := compileBare(node.Value, d.names, what)
	if err != nil {
		d.failIn(node, err)
		return nil
	}
	if kind := e.Type.Kind; kind != eval.Any && !slices.Contains(kinds, kind) {
		d.failf(node, "%s must be %s, but this is %s%s", what, kinds[0], kind,
			map[eval.Kind]string{eval.Bool: "; compare it with something, as in `x != nil` or `len(x) > 0`"}[kinds[0]])
	}
	d.code.exprs[node], d.code.compiled = e, append(d.code.compiled, e)
	return e
}

func compileBare(source string, names eval.Names, what string) (*eval.Expr, error) {
	if !strings.HasPrefix(source, "${{") {
		e, err := eval.Compile(source, names)
		if err == nil || !eval.IsTemplate(source) {
			return e, err
		}
	} else if template, err := eval.CompileTemplate(source, names); err != nil {
		return nil, err
	} else if e := template.Whole(); e != nil {
		return e, nil
	}
	return nil, errors.New(what + ` is one bare expression; drop the "${{" and "}}"`)
}

// seeing puts in sight what a step gives to one of its fields.
func (d decoder) seeing(f field) decoder {
	for name := range strings.FieldsSeq(f.Tag.Get("sees")) {
		d.names = d.names.With(name, eval.Type{})
		if name == "objects" {
			d.names[name] = eval.ListOf(eval.Type{})
		}
	}
	return d
}

// prose decodes text for people, in which a value of any kind may stand.
func (d decoder) prose(node *yaml.Node, dst *string, what string) outcome {
	if !d.isTemplate(node) {
		return d.decode(node, dst, what)
	}
	value, result := d.evaluate(node, what)
	if result == known {
		*dst = eval.Text(value)
	}
	return result
}

func (d decoder) message(node *yaml.Node, dst *Message, what string) outcome {
	if d.scope != nil && d.isTemplate(node) {
		dst.template = d.code.templates[node]
		return known
	}
	return d.prose(node, &dst.literal, what)
}

func (d decoder) condition(node *yaml.Node, dst *Expr, what string) outcome {
	if d.data {
		return d.failf(node, "%s comes from a value here, and a value is never read as an expression; write it in the step itself", what)
	}
	dst.Expr = d.bare(node, what, eval.Bool)
	if dst.Expr == nil {
		return unknown
	}
	if d.scope != nil {
		// A step may poll for as long as it has time, so it is outside the budget.
		dst.Scope, dst.Scope.Budget = *d.scope, nil
	}
	return known
}

// cutShort matches what is said of an expression that lacks its end.
var cutShort = regexp.MustCompile(`ends too early|never closed|not terminated`)

// failIn reports a fault inside a scalar at its own line and column.
func (d decoder) failIn(node *yaml.Node, err error) outcome {
	line, column, message := node.Line, node.Column, err.Error()
	if at, ok := errors.AsType[*eval.Error](err); ok {
		line, column = d.place(node, at.Offset)
	}
	if node.Style == 0 && strings.HasPrefix(d.from(node), node.Value+" #") && cutShort.MatchString(message) {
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
				wanted = rest
				if wanted == "" {
					return line, column
				}
			}
		}
	}
	return node.Line, node.Column
}
