package spec

import (
	"regexp"
	"slices"

	"gopkg.in/yaml.v3"
)

var credentialHeader = regexp.MustCompile(`(?i)(authorization|token|secret|password|cookie|signature|credentials?|\bauth\b|(api|access|app|application|license|private|subscription)[-_]?key)`)

// IsCredential reports whether the value of a header of that name is secret.
func IsCredential(header string) bool { return credentialHeader.MatchString(header) }

// noteCredentials remembers, at load, the values of a field that has the tag `secret`. With
// "headers" these are the entries for which IsCredential holds.
func (d decoder) noteCredentials(node *yaml.Node, f field) {
	tag := f.Tag.Get("secret")
	switch {
	case d.scope != nil, tag == "":
	case tag != "headers":
		d.code.credentials = append(d.code.credentials, node)
	case node.Kind == yaml.MappingNode:
		for pair := range slices.Chunk(node.Content, 2) {
			if IsCredential(pair[0].Value) {
				d.code.credentials = append(d.code.credentials, pair[1])
			}
		}
	}
}

// concealCredentials makes each parameter secret that a credential is made of, since a run
// records its parameters before any step. It reports whether the file itself may hold one.
func (r *Runbook) concealCredentials() (written bool) {
	if r == nil {
		return false
	}
	for _, node := range r.source.code.credentials {
		template := r.source.code.templates[node]
		if template == nil {
			written = written || node.Value != ""
			continue
		}
		for _, e := range template.Exprs {
			written = written || len(e.Reads) == 0
			for _, read := range e.Reads {
				switch read.Path[0] {
				case "params":
					written = concealParam(r.shape().Shape, read.Path[1:]) || written
				case "steps", "run":
				default: // a var, or an element of a loop
					written = true
				}
			}
		}
	}
	return written
}

// concealParam makes the parameter at a path secret, and reports whether it has a default.
func concealParam(within Shape, path []string) (hasDefault bool) {
	if len(path) == 0 || within.Fields[path[0]] == nil {
		return false
	}
	p := within.Fields[path[0]]
	hasDefault = p.Default != nil && p.Default != ""
	if len(path) > 1 && p.Fields[path[1]] != nil {
		return concealParam(p.Shape, path[1:]) || hasDefault
	}
	p.Secret = true
	return hasDefault
}

// hide keeps the file's lines out of its faults: of those so far, and of any to come.
func (d *document) hide(faults Errors) {
	d.hidden = true
	for _, fault := range faults {
		if fault.File == d.name {
			fault.Source = ""
		}
	}
}
