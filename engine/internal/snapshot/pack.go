package snapshot

import (
	"bytes"
	"sync"

	"github.com/klauspost/compress/s2"
)

// packed is compressed text. Neighbours in a file are much alike, so most are kept
// as their difference from an earlier one.
type packed struct {
	data []byte
	// base is that earlier text, compressed by itself, or nil.
	base []byte
}

// A packer remembers the text that it last packed by itself.
type packer struct {
	base       []byte
	dictionary *s2.Dict
	scratch    []byte
}

var packers = sync.Pool{New: func() any { return new(packer) }}

func pack(text []byte) packed {
	p := packers.Get().(*packer)
	defer packers.Put(p)
	if p.dictionary != nil {
		p.scratch = p.dictionary.Encode(p.scratch[:cap(p.scratch)], text)
		if len(p.scratch) < len(p.base)/2 {
			return packed{bytes.Clone(p.scratch), p.base}
		}
	}
	p.scratch = s2.Encode(p.scratch[:cap(p.scratch)], text)
	p.base, p.dictionary = bytes.Clone(p.scratch), s2.MakeDict(bytes.Clone(text), nil) // nil for a very short text
	return packed{data: p.base}
}

func (p packed) unpack() ([]byte, error) {
	if p.base == nil {
		return s2.Decode(nil, p.data)
	}
	base, err := s2.Decode(nil, p.base)
	if err != nil {
		return nil, err
	}
	return s2.MakeDict(base, nil).Decode(nil, p.data)
}
