package snapshot

import (
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"gopkg.in/yaml.v3"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// An origin leads back to an object as it is written, with its lines and the
// spelling of its values. Only an object with something amiss pays for that.
type origin struct {
	piece
	// within finds an object that is not the whole piece.
	within func() *yaml.Node
}

// find returns nil for JSON that the YAML parser cannot read, and for items that
// a list has only by a merge key.
func (o origin) find() *yaml.Node {
	if o.within != nil {
		return o.within()
	}
	node, _ := o.parse()
	return node
}

// items returns the origin of each item of a list that was not split.
func (o origin) items() func(int) origin {
	list := sync.OnceValue(func() *yaml.Node { return lookup(o.find(), "items") })
	return func(i int) origin {
		return origin{o.piece, func() *yaml.Node {
			if items := list(); items != nil && i < len(items.Content) {
				return items.Content[i]
			}
			return nil
		}}
	}
}

// place puts an error that has no line on the object's first.
func (o origin) place(err error) error {
	if node := o.find(); node != nil && !is[*lineError](err) {
		return o.errorOn(node.Line, err)
	}
	return err
}

// reread decodes by its Go type an object that has failed for the given cause.
// That mends a number or a boolean where text belongs, and places any other fault.
func (o origin) reread(kind schema.GroupVersionKind, cause error) (*entry, error) {
	node := o.find()
	if node == nil {
		return nil, cause
	}
	c := &converter{piece: o.piece, expanded: new(atomic.Int64)} // its aliases have been counted
	text, err := c.toJSON(node, reflect.TypeOf(emptyObject(kind)).Elem())
	if err == nil {
		return checkedEntry(kind, text)
	}
	object := "the " + kind.Kind
	if name := lookup(lookup(node, "metadata"), "name"); name != nil && name.Value != "" {
		object = kind.Kind + " " + name.Value
	}
	return nil, fmt.Errorf("%s is malformed: %w", object, err)
}

// checkedEntry is newEntry for an object that no API server may have checked.
func checkedEntry(kind schema.GroupVersionKind, text []byte) (*entry, error) {
	e, err := newEntry(kind, text)
	if err != nil {
		return nil, err
	}
	if err := checkEnums(reflect.ValueOf(e.Object)); err != nil {
		return nil, fmt.Errorf("%s %s is malformed: a field %w", kind.Kind, e.GetName(), err)
	}
	return e, nil
}

// lookup returns the value of a map's own key, or nil.
func lookup(node *yaml.Node, key string) *yaml.Node {
	if node == nil || resolved(node).Kind != yaml.MappingNode {
		return nil
	}
	for pair := range slices.Chunk(resolved(node).Content, 2) {
		if pair[0].Value == key {
			return resolved(pair[1])
		}
	}
	return nil
}
