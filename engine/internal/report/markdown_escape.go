package report

import (
	"strings"
	"unicode"
)

// escape makes lines one piece of literal text, fit for any place but a fence.
func escape(lines ...string) string {
	escaped := make([]string, len(lines))
	for i, line := range lines {
		var b strings.Builder
		line = strings.TrimSpace(oneLine(line))
		for at, r := range line {
			if isMarkup(r, line[:at], line[at:]) {
				b.WriteByte('\\')
			}
			b.WriteRune(r)
		}
		escaped[i] = b.String()
	}
	return strings.Join(escaped, "<br>")
}

// isMarkup reports whether r, which rest starts with, would mean something
// after before. It leaves ordinary punctuation alone, to keep the source readable.
func isMarkup(r rune, before, rest string) bool {
	switch r {
	case '\\', '`', '*', '_', '[', ']', '<', '>', '|', '~', '&', '#', '$', '@', '{', '}':
		return true
	case '-', '+', '=': // a list or a rule
		return before == ""
	case ':': // a bare link, or a definition
		return before == "" || strings.HasPrefix(rest, "://")
	case '.', ')': // a numbered list, or a bare link
		return strings.TrimLeftFunc(before, unicode.IsDigit) == "" || strings.EqualFold(before[max(len(before)-3, 0):], "www")
	}
	return false
}

// code sets text as code, unless it holds what parsers disagree about there.
func code(text string) string {
	line := strings.TrimSpace(oneLine(text))
	if line == "" || strings.ContainsAny(line, "`|") || strings.HasSuffix(line, `\`) {
		return escape(line)
	}
	return "`" + line + "`"
}
