package yamltext

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// A page is a text as lines, each with its own line end.
type page struct {
	lines   []string
	lineEnd string
}

// A splice puts new lines, which have no line ends, in the place of those from one up to another.
type splice struct {
	from, to int
	lines    []string
}

// line goes by all that the parser counts as a line end.
var line = regexp.MustCompile(`[^\r\n\x{85}\x{2028}\x{2029}]*(\r\n|[\r\n\x{85}\x{2028}\x{2029}])|.+`)

func newPage(text string) page {
	p := page{lines: line.FindAllString(text, -1), lineEnd: "\n"}
	for _, end := range []string{"\r", "\r\n"} {
		if len(p.lines) > 0 && strings.HasSuffix(p.lines[0], end) {
			p.lineEnd = end
		}
	}
	return p
}

func (p page) with(s splice) string {
	text := strings.Join(p.lines[:s.from], "")
	if s.from == len(p.lines) && text != "" && !strings.ContainsAny(p.lines[s.from-1], "\r\n") {
		text += p.lineEnd
	}
	for _, added := range s.lines {
		text += added + p.lineEnd
	}
	return text + strings.Join(p.lines[s.to:], "")
}

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }

func isComment(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), "#") }

func isBlank(line string) bool { return strings.TrimSpace(line) == "" }

func isMarker(line string) bool {
	words := strings.Fields(line)
	return len(words) > 0 && strings.HasPrefix(line, words[0]) && (words[0] == "---" || words[0] == "...")
}

// documentEnd returns the first line from that one on which is not of the document.
func (p page) documentEnd(from int) int {
	if i := slices.IndexFunc(p.lines[from:], isMarker); i >= 0 {
		return from + i
	}
	return len(p.lines)
}

// slots returns those of a map or a list that ends before that line, or nil if it is not
// written with an entry to a line.
func (p page) slots(node *yaml.Node, end int) (slots []slot) {
	switch {
	case node.Style&yaml.FlowStyle != 0:
	case node.Kind == yaml.MappingNode:
		for pair := range slices.Chunk(node.Content, 2) {
			slots = append(slots, slot{key: pair[0], value: pair[1], from: pair[0].Line - 1, indent: pair[0].Column - 1})
		}
	case node.Kind == yaml.SequenceNode:
		for _, item := range node.Content {
			from := min(item.Line, len(p.lines)) - 1
			for from > 0 && !strings.HasPrefix(strings.TrimSpace(p.lines[from]), "-") {
				from--
			}
			if strings.HasPrefix(strings.TrimSpace(p.lines[from]), "- -") {
				return nil // two lists share this line
			}
			slots = append(slots, slot{value: item, from: from, indent: indentOf(p.lines[from])})
		}
	}
	for i, s := range slices.Backward(slots) {
		slots[i].to = p.trimmed(s, end)
		end = s.from
	}
	return slots
}

// trimmed returns where a slot ends, given where the next thing begins. A comment that is
// indented further than the slot is inside it, and may be a line of a string.
func (p page) trimmed(s slot, end int) int {
	for end > s.from+1 && (isBlank(p.lines[end-1]) || isComment(p.lines[end-1]) && indentOf(p.lines[end-1]) <= s.indent) {
		end--
	}
	return end
}

// begin writes the first settings of a text that has only comments, markers or a null.
func (p page) begin(wanted map[string]any) splice {
	var lines []string
	for _, kept := range p.lines {
		if isBlank(kept) || isComment(kept) {
			lines = append(lines, strings.TrimRight(kept, "\r\n"))
		} else if _, comment, has := strings.Cut(kept, " #"); has {
			lines = append(lines, "#"+strings.TrimRight(comment, "\r\n"))
		}
	}
	return splice{0, len(p.lines), append(lines, encode(nodeOf(wanted))...)}
}

func (p page) remove(s slot) splice { return p.keepingComments(s, nil) }

func (p page) replace(s slot, wanted any) splice {
	value := updated(s.value, wanted)
	holder := &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{value}}
	if s.key != nil {
		holder = &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{bare(s.key), value}}
	}
	lines := indented(encode(holder), s.indent)
	return p.keepingComments(s, lines)
}

// replaceRoot keeps JSON as JSON, since its reader may know no other YAML.
func (p page) replaceRoot(root *yaml.Node, end int, wanted map[string]any) splice {
	s := slot{value: root, from: root.Line - 1}
	s.to = p.trimmed(s, end)
	node := updated(root, wanted)
	if !json.Valid([]byte(strings.Join(p.lines, ""))) {
		return p.keepingComments(s, encode(node))
	}
	written := asJSON(node)
	var pretty bytes.Buffer
	if s.to > s.from+1 && json.Indent(&pretty, []byte(written), "", "  ") == nil {
		written = pretty.String()
	}
	return splice{s.from, s.to, strings.Split(written, "\n")}
}

// keepingComments puts the lines in a slot's place. The comment at the end of a slot of one line
// stays at the end of the first; other comments in the slot go before them.
func (p page) keepingComments(s slot, lines []string) splice {
	var comments []string
	for _, node := range []*yaml.Node{s.key, s.value} {
		comments = append(comments, commentsIn(node)...)
	}
	var kept []string
	for _, old := range p.lines[s.from:s.to] {
		old = strings.TrimRight(old, "\r\n")
		i := slices.IndexFunc(comments, func(comment string) bool { return strings.HasSuffix(strings.TrimSpace(old), comment) })
		switch {
		case isComment(old) && (i >= 0 || !hasLongString(s.value)):
			kept = append(kept, old)
		case i < 0:
		case s.to == s.from+1 && len(lines) > 0:
			lines[0] += " " + comments[i]
		default:
			kept = append(kept, indented(comments[i:i+1], s.indent)...)
		}
	}
	return splice{s.from, s.to, append(kept, lines...)}
}

// commentsIn returns each line of the comments that the parser gave to a node or to those inside it.
func commentsIn(node *yaml.Node) (comments []string) {
	if node == nil {
		return nil
	}
	for comment := range strings.Lines(node.HeadComment + "\n" + node.LineComment + "\n" + node.FootComment) {
		if !isBlank(comment) {
			comments = append(comments, strings.TrimSpace(comment))
		}
	}
	for _, inner := range node.Content {
		comments = append(comments, commentsIn(inner)...)
	}
	return comments
}

// hasLongString reports whether a line that looks like a comment may be a part of a string.
func hasLongString(node *yaml.Node) bool {
	return node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 || slices.ContainsFunc(node.Content, hasLongString)
}

func indented(lines []string, indent int) []string {
	shifted := slices.Clone(lines)
	for i, line := range lines {
		if line != "" {
			shifted[i] = strings.Repeat(" ", indent) + line
		}
	}
	return shifted
}
