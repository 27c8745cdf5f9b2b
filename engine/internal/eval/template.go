package eval

import (
	"errors"
	"fmt"
	"strings"
)

const (
	opening = "${{"
	closing = "}}"

	// MaxText is the most bytes that a template may come to.
	MaxText = 4 << 20
)

// A Template is a string with `${{ … }}` in it.
type Template struct {
	// literals has one more element than Exprs: the text around them.
	literals []string
	Exprs    []*Expr
}

// IsTemplate reports whether text needs CompileTemplate.
func IsTemplate(text string) bool { return strings.Contains(text, opening) }

// CompileTemplate compiles each expression in text. It fails with an *Error.
func CompileTemplate(text string, names Names) (*Template, error) {
	t := &Template{literals: []string{""}}
	for rest := text; ; {
		before, after, found := strings.Cut(rest, opening)
		literal := &t.literals[len(t.literals)-1]
		*literal += before
		if !found {
			return t, nil
		}
		if strings.HasSuffix(before, "$") {
			*literal, rest = *literal+opening[1:], after
			continue
		}
		start, end := len(text)-len(after), endOfExpr(after)
		if end < 0 {
			return nil, &Error{Offset: start - len(opening), Message: `"${{" is never closed; end it with "}}", or write "$${{" for the text itself`}
		}
		e, err := Compile(after[:end], names)
		if located, ok := errors.AsType[*Error](err); ok {
			return nil, &Error{Offset: start + located.Offset, Message: located.Message}
		}
		t.Exprs, t.literals, rest = append(t.Exprs, e), append(t.literals, ""), after[end+len(closing):]
	}
}

// endOfExpr finds the closing braces that are outside any string or map.
func endOfExpr(text string) int {
	depth, quote := 0, byte(0)
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quote != 0 && c == '\\' && quote != '`':
			i++
		case c == quote:
			quote = 0
		case quote != 0:
		case c == '"', c == '\'', c == '`':
			quote = c
		case c == '{':
			depth++
		case depth == 0 && strings.HasPrefix(text[i:], closing):
			return i
		case c == '}' && depth > 0:
			depth--
		}
	}
	return -1
}

// Whole returns the expression if the template is nothing else, in which case
// its value keeps its type. A YAML block's last line break does not count.
func (t *Template) Whole() *Expr {
	if len(t.Exprs) == 1 && t.literals[0] == "" && strings.Trim(t.literals[1], "\n") == "" {
		return t.Exprs[0]
	}
	return nil
}

// Literals returns the text before, between and after the expressions.
func (t *Template) Literals() []string { return t.literals }

// Type returns what is known of the template's value.
func (t *Template) Type() Type {
	if e := t.Whole(); e != nil {
		return e.Type
	}
	return Type{Kind: String}
}

// Eval returns the template's value.
func (t *Template) Eval(scope Scope) (any, error) {
	if e := t.Whole(); e != nil {
		return e.Eval(scope)
	}
	var b strings.Builder
	b.WriteString(t.literals[0])
	for i, e := range t.Exprs {
		value, err := e.Eval(scope)
		if err != nil {
			return nil, err
		}
		b.WriteString(Text(value) + t.literals[i+1])
		if b.Len() > MaxText {
			return nil, fmt.Errorf("the text comes to more than the limit of %d bytes", MaxText)
		}
	}
	return b.String(), nil
}
