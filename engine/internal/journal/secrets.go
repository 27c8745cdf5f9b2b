package journal

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/yamltext"
)

// Masked stands where a secret was.
const Masked = "(secret)"

// shortSecret is the length below which a secret is masked only where it is a
// whole value: masking "1" inside every message would give it away.
const shortSecret = 5

// shortFragment is the length below which a piece of base64 may turn up by chance.
const shortFragment = 8

// Secrets is the set of values that must appear in no output. It is safe for
// concurrent use; a nil one knows none.
type Secrets struct {
	mu       sync.Mutex
	params   map[string]bool
	known    map[string]bool
	replacer *strings.Replacer
}

// AddParam makes a parameter secret, whatever its type.
func (s *Secrets) AddParam(name string, value any) {
	s.Add(value)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.params == nil {
		s.params = map[string]bool{}
	}
	s.params[name] = true
}

// Add makes each string and number inside value secret, also as base64, as
// JSON or YAML would quote it and as a URL would escape it.
func (s *Secrets) Add(value any) {
	switch value := value.(type) {
	case nil, bool:
	case map[string]any:
		for _, inner := range value {
			s.Add(inner)
		}
	case []any:
		for _, inner := range value {
			s.Add(inner)
		}
	default:
		plain := fmt.Sprint(value)
		quoted := change.Show(plain)
		s.add(plain, strings.TrimSpace(plain), quoted[1:len(quoted)-1], base64.StdEncoding.EncodeToString([]byte(plain)))
		s.add(withinBase64(plain)...)
		s.add(withinURL(plain)...)
		s.add(withinYAML(plain)...)
	}
}

// withinYAML returns how a secret reads between quotes in a document, and in a message that quotes that document.
func withinYAML(plain string) (spellings []string) {
	for _, written := range yamltext.Escaped(plain) {
		shown := change.Show(written)
		spellings = append(spellings, written, shown[1:len(shown)-1])
	}
	return spellings
}

// withinURL returns how a secret reads in a path and in a query.
func withinURL(plain string) []string {
	query := url.QueryEscape(plain)
	return []string{url.PathEscape(plain), query, strings.ReplaceAll(query, "+", "%20")}
}

// withinBase64 returns how a secret reads in the base64 of a longer text, such as
// "user:password", at each of the three offsets that it can have there.
func withinBase64(plain string) (spellings []string) {
	for offset := range 3 {
		encoded := base64.RawStdEncoding.EncodeToString(append(make([]byte, offset), plain...))
		// The characters at either end also depend on the neighbours.
		if from, to := (offset*8+5)/6, (offset+len(plain))*8/6; to-from >= shortFragment {
			spellings = append(spellings, encoded[from:to])
		}
	}
	return spellings
}

// AddData makes the content of a Secret object secret, under a misspelt field too.
func (s *Secrets) AddData(secret map[string]any) {
	for field, value := range secret {
		if !slices.Contains([]string{"apiVersion", "kind", "metadata", "type", "data"}, field) {
			s.Add(value)
		}
	}
	data, _ := secret["data"].(map[string]any)
	for _, value := range data {
		encoded, _ := value.(string)
		if plain, err := base64.StdEncoding.DecodeString(encoded); err == nil {
			s.Add(string(plain))
		}
		s.Add(encoded)
	}
}

func (s *Secrets) add(spellings ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.known == nil {
		s.known = map[string]bool{}
	}
	for _, spelling := range spellings {
		if spelling != "" && !s.known[spelling] {
			s.known[spelling], s.replacer = true, nil
		}
	}
}

// Any reports whether anything is secret.
func (s *Secrets) Any() bool {
	if s == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.known)+len(s.params) > 0
}

// Mask returns text without the secrets in it.
func (s *Secrets) Mask(text string) string {
	if !s.Any() {
		return text
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.known[text] {
		return Masked
	}
	if s.replacer == nil {
		var pairs []string
		longestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) }
		for _, secret := range slices.SortedFunc(maps.Keys(s.known), longestFirst) {
			if len(secret) < shortSecret {
				pairs = append(pairs, `"`+secret+`"`, Masked)
			} else {
				pairs = append(pairs, secret, Masked)
			}
		}
		s.replacer = strings.NewReplacer(pairs...)
	}
	return s.replacer.Replace(text)
}

// Holds reports whether there is a secret anywhere in value.
func (s *Secrets) Holds(value any) bool {
	r := redactor{secrets: s}
	r.value(value)
	return r.redacted
}

// MaskValue returns a copy of value without its secrets.
func (s *Secrets) MaskValue(value any) any { return (&redactor{secrets: s}).value(value) }

func (s *Secrets) isParam(name string) bool {
	if s == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.params[name]
}

// AddFields makes the values of a change to a Secret's data secret.
func (s *Secrets) AddFields(object cluster.Ref, fields []change.Field) {
	for _, f := range fields {
		if object.Resource == cluster.Secrets && isData(f.Path[0].Name) {
			s.AddData(map[string]any{"data": map[string]any{"before": f.Before, "after": f.After}})
		}
	}
}

// addHidden makes secret each text of a change that its public form does not show.
func (s *Secrets) addHidden(whole, shown Change) {
	values := func(c Change) map[string]any {
		all := map[string]any{"name": c.Object.Name, "namespace": c.Object.Namespace}
		for i, f := range c.Fields {
			all[fmt.Sprint("before", i)], all[fmt.Sprint("after", i)] = f.Before, f.After
		}
		return all
	}
	s.addDiffering(values(whole), values(shown))
}

func (s *Secrets) addDiffering(whole, shown any) {
	fields, isMap := whole.(map[string]any)
	shownFields, shownAsMap := shown.(map[string]any)
	items, isList := whole.([]any)
	shownItems, _ := shown.([]any)
	switch {
	case isMap && shownAsMap:
		for key, value := range fields {
			s.addDiffering(value, shownFields[key])
		}
	case isList && len(items) == len(shownItems):
		for i, item := range items {
			s.addDiffering(item, shownItems[i])
		}
	case !change.Equal(whole, shown):
		s.Add(whole)
	}
}
