package spec

import (
	"go/token"
	"reflect"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/runbook/runbook/engine/internal/eval"
	"github.com/runbook/runbook/engine/internal/text"
)

// reserved are the names that the format itself gives to expressions.
var reserved = []string{"params", "vars", "steps", "run", "object", "objects", "workload"}

// literal decodes a part of the file in which there are no templates.
func (d decoder) literal(node *yaml.Node, dst any, what string) outcome {
	d.data = true
	return d.decode(node, dst, what)
}

func (d decoder) decode(node *yaml.Node, dst any, what string) outcome {
	return d.into(node, reflect.ValueOf(dst).Elem(), what)
}

// pairs returns the keys and values of a map whose keys expressions will use.
func (d decoder) pairs(node *yaml.Node, what string) [][]*yaml.Node {
	if node == nil || node.Tag == faultyTag {
		return nil
	}
	if node.Kind != yaml.MappingNode {
		d.failf(node, "%s must be a map of names, not %s", what, describe(node))
		return nil
	}
	return slices.Collect(slices.Chunk(node.Content, 2))
}

// declarations is pairs, for the names that a file declares.
func (d decoder) declarations(node *yaml.Node, what string) [][]*yaml.Node {
	pairs := d.pairs(node, what)
	if len(pairs) > MaxNames {
		d.failf(pairs[MaxNames][0], "there are more %s than the limit of %d; gather them in maps", what, MaxNames)
		return pairs[:MaxNames]
	}
	return pairs
}

func (d decoder) identifier(node *yaml.Node, what string) {
	if !token.IsIdentifier(node.Value) && !token.IsKeyword(node.Value) {
		d.failf(node, "%s %q cannot be written in an expression; use letters, digits and _, as in camelCase", what, node.Value)
	}
}

func (in *loading) runbook(doc *document) *Runbook {
	d := decoder{document: doc, faults: &in.faults, code: newCode()}
	if _, kind := lookup(doc.root, "kind"); kind != nil && text.Nearest(kind.Value, []string{"Runbook"}) == "" && kind.Value != "" {
		d.failf(kind, "this file holds a %s, not a Runbook; `runbook show NAME -o yaml` prints a runbook to start from", kind.Value)
		return nil
	}
	var file fileLayout
	d.literal(doc.root, &file, "a runbook")
	r := &Runbook{Name: file.Metadata.Name, Description: strings.TrimSpace(file.Metadata.Description), vars: file.Vars, outputs: file.Outputs}

	for _, pair := range d.declarations(file.Params, "params") {
		p := &Param{}
		d.identifier(pair[0], "the parameter name")
		switch d.literal(pair[1], p, "parameter "+pair[0].Value) {
		case absent:
			d.failf(pair[0], "parameter %s needs a type, as in {type: string}", pair[0].Value)
		case unknown:
			p = &Param{} // of any type, so that its uses are not faulted too
		}
		d.finish(p, pair[0].Value)
		r.Params = append(r.Params, p)
	}
	word := eval.Type{Kind: eval.String}
	d.names = eval.Names{
		"params": r.shape().evalType(), "vars": eval.Record(nil), "steps": eval.Record(nil),
		"run": eval.Record(eval.Names{"id": word, "startedAt": word}),
	}
	d.names = d.declareVars(file.Vars)
	r.Guards = in.guards(d, file.Guards, r)
	if file.Steps != nil {
		r.Steps, d.names = in.steps(d, "steps", file.Steps, r)
	}
	r.outputTypes = eval.Names{}
	for _, pair := range d.declarations(file.Outputs, "outputs") {
		d.dynamic(pair[1], asTyped)
		r.Outputs, r.outputTypes[pair[0].Value] = append(r.Outputs, pair[0].Value), d.typeOf(pair[1])
	}
	r.source = d
	if r.size > MaxSteps {
		d.failf(doc.root, "the runbook comes to more than the limit of %d steps with those that it uses; use forEach, or split it", MaxSteps)
		return nil
	}
	return r
}
