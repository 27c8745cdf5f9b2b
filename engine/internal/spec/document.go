package spec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"gopkg.in/yaml.v3"
)

// The limits on what is read. Each is far above what people write.
const (
	MaxFileSize = 1 << 20
	MaxNesting  = 100
	// MaxValues is how many values a file may hold once its aliases are expanded.
	MaxValues   = 500_000
	MaxUseDepth = 16
	// MaxSteps is how many steps a runbook may have, counting those that it uses.
	MaxSteps = 10_000
	// MaxRounds is how many elements a forEach may have, and how many steps a run
	// may come to.
	MaxRounds = 100_000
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
	source := []byte(d.text)
	if json.Valid(source) {
		// JSON may have tabs between its tokens, and an escape that YAML lacks.
		source = []byte(strings.NewReplacer("\t", " ", `\\`, `\\`, `\/`, "/").Replace(d.text))
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(source)); ; {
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

// syntaxError names the likely cause, which the YAML parser does not. The line
// that the parser gives is often that of the enclosing block.
func (d *document) syntaxError(err error) *Error {
	message, line := strings.TrimPrefix(err.Error(), "yaml: "), 1
	if rest, located := strings.CutPrefix(message, "line "); located {
		number, problem, _ := strings.Cut(rest, ": ")
		line, _ = strconv.Atoi(number)
		message = problem
	}
	for n := max(line-1, 1); n <= len(d.lines); n++ {
		if column, cause := suspect(d.line(n)); cause != "" && (n <= line+1 || !parses(d.lines[:n]) && parses(d.lines[:n-1])) {
			return d.errorOn(n, column, cause)
		}
	}
	indent := len(d.line(line)) - len(strings.TrimLeft(d.line(line), " "))
	return d.errorOn(line, indent+1, "not valid YAML: "+message+"; check the indentation and the quotes, here and just below")
}

func parses(lines []string) bool {
	return len(lines) > 2000 || yaml.Unmarshal([]byte(strings.Join(lines, "\n")), &yaml.Node{}) == nil
}

// suspect finds what in a line usually breaks YAML.
func suspect(line string) (column int, cause string) {
	indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]
	if tab := strings.IndexByte(indent, '\t'); tab >= 0 {
		return tab + 1, "the line is indented with a tab, which YAML forbids; use spaces"
	}
	before, _, hasTemplate := strings.Cut(line, "${{")
	quoted := strings.Count(before, `"`)%2 == 1 || strings.Count(before, "'")%2 == 1
	if hasTemplate && !quoted && strings.Count(before, "{")+strings.Count(before, "[") > strings.Count(before, "}")+strings.Count(before, "]") {
		return len(before) + 1, `"${{" inside { } or [ ] is read as YAML; put the value in quotes: "${{ … }}"`
	}
	key, value, _ := strings.Cut(line, ": ")
	switch {
	case strings.HasPrefix(value, "!"):
		return len(key) + 3, leadingBang
	case value != "" && !strings.ContainsAny(value[:1], `"'{[|>#`) && strings.Contains(strings.Split(value, " #")[0], ": "):
		return len(key) + 3 + strings.Index(value, ": "), `YAML reads ": " inside this value as the start of a map; put the whole value in quotes`
	}
	return 0, ""
}

const leadingBang = `YAML takes a leading "!" as a tag, not as text; put the value in quotes, or write "not" in an expression`

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

// An expander copies a tree without its aliases and merge keys.
type expander struct {
	*document
	left     int
	tooLarge bool
	faults   Errors
}

func (x *expander) expand(node *yaml.Node, depth int) *yaml.Node {
	if x.left--; !x.tooLarge && (x.left < 0 || depth > MaxNesting) {
		x.tooLarge = true
		x.faults = append(x.faults, x.errorAt(node, "the file passes the limit of %d levels of nesting or %d values, with its aliases expanded; flatten or split it", MaxNesting, MaxValues))
	}
	if x.tooLarge {
		return node
	}
	if node.Kind == yaml.AliasNode {
		return x.expand(node.Alias, depth+1)
	}
	// The parser drops a lone "!" without a trace, so only the source shows it.
	if node.Kind == yaml.ScalarNode && node.Column < 1000 && strings.HasPrefix(x.from(node), "!") && !strings.HasPrefix(x.from(node), "!!") {
		x.faults = append(x.faults, x.errorAt(node, leadingBang))
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: faultyTag, Line: node.Line, Column: node.Column}
	}
	if node.Style == 0 && strings.Contains(node.LineComment, "${{") && strings.HasPrefix(node.LineComment, "#$") {
		x.faults = append(x.faults, x.errorAt(node, `YAML takes " #" as the start of a comment, which cuts this value short; put the value in quotes`))
	}
	clone := *node
	clone.Content = make([]*yaml.Node, len(node.Content))
	for i, child := range node.Content {
		clone.Content[i] = x.expand(child, depth+1)
	}
	if clone.Kind == yaml.MappingNode && !x.tooLarge {
		clone.Content = x.merge(clone.Content)
	}
	return &clone
}

// faultyTag marks a value whose fault is already reported.
const faultyTag = "!faulty"

func (x *expander) merge(pairs []*yaml.Node) []*yaml.Node {
	var own, inherited []*yaml.Node
	seen := map[string]*yaml.Node{}
	for pair := range slices.Chunk(pairs, 2) {
		switch key, value := pair[0], pair[1]; {
		case key.Kind != yaml.ScalarNode:
			x.faults = append(x.faults, x.errorAt(key, `a key must be plain text; if this is meant as an expression, write "${{ … }}" in quotes`))
		case key.ShortTag() == "!!merge":
			inherited = append(inherited, x.mergedPairs(value)...)
		case seen[key.Value] != nil:
			x.faults = append(x.faults, x.errorAt(key, "duplicate key %q, first given on line %d; keep one", key.Value, seen[key.Value].Line))
		default:
			seen[key.Value], own = key, append(own, pair...)
		}
	}
	var merged []*yaml.Node
	for pair := range slices.Chunk(inherited, 2) {
		if seen[pair[0].Value] == nil {
			seen[pair[0].Value], merged = pair[0], append(merged, pair...)
		}
	}
	return append(merged, own...)
}

func (x *expander) mergedPairs(value *yaml.Node) (pairs []*yaml.Node) {
	sources := []*yaml.Node{value}
	if value.Kind == yaml.SequenceNode {
		sources = value.Content
	}
	for _, source := range sources {
		if source.Kind != yaml.MappingNode {
			x.faults = append(x.faults, x.errorAt(source, `"<<" merges maps only; give it a map, or a list of maps`))
			continue
		}
		pairs = append(pairs, source.Content...)
	}
	return pairs
}
