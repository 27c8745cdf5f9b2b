package snapshot

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/runbook/runbook/engine/internal/yamltext"
)

// splitYAML goes by the layout alone, so that parsing can be spread over cores.
func splitYAML(text *bufio.Reader, emit func(piece) error) error {
	s := &yamlSplitter{emit: emit}
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, MaxItemSize)
	number := 1
	for ; lines.Scan(); number++ {
		if err := s.take(lines.Bytes(), number); err != nil {
			return err
		}
	}
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return &lineError{number, errItemSize}
	} else if err != nil {
		return err
	}
	return s.endDocument()
}

type yamlSplitter struct {
	emit           func(piece) error
	document, item piece
	// lines is how many the document has, and last the file's number for the latest.
	lines, last int
	// inItems is set below "items:", where each item has its dash at column dash.
	inItems bool
	dash    int
}

func (s *yamlSplitter) take(line []byte, number int) error {
	content := bytes.TrimLeft(line, " ")
	indent := len(line) - len(content)
	// A line indented with a tab stays among the items, so that the rest are still split.
	tabbed := bytes.HasPrefix(content, []byte("\t"))
	var err error
	switch open := s.item.isItem; {
	case startsWithToken(line, "---"), startsWithToken(line, "..."):
		err = s.endDocument()
		if line[0] == '.' {
			line = nil
		}
	case len(bytes.TrimSpace(content)) == 0 || content[0] == '#' || open && (indent > s.dash || tabbed):
	case s.inItems && (tabbed || startsWithToken(content, "-")) && (!open || indent == s.dash):
		err = s.endItem()
		s.item, s.dash = piece{isItem: true, line: number}, indent
	default:
		err = s.endItem()
		rest, found := bytes.CutPrefix(line, []byte("items:"))
		s.inItems = found && (len(bytes.TrimSpace(rest)) == 0 || bytes.HasPrefix(bytes.TrimSpace(rest), []byte("#")))
	}
	if err != nil {
		return err
	}
	return s.keep(line, number)
}

// keep adds a line to the open item, or else to the document.
func (s *yamlSplitter) keep(line []byte, number int) error {
	p := &s.item
	if !p.isItem {
		p = &s.document
		s.lines++
		if s.lines == 1 {
			p.line = number
		} else if number != s.last+1 {
			p.gaps = append(p.gaps, gap{s.lines, number})
		}
		s.last = number
	}
	p.text = append(append(p.text, line...), '\n')
	if len(p.text) <= MaxItemSize {
		return nil
	}
	if len(p.gaps) > 0 {
		return &lineError{p.gaps[len(p.gaps)-1].inFile, errItemSize}
	}
	return &lineError{p.line, errItemSize}
}

func startsWithToken(line []byte, token string) bool {
	rest, found := bytes.CutPrefix(line, []byte(token))
	return found && (len(rest) == 0 || rest[0] == ' ' || rest[0] == '\t')
}

func (s *yamlSplitter) endItem() error {
	item := s.item
	s.item = (piece{})
	if !item.isItem {
		return nil
	}
	return s.emit(item)
}

func (s *yamlSplitter) endDocument() error {
	document := s.document
	s.document, s.lines, s.inItems = piece{}, 0, false
	if err := s.endItem(); err != nil || document.text == nil {
		return err
	}
	return s.emit(document)
}

// parseYAML is the splitter for what the others cannot take apart.
func parseYAML(text *bufio.Reader, emit func(piece) error) error {
	whole, err := io.ReadAll(text)
	if err != nil {
		return err
	}
	roots, fault := yamltext.Parse(string(whole))
	if fault != nil {
		return &lineError{fault.Line, faultError(fault)}
	}
	for _, root := range roots {
		if err := emit(piece{node: root, line: root.Line}); err != nil {
			return err
		}
	}
	return nil
}
