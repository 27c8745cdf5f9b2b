package spec

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"gopkg.in/yaml.v3"

	"github.com/runbook/runbook/engine/internal/yamltext"
)

// A document is one YAML file with its aliases and merge keys resolved.
type document struct {
	name  string
	text  string
	lines []string
	root  *yaml.Node // nil if the file is empty
	// hidden keeps the source out of messages, as it may hold a secret.
	hidden bool
	// manifests returns the objects in a file that this one names.
	manifests func(ref string) (Files, error)
}

// errorAt returns a fault at a node's place.
func (d *document) errorAt(node *yaml.Node, format string, args ...any) *Error {
	return d.errorOn(node.Line, node.Column, fmt.Sprintf(format, args...))
}

func (d *document) errorOn(line, column int, message string) *Error {
	e := &Error{File: d.name, Line: line, Column: column, Message: message}
	if source := d.line(line); !d.hidden && utf8.ValidString(source) && !strings.Contains(source, "\x00") {
		e.Source = source
	}
	return e
}

func (d *document) line(n int) string {
	if n < 1 || n > len(d.lines) {
		return ""
	}
	return d.lines[n-1]
}

// from returns the source from a node's first character to the end of its line.
func (d *document) from(node *yaml.Node) string {
	line, column := d.line(node.Line), 1
	for i := range line {
		if column == node.Column {
			return line[i:]
		}
		column++
	}
	return ""
}

// read parses a file that holds one document. With faults, root may stay nil.
func (d *document) read(data []byte) Errors {
	roots, faults := d.parse(data)
	if len(roots) > 1 {
		return Errors{d.errorAt(roots[1], "a second YAML document starts here; a file holds one, so move it to a file of its own")}
	}
	if len(roots) == 1 {
		d.root = roots[0]
	}
	return faults
}

// parse reads a file as people save it, and returns the documents that are not empty.
func (d *document) parse(data []byte) ([]*yaml.Node, Errors) {
	if len(data) > MaxFileSize {
		return nil, Errors{{File: d.name, Message: fmt.Sprintf("the file is larger than the limit of %d MiB; split it", MaxFileSize>>20)}}
	}
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, Errors{{File: d.name, Message: "the file is not text: " + err.Error()}}
	}
	d.text = yamltext.UnixLines(string(decoded))
	d.lines = strings.Split(d.text, "\n")
	if fault := yamltext.CheckCharacters(d.lines); fault != nil {
		return nil, Errors{d.errorOn(fault.Line, fault.Column, fault.Message)}
	}
	roots, fault := yamltext.Parse(d.text)
	switch {
	case fault != nil && fault.TooDeep:
		return nil, Errors{d.errorOn(fault.Line, fault.Column, tooLarge)}
	case fault != nil:
		return nil, Errors{d.errorOn(fault.Line, fault.Column, fault.Message)}
	}
	x := expander{document: d, left: MaxValues}
	for i, root := range roots {
		roots[i] = x.expand(root, 0)
	}
	if x.tooLarge {
		return nil, x.faults
	}
	return roots, x.faults
}

func isNull(node *yaml.Node) bool { return yamltext.IsNull(node) }
