package yamltext

import (
	"encoding/json"
	"regexp"
	"strings"

	"gopkg.in/yaml.v3"
)

// JSON has two escapes that the YAML parser lacks: \/ and a surrogate pair. They
// are escapes only in double quotes, and only the parser knows where those are.
// So a text is parsed with them masked, and then with those in quotes respelled.

var (
	escape = regexp.MustCompile(`\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}|\\.`)
	quoted = regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"`)
)

func replaceEscapes(text string, with func(string) string) string {
	if !strings.Contains(text, `\/`) && !strings.Contains(text, `\ud`) && !strings.Contains(text, `\uD`) {
		return text
	}
	return escape.ReplaceAllStringFunc(text, func(found string) string {
		if found == `\/` || len(found) > len(`\uXXXX`) {
			return with(found)
		}
		return found
	})
}

// maskEscapes leaves everything else in its place.
func maskEscapes(text string) string {
	return replaceEscapes(text, func(found string) string { return strings.Repeat("_", len(found)) })
}

// respellEscapes takes the roots of the masked text.
func respellEscapes(text string, roots []*yaml.Node) string {
	starts := map[[2]int]bool{}
	var visit func([]*yaml.Node)
	visit = func(nodes []*yaml.Node) {
		for _, node := range nodes {
			visit(node.Content)
			if node.Style&yaml.DoubleQuotedStyle != 0 {
				starts[[2]int{node.Line, node.Column}] = true
			}
		}
	}
	visit(roots)

	var out strings.Builder
	done, line, column := 0, 1, 1
	for i, r := range text {
		if i >= done && starts[[2]int{line, column}] {
			// A node starts at its anchor or tag, if it has one.
			if span := quoted.FindStringIndex(text[i:]); span != nil {
				out.WriteString(text[done : i+span[0]])
				out.WriteString(replaceEscapes(text[i+span[0]:i+span[1]], unescape))
				done = i + span[1]
			}
		}
		column++
		if strings.ContainsRune("\n\u0085\u2028\u2029", r) {
			line, column = line+1, 1
		}
	}
	return out.String() + text[done:]
}

func unescape(found string) string {
	_ = json.Unmarshal([]byte(`"`+found+`"`), &found) // both escapes are JSON's
	return found
}
