package snapshot

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"
)

// splitJSON takes objects, Lists and bare arrays, one after the other.
func splitJSON(text *bufio.Reader, emit func(piece) error) error {
	at := &cursor{from: text, line: 1}
	s := &jsonSplitter{json.NewDecoder(at), at, emit}
	var err error
	for err == nil {
		var token json.Token
		token, err = s.Token()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case token == json.Delim('{'):
			err = s.object()
		case token == json.Delim('['):
			if err = s.items(); err == nil {
				err = emit(piece{isJSON: true, text: []byte(`{"kind":"List"}`), line: at.line})
			}
		case err == nil:
			err = s.syntaxError(s.InputOffset(), "expected an object")
		}
	}
	return s.explain(err)
}

type jsonSplitter struct {
	*json.Decoder
	at   *cursor
	emit func(piece) error
}

// object reads from after an opening brace.
func (s *jsonSplitter) object() error {
	s.at.moveTo(s.InputOffset() - 1)
	document := piece{isJSON: true, line: s.at.line}
	lines := 1
	keep := func() {
		passed := s.at.moveTo(s.InputOffset())
		document.text, lines = append(document.text, passed...), lines+bytes.Count(passed, newline)
	}
	for isList := false; s.More(); {
		key, err := s.Token()
		if err != nil {
			return err
		}
		var value json.RawMessage
		if key != "items" {
			err = s.Decode(&value)
		} else if token, tokenErr := s.Token(); token == json.Delim('[') {
			keep()
			err = s.items()
			document.text, lines = append(document.text, "\n]"...), lines+1
			document.gaps = append(document.gaps, gap{lines, s.at.line})
		} else if token != nil {
			err = s.syntaxError(s.InputOffset(), "items is not a list")
		} else {
			err = tokenErr
		}
		// A newer format is refused before its items can be misread.
		isList = isList || key == "kind" && string(value) == `"List"`
		if err == nil && isList && key == "snapshot" {
			_, err = parseHeader(value)
		}
		if err != nil {
			return err
		}
		keep()
		if len(document.text) > MaxItemSize {
			return &lineError{document.line, errItemSize}
		}
	}
	if _, err := s.Token(); err != nil {
		return err
	}
	keep()
	return s.emit(document)
}

// items reads from after an opening bracket.
func (s *jsonSplitter) items() error {
	for s.More() {
		var item json.RawMessage
		if err := s.Decode(&item); err != nil {
			return err
		}
		s.at.moveTo(s.InputOffset() - int64(len(item)))
		if err := s.emit(piece{isItem: true, isJSON: true, text: item, line: s.at.line}); err != nil {
			return err
		}
		s.at.moveTo(s.InputOffset())
	}
	_, err := s.Token()
	s.at.moveTo(s.InputOffset())
	return err
}

// explain gives the decoder's errors a line and a fix.
func (s *jsonSplitter) explain(err error) error {
	switch {
	case is[*lineError](err):
	case errors.Is(err, errItemSize):
		s.at.moveTo(s.InputOffset())
		value := bytes.TrimLeft(s.at.ahead, ", \t\r\n")
		return &lineError{s.at.line + bytes.Count(s.at.ahead[:len(s.at.ahead)-len(value)], newline), err}
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return s.syntaxError(s.at.offset+int64(len(s.at.ahead)), "the JSON is cut short")
	case is[*json.SyntaxError](err):
		// The decoder's own offset leaves out the tokens that it has read.
		offset := s.InputOffset()
		s.at.moveTo(offset)
		if strings.Contains(err.Error(), "exceeded max depth") {
			return &lineError{s.at.line, errNesting}
		}
		again := json.Unmarshal(s.at.ahead, new(json.RawMessage))
		if within, ok := errors.AsType[*json.SyntaxError](again); ok && within.Error() == err.Error() {
			offset += max(within.Offset-1, 0)
		}
		return s.syntaxError(offset, err.Error())
	}
	return err
}

func (s *jsonSplitter) syntaxError(offset int64, problem string) error {
	s.at.moveTo(offset)
	return &lineError{s.at.line, syntaxError(problem + "; correct it, or save the output of `kubectl get -o json` again")}
}

var newline = []byte("\n")

// A cursor follows the decoder through a file, to count lines and to stop it
// from reading a larger value than an item may be.
type cursor struct {
	from   io.Reader
	offset int64
	line   int
	// ahead is what has been read past the offset.
	ahead []byte
}

// Read fills p, since the decoder scans white space again after every read.
func (c *cursor) Read(p []byte) (int, error) {
	room := MaxItemSize - len(c.ahead)
	if room <= 0 {
		return 0, errItemSize
	}
	n, err := io.ReadFull(c.from, p[:min(len(p), room)])
	c.ahead = append(c.ahead, p[:n]...)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = nil
	}
	return n, err
}

// moveTo returns the text that it passes.
func (c *cursor) moveTo(offset int64) []byte {
	passed := c.ahead[:offset-c.offset]
	c.ahead, c.offset, c.line = c.ahead[len(passed):], offset, c.line+bytes.Count(passed, newline)
	return passed
}
