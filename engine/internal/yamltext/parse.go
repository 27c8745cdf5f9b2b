// Package yamltext parses YAML as people write it, JSON included, and gives the
// place and the cause of a syntax error. What the values mean, and the limits on
// them, are its callers' business.
package yamltext

import (
	"encoding/json"
	"errors"
	"io"
	"strings"

	"gopkg.in/yaml.v3"
)

// A Fault is why a text is not YAML.
type Fault struct {
	// Line and Column count from 1.
	Line, Column int
	// Message gives the cause and the fix.
	Message string
	// TooDeep is set if the parser gave up on the nesting, far past any caller's limit.
	TooDeep bool
	// NoAnchor is set if an alias has no anchor in this text.
	NoAnchor bool
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// UnixLines ends each of the text's lines with a line feed alone.
func UnixLines(text string) string {
	if !strings.Contains(text, "\r") {
		return text
	}
	return lineEnds.Replace(text)
}

// Parse returns the root of each document that is not empty.
func Parse(text string) ([]*yaml.Node, *Fault) {
	text = UnixLines(text)
	if strings.Contains(text, "\t") && json.Valid([]byte(text)) {
		text = strings.ReplaceAll(text, "\t", " ")
	}
	masked := maskEscapes(text)
	roots, read, err := parse(masked)
	if err == nil && masked != text {
		masked = respellEscapes(text, roots)
		roots, read, err = parse(masked)
	}
	if err != nil {
		return nil, diagnose(masked[:read], err)
	}
	return roots, nil
}

// parse also returns how many bytes the parser had read when it stopped.
func parse(text string) (roots []*yaml.Node, read int, err error) {
	lines := &lineReader{rest: text}
	for decoder := yaml.NewDecoder(lines); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return roots, len(text), nil
		case err != nil:
			return nil, len(text) - len(lines.rest), err
		case len(document.Content) > 0 && !IsNull(document.Content[0]):
			roots = append(roots, document.Content[0])
		}
	}
}

// IsNull reports whether a node is empty, "~" or "null".
func IsNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

// A lineReader gives no more than a line at a time, so that the parser cannot
// read far past a fault.
type lineReader struct{ rest string }

func (r *lineReader) Read(p []byte) (int, error) {
	if r.rest == "" {
		return 0, io.EOF
	}
	next := r.rest[:min(len(p), len(r.rest))]
	if end := strings.IndexByte(next, '\n'); end >= 0 {
		next = next[:end+1]
	}
	r.rest = r.rest[len(next):]
	return copy(p, next), nil
}
