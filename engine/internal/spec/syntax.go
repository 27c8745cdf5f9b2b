package spec

import (
	"regexp"
	"sort"
	"strconv"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
)

const (
	leadingBang    = `YAML takes a leading "!" as a tag, not as text; put the value in quotes, or write "not" in an expression`
	templateInFlow = `"${{" inside { } or [ ] is read as YAML; put the value in quotes: "${{ … }}"`
)

// characterError finds what must not be left to the parser, which would give no
// place for it or read it as part of a name.
func (d *document) characterError() *Error {
	for n, line := range d.lines {
		switch rest := strings.TrimLeft(line, " -"); {
		case !utf8.ValidString(line) || strings.Contains(line, "\x00"):
			return &Error{File: d.name, Line: n + 1, Column: 1, Message: "the line is not UTF-8 text; save the file as UTF-8"}
		case strings.HasPrefix(rest, "\u00a0"):
			return d.errorOn(n+1, len(line)-len(rest)+1, "the line is indented with a no-break space, as in text copied from a web page; use plain spaces")
		}
	}
	return nil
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
	if strings.Contains(message, "exceeded max depth") {
		return d.errorOn(line, 1, tooLarge)
	}
	line = d.brokenLine(line, message)
	if strings.HasPrefix(message, "unknown anchor") {
		return d.errorOn(line, strings.Index(d.line(line), "*")+1, `YAML takes a leading "*" as an alias, and no anchor above has this name; define it first, or put the value in quotes`)
	}
	// An open quote or bracket is noticed a line or two after its cause.
	for n := line; n > max(line-3, 0); n-- {
		if column, cause := suspect(d.line(n), strings.Contains(message, "expected ','")); cause != "" {
			return d.errorOn(n, column, cause)
		}
	}
	indent := len(d.line(line)) - len(strings.TrimLeft(d.line(line), " "))
	return d.errorOn(line, indent+1, "not valid YAML: "+message+"; check the indentation, the quotes and the brackets, here and just above")
}

// brokenLine returns the first line, from the parser's on, up to which the text
// has the same fault.
func (d *document) brokenLine(from int, message string) int {
	fails := func(lines int) bool {
		decoder := yaml.NewDecoder(strings.NewReader(strings.Join(d.lines[:lines], "\n") + "\n"))
		var err error
		for err == nil {
			err = decoder.Decode(&yaml.Node{})
		}
		return strings.HasSuffix(err.Error(), message)
	}
	from = min(max(from, 1), len(d.lines))
	return from + sort.Search(len(d.lines)-from, func(i int) bool { return fails(from + i) })
}

var bracketedExpression = regexp.MustCompile(`^(\[.*\]|".*"|'.*') +[^ #]`)

// suspect finds what in a line usually breaks YAML.
func suspect(line string, inFlow bool) (column int, cause string) {
	at := func(offset int) int { return utf8.RuneCountInString(line[:offset]) + 1 }
	indent := line[:len(line)-len(strings.TrimLeft(line, " \t-"))]
	if tab := strings.IndexByte(indent, '\t'); tab >= 0 {
		return tab + 1, "the line is indented with a tab, which YAML forbids; use spaces"
	}
	if strings.HasPrefix(line, "```") {
		return 1, "this line is a Markdown code fence, not YAML; remove it, and the other one"
	}
	if colon := strings.Index(line, ":\u00a0"); colon >= 0 {
		return at(colon + 1), "the colon is followed by a no-break space, as in text copied from a web page; use a plain space"
	}
	before, _, hasTemplate := strings.Cut(line, "${{")
	if quoted := strings.Count(before, `"`)%2 == 1 || strings.Count(before, "'")%2 == 1; inFlow && hasTemplate && !quoted {
		return at(len(before)), templateInFlow
	}
	key, value, _ := strings.Cut(line, ": ")
	switch start := len(key) + len(": "); {
	case value == "", strings.HasPrefix(strings.TrimSpace(line), "#"):
	case strings.HasPrefix(value, "!"):
		return at(start), leadingBang
	case !inFlow && bracketedExpression.MatchString(value):
		return at(start), "YAML ends this value at its closing bracket or quote; put the whole value in quotes of the other sort"
	case !inFlow && !strings.ContainsAny(value[:1], `"'{[|>#&`) && strings.Contains(strings.Split(value, " #")[0], ": "):
		return at(start + strings.Index(value, ": ")), `YAML reads ": " inside this value as the start of a map; put the whole value in quotes`
	}
	return 0, ""
}
