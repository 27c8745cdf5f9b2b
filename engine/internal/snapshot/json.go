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
		out  []byte // what is kept of the text before from
		from int
		keys = make([]key, 0, 64) // of the objects that are open
		open = make([]int, 0, 16) // where in keys each open map or list starts
		last key                  // the latest string
	)
	for i := 0; i < len(p.text); i++ {
		switch p.text[i] {
		case ' ', '\t', '\r', '\n':
			if out == nil {
				out = make([]byte, 0, len(p.text))
			}
			out, from = append(out, p.text[from:i]...), i+1
		case '"':
			start := i
			i = closingQuote(p.text, start)
			last = key{p.text[start : i+1], start}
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
	}
	if out == nil {
		return p.text, nil
	}
	return append(out, p.text[from:]...), nil
}

// closingQuote returns the offset of the end of the string that opens at start, or else the text's length.
func closingQuote(text []byte, start int) int {
	for at := start; ; {
		distance := bytes.IndexByte(text[at+1:], '"')
		if distance < 0 {
			return len(text)
		}
		at += 1 + distance
		backslashes := 0
		for text[at-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return at
		}
	}
}

// valueLength says how long the value is that a text starts with, going by its quotes and brackets
// alone. A value that nests deeper than any decoder goes ends there.
func valueLength(text []byte) (length int, whole bool) {
	const deepest = 10_000
	if first := text[0]; first != '"' && first != '{' && first != '[' {
		length = bytes.IndexAny(text, ",]} \t\r\n")
		return length, length >= 0
	}
	depth := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			i = closingQuote(text, i)
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
		if depth == 0 || depth > deepest {
			return i + 1, i < len(text)
		}
	}
	return 0, false
}

func unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	return []byte(unescape(quoted))
}

func unescape(quoted []byte) (text string) {
	_ = json.Unmarshal(quoted, &text) // part of valid JSON
	return text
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
