package spec

import (
	"maps"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/runbook/runbook/engine/internal/eval"
)

// declareVars checks a file's or a step's vars, and returns what is then in sight.
func (d decoder) declareVars(node *yaml.Node) eval.Names {
	for _, pair := range d.declarations(node, "vars") {
		d.identifier(pair[0], "the var name")
		d.dynamic(pair[1], asTyped)
		d.names = d.names.With("vars", eval.Record(d.names["vars"].Fields.With(pair[0].Value, d.typeOf(pair[1]))))
	}
	return d.names
}

// readsVarOf reports whether an expression may read one of the vars under node.
func readsVarOf(e *eval.Expr, node *yaml.Node) bool {
	return e != nil && node != nil && slices.ContainsFunc(e.Reads, func(read eval.Read) bool {
		name, _ := lookup(node, memberOf(read))
		return read.Path[0] == "vars" && (name != nil || memberOf(read) == eval.Wildcard)
	})
}

// memberOf returns which of the vars or steps is read, or the wildcard for all.
func memberOf(read eval.Read) string {
	if len(read.Path) < 2 {
		return eval.Wildcard
	}
	return read.Path[1]
}

// enterVars evaluates vars and puts them in sight, where they hide outer ones of
// the same name.
func (f *frame) enterVars(node *yaml.Node) error {
	if node == nil {
		return nil
	}
	vars := maps.Clone(f.scope.Values["vars"].(map[string]any))
	f.scope = f.scope.With("vars", vars)
	return f.named(node, vars)
}

// named evaluates a map's values in order.
func (f *frame) named(node *yaml.Node, into map[string]any) error {
	return f.with(func(d decoder) {
		for _, pair := range d.pairs(node, "") {
			switch value, result := d.dynamic(pair[1], asTyped); {
			case result == unknown:
				return // the rest may depend on it
			case value == nil:
				delete(into, pair[0].Value)
			default:
				into[pair[0].Value] = value
			}
		}
	})
}
