package yamltext

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Causes that callers also find in text that parses.
const (
	LeadingBang   = `YAML takes a leading "!" as a tag, not as text; put the value in quotes, or write "not" in an expression`
	NoBreakIndent = "the line is indented with a no-break space, as in text copied from a web page; use plain spaces"
	MergeOfNoMap  = `"<<" merges maps only; give it a map, or a list of maps`
)

const templateInFlow = `"${{" inside { } or [ ] is read as YAML; put the value in quotes: "${{ … }}"`

// CheckCharacters finds what the parser may read as part of a name. It is for
// files that people write: a block of text from a cluster may start with anything.
func CheckCharacters(lines []string) *Fault {
	for n, line := range lines {
		if column, cause := characterFault(line); cause != "" {
			return &Fault{Line: n + 1, Column: column, Message: cause}
		}
	}
	return nil
}

func characterFault(line string) (column int, cause string) {
	switch rest := strings.TrimLeft(line, " -"); {
	case !utf8.ValidString(line) || strings.Contains(line, "\x00"):
		return 1, "the line is not UTF-8 text; save the file as UTF-8"
	case strings.HasPrefix(rest, "\u00a0"):
		return len(line) - len(rest) + 1, NoBreakIndent
	}
	return 0, ""
}

// diagnose names the likely cause of a fault in what the parser has read. The
// parser names none, and its line is often that of the enclosing block.
func diagnose(read string, err error) *Fault {
	message, line := strings.TrimPrefix(err.Error(), "yaml: "), 1
	if rest, located := strings.CutPrefix(message, "line "); located {
		number, problem, _ := strings.Cut(rest, ": ")
		line, _ = strconv.Atoi(number)
		message = problem
	}
	if strings.Contains(message, "exceeded max depth") {
		return &Fault{Line: line, Column: 1, Message: "values nest too deep; flatten them", TooDeep: true}
	}
	lines := strings.Split(strings.TrimSuffix(read, "\n"), "\n")
	line = brokenLine(lines, line, message)
	source := lines[line-1]
	if strings.HasPrefix(message, "unknown anchor") {
		const cause = `YAML takes a leading "*" as an alias, and no anchor above has this name; define it first, or put the value in quotes`
		return &Fault{Line: line, Column: strings.Index(source, "*") + 1, Message: cause, NoAnchor: true}
	}
	// An open quote or bracket is noticed a line or two after its cause.
	for n := line; n > max(line-3, 0); n-- {
		if column, cause := suspect(lines[n-1], message); cause != "" {
			return &Fault{Line: n, Column: column, Message: cause}
		}
	}
	indent := len(source) - len(strings.TrimLeft(source, " "))
	advice := "check the indentation, the quotes and the brackets, here and just above"
	if isInFlow(message) {
		advice = "check the commas and the brackets, here and just above, and put a value that has punctuation in quotes"
	}
	return &Fault{Line: line, Column: indent + 1, Message: "not valid YAML: " + message + "; " + advice}
}

// isInFlow reports whether the parser's message is about the inside of { } or [ ].
func isInFlow(message string) bool { return strings.Contains(message, "expected ','") }

// brokenLine returns the first line, from the parser's on, up to which the text
// has the same fault. In a large text it settles for a later one, to stay quick.
func brokenLine(lines []string, from int, message string) int {
	budget := 16 << 20
	low, high := min(max(from, 1), len(lines)), len(lines)
	for low < high {
		middle := (low + high) / 2
		text := strings.Join(lines[:middle], "\n") + "\n"
		budget -= len(text)
		if budget < 0 {
			break
		}
		if _, _, err := parse(text); err != nil && strings.HasSuffix(err.Error(), message) {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return high
}

var bracketedExpression = regexp.MustCompile(`^(\[.*\]|".*"|'.*') +[^ #]`)

// suspect finds what in a line usually breaks YAML, given the parser's message.
func suspect(line, message string) (column int, cause string) {
	inFlow := isInFlow(message)
	at := func(offset int) int { return utf8.RuneCountInString(line[:offset]) + 1 }
	if column, cause := characterFault(line); cause != "" {
		return column, cause
	}
	indent := line[:len(line)-len(strings.TrimLeft(line, " \t-"))]
	if tab := strings.IndexByte(indent, '\t'); tab >= 0 {
		return tab + 1, "the line is indented with a tab, which YAML forbids; use spaces"
	}
	if strings.HasPrefix(line, "```") {
		return 1, "this line is a Markdown code fence, not YAML; remove it, and the other one"
	}
	if rest := line[len(indent):]; strings.HasPrefix(rest, "//") || strings.HasPrefix(rest, "/*") {
		return len(indent) + 1, `neither JSON nor YAML has such a comment; remove it, or start it with "#"`
	}
	if colon := strings.Index(line, ":\u00a0"); colon >= 0 {
		return at(colon + 1), "the colon is followed by a no-break space, as in text copied from a web page; use a plain space"
	}
	before, _, hasTemplate := strings.Cut(line, "${{")
	if quoted := strings.Count(before, `"`)%2 == 1 || strings.Count(before, "'")%2 == 1; inFlow && hasTemplate && !quoted {
		return at(len(before)), templateInFlow
	}
	if offset := markInFlowValue(line); inFlow && offset >= 0 {
		return at(offset), fmt.Sprintf("inside { } or [ ], YAML ends a value at %q; put the whole value in quotes", line[offset:offset+1])
	}
	key, value, _ := strings.Cut(line, ": ")
	switch start := len(key) + len(": "); {
	case value == "", strings.HasPrefix(strings.TrimSpace(line), "#"):
	case strings.HasPrefix(value, "!"):
		return at(start), LeadingBang
	case !inFlow && bracketedExpression.MatchString(value):
		return at(start), "YAML ends this value at its closing bracket or quote; put the whole value in quotes of the other sort"
	case !inFlow && !strings.ContainsAny(value[:1], `"'{[|>#&`) && strings.Contains(strings.Split(value, " #")[0], ": "):
		return at(start + strings.Index(value, ": ")), `YAML reads ": " inside this value as the start of a map; put the whole value in quotes`
	}
	return 0, ""
}

var (
	flowStart = regexp.MustCompile(`^[ -]*([\w./-]+: +)?[{\[]`)
	// flowPiece is a quoted value, a bare one with its key, or any other character.
	flowPiece = regexp.MustCompile(`"(?:\\.|[^"\\])*"|'[^']*'|(?:[\w./-]+: +)|([^\s,:?{}\[\]](?:[^,:?{}\[\]]|:\S)*)|.`)
)

// markInFlowValue returns the offset of the first character that cuts a bare value short,
// in a line that opens { } or [ ]. It returns -1 if there is none.
func markInFlowValue(line string) int {
	start := len(flowStart.FindString(line))
	if start == 0 {
		return -1
	}
	line, _, _ = strings.Cut(line, " #")
	afterKey := false
	for _, piece := range flowPiece.FindAllStringSubmatchIndex(line[start:], -1) {
		end, isBare := start+piece[1], piece[2] >= 0
		if isBare && end < len(line) && (strings.Contains("?{[", line[end:end+1]) || afterKey && line[end] == ':') {
			return end
		}
		afterKey = strings.HasSuffix(line[:end], ": ")
	}
	return -1
}
