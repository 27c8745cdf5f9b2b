package spec

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"gopkg.in/yaml.v3"
)

// A document is one YAML file with its aliases and merge keys resolved.
type document struct {
	name  string
	text  string
	lines []string
	root  *yaml.Node // nil if the file is empty
	// hidden keeps the source out of messages, as it may hold a secret.
	hidden bool
}

// errorAt returns a fault at a node's place.
func (d *document) errorAt(node *yaml.Node, format string, args ...any) *Error {
	return d.errorOn(node.Line, node.Column, fmt.Sprintf(format, args...))
}

func (d *document) errorOn(line, column int, message string) *Error {
	e := &Error{File: d.name, Line: line, Column: column, Message: message}
	if !d.hidden {
		e.Source = d.line(line)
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

// readDocument parses a file as people save it. With faults, root may be nil.
func readDocument(name string, data []byte, hidden bool) (*document, Errors) {
	d := &document{name: name, hidden: hidden}
	if len(data) > MaxFileSize {
		return d, Errors{{File: name, Message: fmt.Sprintf("the file is larger than the limit of %d MiB; split it", MaxFileSize>>20)}}
	}
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return d, Errors{{File: name, Message: "the file is not text: " + err.Error()}}
	}
	d.text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(decoded))
	d.lines = strings.Split(d.text, "\n")
	if fault := d.characterError(); fault != nil {
		return d, Errors{fault}
	}
	for decoder := yaml.NewDecoder(strings.NewReader(asYAML(d.text))); ; {
		var next yaml.Node
		switch err := decoder.Decode(&next); {
		case errors.Is(err, io.EOF) && d.root == nil:
			return d, nil
		case errors.Is(err, io.EOF):
			x := expander{document: d, left: MaxValues}
			if d.root = x.expand(d.root, 0); x.tooLarge {
				d.root = nil
			}
			return d, x.faults
		case err != nil:
			d.root = nil
			return d, Errors{d.syntaxError(err)}
		case len(next.Content) == 0 || isNull(next.Content[0]):
		case d.root != nil:
			d.root = nil
			return d, Errors{d.errorAt(next.Content[0], "a second YAML document starts here; a file holds one, so move it to a file of its own")}
		default:
			d.root = next.Content[0]
		}
	}
}

var onlyJSON = regexp.MustCompile(`\t|\\u[dD][89abAB]..\\u....|\\.`)

// asYAML respells what JSON has and YAML lacks: tabs between tokens, and two escapes.
func asYAML(text string) string {
	if !json.Valid([]byte(text)) {
		return text
	}
	return onlyJSON.ReplaceAllStringFunc(text, func(found string) string {
		if found == "\t" {
			return " "
		}
		if found == `\/` || len(found) > len(`\uXXXX`) {
			_ = json.Unmarshal([]byte(`"`+found+`"`), &found) // part of valid JSON
		}
		return found
	})
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }
