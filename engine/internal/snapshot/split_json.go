package snapshot

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	fastjson "github.com/segmentio/encoding/json"
)

// splitJSON takes objects, Lists and bare arrays, one after the other.
func splitJSON(text *bufio.Reader, emit func(piece) error) error {
	s := &jsonSplitter{from: text, line: 1, emit: emit}
	for {
		next, err := s.peek()
		switch {
		case s.ended && len(s.ahead) == 0:
			return nil
		case err != nil:
		case next == '{':
			err = s.object()
		case next == '[':
			err = s.array()
		default:
			err = s.syntaxError(0, "expected an object")
		}
		if err != nil {
			return err
		}
	}
}

// A jsonSplitter follows the outer levels of a file, and cuts out the values below them.
type jsonSplitter struct {
	from io.Reader
	// ahead is the part of the window that has not been passed, and starts on that line. What
	// has been passed lasts until the next read.
	window, ahead []byte
	line          int
	ended         bool
	// document takes in all that is passed, unless it is nil.
	document *piece
	emit     func(piece) error
}

func (s *jsonSplitter) array() error {
	if err := s.items(); err != nil {
		return err
	}
	return s.emit(piece{isJSON: true, text: []byte(`{"kind":"List"}`), line: s.line})
}

func (s *jsonSplitter) items() error {
	return s.each(']', "after array element", func() error {
		line := s.line
		item, err := s.value()
		if err != nil {
			return err
		}
		return s.emit(jsonItem(item, line))
	})
}

func (s *jsonSplitter) object() error {
	s.document = &piece{isJSON: true, line: s.line}
	defer func() { s.document = nil }()
	isList := false
	err := s.each('}', "after object key:value pair", func() error {
		key, value, err := s.member()
		isList = isList || key == "kind" && string(value) == `"List"`
		switch {
		case err != nil:
		case len(s.document.text) > MaxItemSize:
			err = &lineError{s.document.line, errItemSize}
		case isList && key == "snapshot": // a newer format is refused before its items can be misread
			_, err = parseHeader(value)
		}
		return err
	})
	if err != nil {
		return err
	}
	return s.emit(*s.document)
}

// member passes a key and its value. It emits a list of items, and has no value for that.
func (s *jsonSplitter) member() (key string, value []byte, err error) {
	if err := s.expect('"', "looking for beginning of object key string"); err != nil {
		return "", nil, err
	}
	quoted, err := s.value()
	if err != nil {
		return "", nil, err
	}
	key = string(unquote(quoted))
	if err := s.expect(':', "after object key"); err != nil {
		return "", nil, err
	}
	s.pass(1)
	next, err := s.peek()
	switch {
	case err != nil:
	case key != "items" || next == 'n':
		value, err = s.value()
	case next == '[':
		err = s.itemsOfDocument()
	default:
		err = s.syntaxError(0, "items is not a list")
	}
	return key, value, err
}

// itemsOfDocument leaves a gap in the document where its items were.
func (s *jsonSplitter) itemsOfDocument() error {
	document := s.document
	s.document = nil
	err := s.items()
	document.text = append(document.text, "[\n]"...)
	document.gaps = append(document.gaps, gap{1 + bytes.Count(document.text, newline), s.line})
	s.document = document
	return err
}

// each passes a map or a list from its opening bracket on, and has visit pass each of its elements.
func (s *jsonSplitter) each(closing byte, afterElement string, visit func() error) error {
	s.pass(1)
	next, err := s.peek()
	for more := next != closing; err == nil && more; {
		if err := visit(); err != nil {
			return err
		}
		next, err = s.peek()
		if more = next == ','; more {
			s.pass(1)
			_, err = s.peek()
		}
	}
	if err == nil {
		err = s.expect(closing, afterElement)
	}
	if err == nil {
		s.pass(1)
	}
	return err
}

// expect fails unless that character comes next.
func (s *jsonSplitter) expect(want byte, where string) error {
	next, err := s.peek()
	if err == nil && next != want {
		return s.syntaxError(0, fmt.Sprintf("invalid character %q %s", next, where))
	}
	return err
}

// peek passes white space, and returns the character after it.
func (s *jsonSplitter) peek() (byte, error) {
	for {
		rest := bytes.TrimLeft(s.ahead, " \t\r\n")
		if len(rest) > 0 || s.ended {
			s.pass(len(s.ahead) - len(rest))
		}
		if len(rest) > 0 {
			return rest[0], nil
		}
		if err := s.read(); err != nil {
			return 0, err
		}
	}
}

// value passes the value that starts here, and returns it if it is valid.
func (s *jsonSplitter) value() ([]byte, error) {
	length, whole := valueLength(s.ahead)
	for !whole {
		if err := s.read(); err != nil {
			return nil, s.faultOr(err)
		}
		length, whole = valueLength(s.ahead)
	}
	if !fastjson.Valid(s.ahead[:length]) {
		return nil, s.faultOr(s.syntaxError(0, "expected a value"))
	}
	return s.pass(length), nil
}

// faultOr explains the first fault in the value that starts here, if it has one.
func (s *jsonSplitter) faultOr(otherwise error) error {
	err := json.NewDecoder(bytes.NewReader(s.ahead)).Decode(new(json.RawMessage))
	fault, found := errors.AsType[*json.SyntaxError](err)
	switch {
	case !found:
		return otherwise
	case strings.Contains(fault.Error(), "exceeded max depth"):
		return &lineError{s.line, errNesting}
	}
	return s.syntaxError(int(max(fault.Offset-1, 0)), fault.Error())
}

// read adds to what is ahead, up to the size that an item may have.
func (s *jsonSplitter) read() error {
	const chunk = 256 << 10
	switch {
	case s.ended:
		return s.syntaxError(len(s.ahead), "the JSON is cut short")
	case len(s.ahead) >= MaxItemSize:
		return &lineError{s.line, errItemSize}
	}
	if len(s.ahead) >= len(s.window)/2 {
		s.window = make([]byte, min(2*len(s.window)+chunk, MaxItemSize))
	}
	kept := copy(s.window, s.ahead)
	n, err := io.ReadFull(s.from, s.window[kept:])
	s.ahead, s.ended = s.window[:kept+n], errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	if s.ended {
		return nil
	}
	return err
}

func (s *jsonSplitter) pass(n int) []byte {
	passed := s.ahead[:n:n]
	s.ahead, s.line = s.ahead[n:], s.line+bytes.Count(passed, newline)
	if s.document != nil {
		s.document.text = append(s.document.text, passed...)
	}
	return passed
}

// syntaxError places a problem that far ahead.
func (s *jsonSplitter) syntaxError(offset int, problem string) error {
	line := s.line + bytes.Count(s.ahead[:offset], newline)
	return &lineError{line, syntaxError(problem + "; correct it, or save the output of `kubectl get -o json` again")}
}

var newline = []byte("\n")
