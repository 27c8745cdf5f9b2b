package report

import (
	"io"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// A Style says what the terminal can do, and how much its reader wants to see.
type Style struct {
	// Color allows the terminal's own sixteen colours, which suit any background.
	Color bool
	// Width is where prose is wrapped. Zero leaves lines whole, as a pipe wants them.
	Width int
	// Verbose asks for each step and each round, and for lists in full.
	Verbose bool
}

// A piece is a stretch of a line in one tone.
type piece struct {
	tone tone
	text string
}

// A screen collects lines for a terminal. All text passes through render, which
// is what keeps it inert.
type screen struct {
	Style
	strings.Builder
	// leftOut is set once a list has been folded.
	leftOut bool
}

func (t tone) sgr() string {
	switch t {
	case strong:
		return "1"
	case faint:
		return "2"
	case good:
		return "32"
	case caution:
		return "33"
	case bad:
		return "31"
	case active:
		return "36"
	}
	return ""
}

// render joins the pieces that are not empty, with a space between them.
func (s Style) render(indent int, pieces ...piece) string {
	var words []string
	for _, p := range pieces {
		switch text := oneLine(p.text); {
		case text == "":
		case s.Color && p.tone != plain:
			words = append(words, "\x1b["+p.tone.sgr()+"m"+text+ansi.ResetStyle)
		default:
			words = append(words, text)
		}
	}
	return strings.TrimRight(strings.Repeat(" ", indent)+strings.Join(words, " "), " ")
}

func (s *screen) line(indent int, pieces ...piece) { s.WriteString(s.render(indent, pieces...) + "\n") }

// gap leaves one empty line, unless nothing has been written.
func (s *screen) gap() {
	if s.Len() > 0 && !strings.HasSuffix(s.String(), "\n\n") {
		s.WriteByte('\n')
	}
}

func (s *screen) heading(title, remark string) {
	s.gap()
	s.line(0, piece{strong, title}, piece{faint, remark})
}

// prose writes lines after a label, wrapped so that they stay to its right.
func (s *screen) prose(indent int, label piece, t tone, lines ...string) {
	hanging := indent
	if label.text != "" {
		hanging += width(label.text) + 1
	}
	for _, line := range lines {
		for _, part := range wrap(oneLine(line), s.Width-hanging) {
			s.line(indent, label, piece{t, part})
			indent, label = hanging, piece{}
		}
	}
}

// remedy is never wrapped, since it may be a command to copy.
func (s *screen) remedy(indent int, lines ...string) {
	arrow := "→"
	for _, line := range lines {
		s.line(indent, piece{active, arrow}, piece{plain, line})
		arrow = " "
	}
}

func (s *screen) more(indent int, more string) {
	if more != "" {
		s.line(indent, piece{faint, more})
		s.leftOut = true
	}
}

// table aligns rows in columns, and drops the columns that are empty.
func (s *screen) table(indent int, rows [][]piece) {
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], width(cell.text))
		}
	}
	for _, row := range rows {
		line := strings.Repeat(" ", indent)
		for i, cell := range row {
			if widths[i] > 0 {
				text := s.render(0, cell)
				line += text + strings.Repeat(" ", max(widths[i]-ansi.StringWidth(text), 0)+2)
			}
		}
		s.WriteString(strings.TrimRight(line, " ") + "\n")
	}
}

func (s *screen) flush(w io.Writer) error {
	defer s.Reset()
	_, err := io.WriteString(w, s.String())
	return err
}

func width(text string) int { return ansi.StringWidth(oneLine(text)) }

func padded(text string, to int) string { return text + strings.Repeat(" ", max(to-width(text), 0)) }

// wrap breaks a line at spaces only, so that names stay whole and can be copied.
func wrap(line string, limit int) []string {
	const narrowest = 20
	if limit < narrowest || ansi.StringWidth(line) <= limit {
		return []string{line}
	}
	var lines []string
	start, end, used := 0, 0, 0
	for word := range strings.SplitAfterSeq(line, " ") {
		size := ansi.StringWidth(word)
		if used > 0 && used+ansi.StringWidth(strings.TrimRight(word, " ")) > limit {
			lines = append(lines, strings.TrimRight(line[start:end], " "))
			start, used = end, 0
		}
		end, used = end+len(word), used+size
	}
	return append(lines, line[start:])
}
