package spec

import (
	"errors"
	"net/url"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/runbook/runbook/engine/internal/eval"
)

// A URL is an address or a path, in which the value of each template keeps to its place: the
// host, one segment of the path, or one value of the query. Only a template at the very start
// may give more than that.
type URL string

func (d decoder) url(node *yaml.Node, dst *URL, what string) outcome {
	template := d.code.templates[node]
	if d.scope == nil || !d.isTemplate(node) || template.Whole() != nil {
		return d.decode(node, dst, what)
	}
	var built strings.Builder
	text := template.Literals()
	built.WriteString(text[0])
	for i, e := range template.Exprs {
		value, result := d.result(node)(e.Eval(*d.scope))
		if result == unknown {
			return unknown
		}
		piece, err := fit(built.String(), eval.Text(value), text[i+1])
		if err != nil {
			return d.failf(node, "in %s, `%s` %v", what, e, err)
		}
		built.WriteString(piece)
		if built.Len() > eval.MaxText {
			return d.failf(node, "%s comes to more than the limit of %d bytes", what, eval.MaxText)
		}
	}
	*dst = URL(built.String())
	return known
}

// fit returns a value as it may stand after the start of a URL, with the text that follows it.
func fit(start, value, after string) (string, error) {
	_, afterScheme, hasScheme := strings.Cut(start, "://")
	switch {
	case start == "" && strings.HasSuffix(value, "/"):
		return value + strings.TrimPrefix(after, "/"), nil
	case start == "":
		return value + after, nil
	case strings.ContainsAny(start, "?#"):
		return strings.ReplaceAll(url.QueryEscape(value), "+", "%20") + after, nil
	case hasScheme && !strings.Contains(afterScheme, "/"):
		if strings.ContainsAny(value, `/\?#@`) {
			return "", errors.New("stands in the host, but gives more than a host and a port; to give a whole URL, write one template alone")
		}
		return value + after, nil
	case value == "" && strings.HasSuffix(start, "/") && (after == "" || strings.ContainsAny(after[:1], "/?#")):
		return "", errors.New("is empty, which would drop a segment of the path; give it a value")
	}
	return url.PathEscape(value) + after, nil
}
