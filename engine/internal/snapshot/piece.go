package snapshot

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"gopkg.in/yaml.v3"

	"github.com/runbook/runbook/engine/internal/yamltext"
)

// A piece is a part of a file that can be decoded alone: an item of a List, or
// a document less its items, which it follows.
type piece struct {
	isItem, isJSON bool
	// One of these two is set. An item in YAML still has its dash.
	text []byte
	node *yaml.Node
	// line is where it starts in the file.
	line int
	// gaps are where a document's items were.
	gaps []gap
	// buffer holds the text, if that is borrowed.
	buffer *bytes.Buffer
}

// buffers spares the collector a copy of the whole file.
var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// jsonItem returns a piece with a copy of the text.
func jsonItem(text []byte, line int) piece {
	buffer := buffers.Get().(*bytes.Buffer)
	buffer.Reset()
	buffer.Write(text)
	return piece{isItem: true, isJSON: true, text: buffer.Bytes(), line: line, buffer: buffer}
}

// release says that nothing holds any of the piece's text now.
func (p piece) release() {
	if p.buffer != nil {
		buffers.Put(p.buffer)
	}
}

// A gap says that a piece's line is the given line of the file.
type gap struct{ line, inFile int }

// A splitter cuts a file into pieces, until emit fails.
type splitter func(text *bufio.Reader, emit func(piece) error) error

// inFile returns the file's number for one of the piece's lines.
func (p piece) inFile(line int) int {
	if p.node != nil {
		return line
	}
	last := gap{1, p.line}
	for _, g := range p.gaps {
		if g.line <= line {
			last = g
		}
	}
	return last.inFile + line - last.line
}

// errorOn places err on one of the piece's lines.
func (p piece) errorOn(line int, err error) error { return &lineError{p.inFile(line), err} }

// toJSON adds what the piece's aliases stand for to expanded.
func (p piece) toJSON(expanded *atomic.Int64) ([]byte, error) {
	if p.isJSON {
		return compact(p)
	}
	node, err := p.parse()
	if node == nil {
		return []byte("null"), err
	}
	return (&converter{piece: p, expanded: expanded}).toJSON(node, nil)
}

// parse returns the piece's value, or nil if it has none.
func (p piece) parse() (*yaml.Node, error) {
	if p.node != nil {
		return p.node, nil
	}
	roots, fault := yamltext.Parse(string(p.text))
	switch {
	case fault != nil && fault.NoAnchor:
		fault.Message += fmt.Sprintf("; in a pipe, or a file of over %d MiB, the anchor must be in the same item", MaxUnsplit>>20)
		fallthrough
	case fault != nil:
		return nil, p.errorOn(fault.Line, faultError(fault))
	case len(roots) == 0:
		return nil, nil
	case p.isItem && !p.isJSON && roots[0].Kind == yaml.SequenceNode && len(roots[0].Content) == 1:
		return roots[0].Content[0], nil
	}
	return roots[0], nil
}

func faultError(fault *yamltext.Fault) error {
	if fault.TooDeep {
		return errNesting
	}
	return syntaxError(fault.Message)
}

// A syntaxError is text that is not YAML or JSON, at least when read in pieces.
type syntaxError string

func (e syntaxError) Error() string { return string(e) }

// A lineError is a fault on a line of the file. It leaves printing the line to
// placed, so that it can be wrapped first.
type lineError struct {
	line int
	error
}

func (e *lineError) Unwrap() error { return e.error }

// placed starts err with its line, or else the given one, and with the number of
// its item. Zero is neither.
func placed(err error, line, item int) error {
	if exact, ok := errors.AsType[*lineError](err); ok {
		line = exact.line
	}
	switch {
	case line == 0:
		return err
	case item == 0:
		return fmt.Errorf("line %d: %w", line, err)
	}
	return fmt.Errorf("line %d, item %d: %w", line, item, err)
}

// repeatedKey says that a map has a key twice.
func repeatedKey(key string, firstLine int) error {
	return fmt.Errorf("%q is given twice, first on line %d; keep one", key, firstLine)
}
