// Package change is the arithmetic of edits: the difference between two
// objects field by field, and its inverse. It is pure, and works on objects as
// JSON decodes them. A null is the same as an absent field.
package change

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A Segment is one step into an object: a map's key, or a list entry's identity.
type Segment struct {
	Name  string
	Entry bool
}

// A Path leads to a field. Its text is `spec.taints[infra:NoSchedule]` or
// `metadata.labels["example.com/role"]`.
type Path []Segment

// Keys returns the path through the given map keys.
func Keys(keys ...string) Path {
	path := make(Path, len(keys))
	for i, key := range keys {
		path[i].Name = key
	}
	return path
}

var (
	plainKey      = regexp.MustCompile(`^[A-Za-z0-9_-]+`)
	entryEscape   = strings.NewReplacer("%", "%25", "]", "%5D", `"`, "%22", "'", "%27")
	entryUnescape = strings.NewReplacer("%25", "%", "%5D", "]", "%22", `"`, "%27", "'")
)

func (p Path) String() string {
	var b strings.Builder
	for i, segment := range p {
		switch {
		case segment.Entry:
			b.WriteString("[" + entryEscape.Replace(segment.Name) + "]")
		case !isPlain(segment.Name):
			b.WriteString("[" + strconv.Quote(segment.Name) + "]")
		case i > 0:
			b.WriteString("." + segment.Name)
		default:
			b.WriteString(segment.Name)
		}
	}
	return b.String()
}

func isPlain(key string) bool {
	return key != "" && !strings.ContainsFunc(key, func(r rune) bool {
		return r != '_' && r != '-' && (r < '0' || r > '9') && (r < 'A' || r > 'Z') && (r < 'a' || r > 'z')
	})
}

// ParsePath reads a path's text. A leading dot is allowed, as in kubectl.
func ParsePath(text string) (Path, error) {
	var path Path
	rest := text
	if plainKey.FindString(text) != "" {
		rest = "." + text
	}
	for rest != "" || path == nil {
		segment, length := nextSegment(rest)
		if length == 0 {
			return nil, fmt.Errorf(`%q is not a field path; write it like spec.template or metadata.labels["example.com/role"]`, text)
		}
		path, rest = append(path, segment), rest[length:]
	}
	return path, nil
}

// nextSegment returns the segment that text starts with and its length, or 0.
func nextSegment(text string) (Segment, int) {
	switch {
	case strings.HasPrefix(text, `["`):
		quoted, err := strconv.QuotedPrefix(text[1:])
		if err != nil || !strings.HasPrefix(text[1+len(quoted):], "]") {
			return Segment{}, 0
		}
		key, _ := strconv.Unquote(quoted)
		return Segment{Name: key}, len(quoted) + 2
	case strings.HasPrefix(text, "['"):
		if key, _, closed := strings.Cut(text[2:], "']"); closed {
			return Segment{Name: key}, len(key) + 4
		}
	case strings.HasPrefix(text, "["):
		if identity, _, closed := strings.Cut(text[1:], "]"); closed {
			return Segment{Name: entryUnescape.Replace(identity), Entry: true}, len(identity) + 2
		}
	case strings.HasPrefix(text, "."):
		if key := plainKey.FindString(text[1:]); key != "" {
			return Segment{Name: key}, len(key) + 1
		}
	}
	return Segment{}, 0
}

// MarshalText implements encoding.TextMarshaler.
func (p Path) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Path) UnmarshalText(text []byte) (err error) {
	*p, err = ParsePath(string(text))
	return err
}

// Under reports whether p is prefix or lies inside it.
func (p Path) Under(prefix Path) bool {
	return len(p) >= len(prefix) && slices.Equal(p[:len(prefix)], prefix)
}

// EndsWith reports whether suffix is p's tail.
func (p Path) EndsWith(suffix Path) bool {
	return len(p) >= len(suffix) && slices.Equal(p[len(p)-len(suffix):], suffix)
}

// InList reports whether p leads through a list entry.
func (p Path) InList() bool {
	return slices.ContainsFunc(p, func(s Segment) bool { return s.Entry })
}

// Names returns each segment's name.
func (p Path) Names() []string {
	names := make([]string, len(p))
	for i, segment := range p {
		names[i] = segment.Name
	}
	return names
}

// Get returns the value at p, or nil.
func (p Path) Get(object map[string]any) any {
	var value any = object
	parent := ""
	for _, segment := range p {
		if segment.Entry {
			list, _ := value.([]any)
			i := slices.Index(identities(parent, list), segment.Name)
			if i < 0 {
				return nil
			}
			value = list[i]
		} else {
			fields, _ := value.(map[string]any)
			value = fields[segment.Name]
		}
		parent = segment.Name
	}
	return value
}

// Set stores value at p, creating the maps and the list that lead there; nil
// removes the field. It reports false, and changes nothing, if the way is
// barred by a value of another shape or by a list entry that is missing.
func (p Path) Set(object map[string]any, value any) bool {
	_, ok := put(object, "", p, value, -1)
	return ok
}

// put returns container with value at path. A new list entry goes to index, or
// to the end.
func put(container any, name string, path Path, value any, index int) (any, bool) {
	if len(path) == 0 {
		return value, true
	}
	if container == nil && value == nil {
		return nil, true
	}
	if path[0].Entry {
		return putEntry(container, name, path, value, index)
	}
	fields, isMap := container.(map[string]any)
	if !isMap && container != nil {
		return nil, false
	}
	key := path[0].Name
	child, ok := put(fields[key], key, path[1:], value, index)
	switch {
	case !ok:
		return nil, false
	case child == nil:
		delete(fields, key)
	case fields == nil:
		fields = map[string]any{key: child}
	default:
		fields[key] = child
	}
	return fields, true
}

func putEntry(container any, name string, path Path, value any, index int) (any, bool) {
	list, isList := container.([]any)
	if !isList && container != nil {
		return nil, false
	}
	i := slices.Index(identities(name, list), path[0].Name)
	if i < 0 {
		if value == nil || len(path) > 1 {
			return list, value == nil
		}
		if index < 0 || index > len(list) {
			index = len(list)
		}
		return slices.Insert(list, index, value), true
	}
	child, ok := put(list[i], path[0].Name, path[1:], value, index)
	switch {
	case !ok:
		return nil, false
	case child == nil:
		return slices.Delete(list, i, i+1), true
	}
	list[i] = child
	return list, true
}
