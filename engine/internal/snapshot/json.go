package snapshot

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
)

// A key is the name of an object's member, and its offset in the piece.
type key struct {
	name   []byte
	offset int
}

// compact returns a piece's JSON, which must be valid, without white space. In
// the same pass it refuses deep nesting and repeated keys, which encoding/json takes.
func compact(p piece) ([]byte, error) {
	lineOf := func(offset int) int { return 1 + bytes.Count(p.text[:offset], newline) }
	var (
		out  = make([]byte, 0, len(p.text))
		keys = make([]key, 0, 64) // of the objects that are open
		open = make([]int, 0, 16) // where in keys each open map or list starts
		last key                  // the latest string
	)
	for i := 0; i < len(p.text); i++ {
		switch p.text[i] {
		case ' ', '\t', '\r', '\n':
			continue
		case '"':
			start := i
			for i++; p.text[i] != '"'; i++ {
				if p.text[i] == '\\' {
					i++
				}
			}
			out, last = append(out, p.text[start:i]...), key{p.text[start : i+1], start}
		case ':':
			keys = append(keys, key{unquote(last.name), last.offset})
		case '{', '[':
			open = append(open, len(keys))
			if len(open) > MaxNesting {
				return nil, p.errorOn(lineOf(i), errNesting)
			}
		case '}', ']':
			start := open[len(open)-1]
			if first, second, found := repeated(keys[start:]); found {
				return nil, p.errorOn(lineOf(second.offset), repeatedKey(string(first.name), p.inFile(lineOf(first.offset))))
			}
			keys, open = keys[:start], open[:len(open)-1]
		}
		out = append(out, p.text[i])
	}
	return out, nil
}

func unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	var name string
	_ = json.Unmarshal(quoted, &name) // part of valid JSON
	return []byte(name)
}

// repeated sorts the keys, and returns two that have one name.
func repeated(keys []key) (first, second key, found bool) {
	slices.SortFunc(keys, func(a, b key) int { return cmp.Or(bytes.Compare(a.name, b.name), a.offset-b.offset) })
	for i := 1; i < len(keys); i++ {
		if bytes.Equal(keys[i-1].name, keys[i].name) {
			return keys[i-1], keys[i], true
		}
	}
	return key{}, key{}, false
}
