package snapshot

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// typed decodes an object from valid JSON that repeats no key. Kubernetes' own decoder would take
// most of a large plan's time, so it gets only what a filler declines, and has the last word.
func typed(kind schema.GroupVersionKind, text []byte) (metav1.Object, error) {
	f := fillers.Get().(*filler)
	defer fillers.Put(f)
	object := emptyObject(kind)
	if f.fillFrom(text, object) {
		return object, nil
	}
	object = emptyObject(kind)
	return object, utiljson.Unmarshal(text, object)
}

// A filler decodes compact JSON into empty values. Its methods report whether they could: they
// decline white space, and any value that is not plainly of its type.
type filler struct {
	rest   []byte
	shapes map[reflect.Type]*shape
	// texts holds recent strings by their spelling, so that neighbours share them.
	texts map[string]string
}

var fillers = sync.Pool{New: func() any { return &filler{shapes: map[reflect.Type]*shape{}, texts: map[string]string{}} }}

// A shape is what a filler needs to know of a type.
type shape struct {
	decodesItself bool
	members       map[string]member
	element       *shape
}

type member struct {
	index []int
	*shape
}

func (f *filler) shapeOf(t reflect.Type) *shape {
	if s := f.shapes[t]; s != nil {
		return s
	}
	s := &shape{decodesItself: reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()), members: map[string]member{}}
	f.shapes[t] = s
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		s.element = f.shapeOf(t.Elem())
	case reflect.Struct:
		for _, field := range fieldsOf(t) {
			s.members[field.key] = member{field.index, f.shapeOf(field.of)}
		}
	}
	return s
}

func (f *filler) fillFrom(text []byte, pointer any) bool {
	f.rest = text
	v := reflect.ValueOf(pointer).Elem()
	return f.fill(v, f.shapeOf(v.Type()))
}

func (f *filler) fill(v reflect.Value, s *shape) bool {
	switch first, kind := f.rest[0], v.Kind(); {
	case first <= ' ':
		return false
	case s.decodesItself:
		return v.Addr().Interface().(json.Unmarshaler).UnmarshalJSON(f.next()) == nil
	case first == 'n':
		f.next()
		return true
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return f.fill(v.Elem(), s.element)
	case kind == reflect.Struct && first == '{':
		return f.fillStruct(v, s)
	case kind == reflect.Map && first == '{' && v.Type().Key().Kind() == reflect.String:
		return f.fillMap(v, s)
	case kind == reflect.Slice && first == '[':
		return f.fillSlice(v, s)
	case kind == reflect.String && first == '"':
		v.SetString(f.text(f.next()))
		return true
	case kind == reflect.Bool && (first == 't' || first == 'f'):
		v.SetBool(f.next()[0] == 't')
		return true
	case v.CanInt():
		n, err := strconv.ParseInt(string(f.next()), 10, v.Type().Bits())
		v.SetInt(n)
		return err == nil
	}
	return false
}

func (f *filler) fillStruct(v reflect.Value, s *shape) bool {
	return f.members(func(quoted []byte) bool {
		m, known := s.members[string(unquote(quoted))]
		if !known {
			return len(f.next()) > 0
		}
		return f.fill(v.FieldByIndex(m.index), m.shape)
	})
}

func (f *filler) fillMap(v reflect.Value, s *shape) bool {
	v.Set(reflect.MakeMap(v.Type()))
	key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
	return f.members(func(quoted []byte) bool {
		key.SetString(f.text(quoted))
		value.SetZero()
		filled := f.fill(value, s.element)
		v.SetMapIndex(key, value)
		return filled
	})
}

func (f *filler) fillSlice(v reflect.Value, s *shape) bool {
	filled := f.elements(']', func() bool {
		v.Grow(1)
		v.SetLen(v.Len() + 1)
		return f.fill(v.Index(v.Len()-1), s.element)
	})
	if v.IsNil() {
		v.Set(reflect.MakeSlice(v.Type(), 0, 0))
	}
	return filled
}

// members passes a map, and has visit pass the value of each key.
func (f *filler) members(visit func(quoted []byte) bool) bool {
	return f.elements('}', func() bool {
		if f.rest[0] != '"' {
			return false
		}
		quoted := f.next()
		return f.skip(':') && visit(quoted)
	})
}

// elements passes a map or a list, and has visit pass each element.
func (f *filler) elements(closing byte, visit func() bool) bool {
	f.rest = f.rest[1:]
	for first := true; !f.skip(closing); first = false {
		if !first && !f.skip(',') || !visit() {
			return false
		}
	}
	return true
}

// skip passes a character if it comes next.
func (f *filler) skip(c byte) bool {
	found := f.rest[0] == c
	if found {
		f.rest = f.rest[1:]
	}
	return found
}

// next passes a value, and returns it as it is written.
func (f *filler) next() []byte {
	length, whole := valueLength(f.rest)
	if !whole {
		length = len(f.rest)
	}
	value := f.rest[:length]
	f.rest = f.rest[length:]
	return value
}

func (f *filler) text(quoted []byte) string {
	const longest, most = 1 << 10, 1 << 14
	spelling := quoted[1 : len(quoted)-1]
	if text, known := f.texts[string(spelling)]; known {
		return text
	}
	key := string(spelling)
	text := key
	if bytes.IndexByte(spelling, '\\') >= 0 || !utf8.Valid(spelling) {
		text = unescape(quoted)
	}
	if len(f.texts) >= most {
		clear(f.texts)
	}
	if len(key) <= longest {
		f.texts[key] = text
	}
	return text
}

// only returns valid JSON with no other members than those, in any case. A text that is no
// compact map comes back whole.
func only(text []byte, keys ...string) []byte {
	if !bytes.HasPrefix(text, []byte("{")) {
		return text
	}
	var members [][]byte
	f := filler{rest: text}
	compact := f.members(func(quoted []byte) bool {
		from, name := len(text)-len(f.rest)-len(quoted)-len(":"), string(unquote(quoted))
		value := f.next()
		if slices.ContainsFunc(keys, func(key string) bool { return strings.EqualFold(key, name) }) {
			members = append(members, text[from:len(text)-len(f.rest)])
		}
		return len(value) > 0
	})
	if !compact {
		return text
	}
	return slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}"))
}
