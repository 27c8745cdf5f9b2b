package snapshot

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// A piece is a part of a file that can be decoded alone: an item of a List, or
// a document less its items, which it follows.
type piece struct {
	isItem bool
	// One of these three is set. An item in YAML still has its dash.
	json, yaml []byte
	node       *yaml.Node
	// line is where it starts in the file, if that is known.
	line int
}

// A splitter cuts a file into pieces, until emit fails.
type splitter func(text *bufio.Reader, emit func(piece) error) error

// A syntaxError is text that is not YAML or JSON.
type syntaxError struct {
	line    int
	problem string
}

func (e *syntaxError) Error() string {
	remedy := "correct it, or save the output of `kubectl get -o yaml` again"
	if strings.Contains(e.problem, "unknown anchor") {
		remedy = fmt.Sprintf("define it first, and in the same item if the file is a pipe or over %d MiB", maxUnsplit>>20)
	}
	if e.line == 0 {
		return e.problem + "; " + remedy
	}
	return fmt.Sprintf("line %d: %s; %s", e.line, e.problem, remedy)
}

var yamlProblem = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

// yamlError places the parser's error, for text that starts at the given line.
func yamlError(err error, start int) error {
	match := yamlProblem.FindStringSubmatch(err.Error())
	if match == nil {
		return err
	}
	line, _ := strconv.Atoi(match[1])
	if start > 1 {
		line = start + max(line, 1) - 1
	}
	return &syntaxError{line, strings.TrimPrefix(err.Error(), match[0])}
}

// splitYAML goes by the layout alone, so that parsing can be spread over cores.
func splitYAML(text *bufio.Reader, emit func(piece) error) error {
	s := &yamlSplitter{emit: emit, document: piece{line: 1}}
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, 1<<30)
	for number := 1; lines.Scan(); number++ {
		if err := s.take(lines.Bytes(), number); err != nil {
			return err
		}
	}
	if err := lines.Err(); err != nil {
		return err
	}
	return s.endDocument()
}

type yamlSplitter struct {
	emit           func(piece) error
	document, item piece
	// inItems is set below "items:", where each item has its dash at column dash.
	inItems bool
	dash    int
}

func (s *yamlSplitter) take(line []byte, number int) error {
	content := bytes.TrimLeft(line, " ")
	indent := len(line) - len(content)
	var err error
	switch open := s.item.isItem; {
	case startsWithToken(line, "---"), startsWithToken(line, "..."):
		err = s.endDocument()
		if s.document.line = number; line[0] == '.' {
			line = nil
		}
	case len(bytes.TrimSpace(content)) == 0 || content[0] == '#' || open && indent > s.dash:
	case s.inItems && startsWithToken(content, "-") && (!open || indent == s.dash):
		err = s.endItem()
		s.item, s.dash = piece{isItem: true, line: number}, indent
	default:
		err = s.endItem()
		s.inItems = string(bytes.TrimSpace(content)) == "items:" && indent == 0
	}
	// The document keeps an empty line for each of an item's, so that its own keep their numbers.
	if s.item.isItem {
		s.item.yaml = append(append(s.item.yaml, line...), '\n')
		line = nil
	}
	s.document.yaml = append(append(s.document.yaml, line...), '\n')
	return err
}

func startsWithToken(line []byte, token string) bool {
	rest, found := bytes.CutPrefix(line, []byte(token))
	return found && (len(rest) == 0 || rest[0] == ' ' || rest[0] == '\t')
}

func (s *yamlSplitter) endItem() error {
	item := s.item
	if s.item = (piece{}); !item.isItem {
		return nil
	}
	return s.emit(item)
}

func (s *yamlSplitter) endDocument() error {
	document := s.document
	s.document, s.inItems = piece{}, false
	if err := s.endItem(); err != nil || document.yaml == nil {
		return err
	}
	return s.emit(document)
}

// parseYAML is the splitter for what splitYAML cannot take apart.
func parseYAML(text *bufio.Reader, emit func(piece) error) error {
	for decoder := yaml.NewDecoder(text); ; {
		var node yaml.Node
		if err := decoder.Decode(&node); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return yamlError(err, 1)
		}
		if err := emit(piece{node: &node, line: 1}); err != nil {
			return err
		}
	}
}

// splitJSON takes objects, Lists and bare arrays, one after the other.
func splitJSON(text *bufio.Reader, emit func(piece) error) error {
	counter := &lineCounter{Reader: text}
	s := &jsonSplitter{json.NewDecoder(counter), emit}
	var err error
	for err == nil {
		var token json.Token
		switch token, err = s.Token(); {
		case errors.Is(err, io.EOF):
			return nil
		case token == json.Delim('{'):
			err = s.object()
		case token == json.Delim('['):
			if err = s.items(); err == nil {
				err = emit(piece{json: []byte(`{"kind":"List"}`)})
			}
		case err == nil:
			err = &syntaxError{problem: "expected an object"}
		}
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return &syntaxError{counter.lines + 1, "the JSON is cut short"}
	}
	if errors.As(err, new(*json.SyntaxError)) {
		unread, _ := io.ReadAll(s.Buffered())
		var within *json.SyntaxError
		if errors.As(json.Unmarshal(unread, new(json.RawMessage)), &within) {
			unread = unread[max(within.Offset-1, 0):]
		}
		return &syntaxError{counter.lines - bytes.Count(unread, []byte("\n")) + 1, err.Error()}
	}
	return err
}

type jsonSplitter struct {
	*json.Decoder
	emit func(piece) error
}

// object reads from after an opening brace.
func (s *jsonSplitter) object() error {
	fields := map[string]json.RawMessage{}
	for s.More() {
		token, err := s.Token()
		if err != nil {
			return err
		}
		key, _ := token.(string)
		if key == "items" {
			if token, err = s.Token(); token == json.Delim('[') {
				err = s.items()
			} else if token != nil {
				err = &syntaxError{problem: "items is not a list"}
			}
		} else {
			var value json.RawMessage
			err = s.Decode(&value)
			fields[key] = value
		}
		// A newer format is refused before its items can be misread.
		if err == nil && key == "snapshot" && string(fields["kind"]) == `"List"` {
			_, err = parseHeader(fields[key])
		}
		if err != nil {
			return err
		}
	}
	if _, err := s.Token(); err != nil {
		return err
	}
	text, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	return s.emit(piece{json: text})
}

// items reads from after an opening bracket.
func (s *jsonSplitter) items() error {
	for s.More() {
		var item json.RawMessage
		if err := s.Decode(&item); err != nil {
			return err
		}
		if err := s.emit(piece{isItem: true, json: item}); err != nil {
			return err
		}
	}
	_, err := s.Token()
	return err
}

type lineCounter struct {
	io.Reader
	lines int
}

func (c *lineCounter) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.lines += bytes.Count(p[:n], []byte("\n"))
	return n, err
}
