package spec

import (
	"reflect"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/runbook/runbook/engine/internal/text"
)

func stepKeys() []string {
	return slices.Concat(keysOfType[stepLayout](), keysOfType[stepSettings]())
}

func (k *Kind) keys() []string { return keysOf(fieldsOf(reflect.TypeOf(k.New()).Elem())) }

func (l Loader) kindNames() []string {
	names := make([]string, len(l.Kinds))
	for i, kind := range l.Kinds {
		names[i] = kind.Name
	}
	return names
}

func (l Loader) kind(name string) *Kind {
	if i := slices.IndexFunc(l.Kinds, func(k Kind) bool { return k.Name == name }); i >= 0 {
		return &l.Kinds[i]
	}
	return nil
}

// A draft is a step's YAML with only known keys in it. Unless it is sound, what
// it lacks has been reported under another name.
type draft struct {
	node  *yaml.Node
	sound bool
}

// mend reports a step's unknown keys, and returns the step as it was most likely
// meant: the rest of it is then checked too, and no fault follows from the first.
func (in *loading) mend(d decoder, node *yaml.Node) draft {
	keys := append(in.kindNames(), stepKeys()...)
	mended := &yaml.Node{Kind: yaml.MappingNode, Line: node.Line, Column: node.Column}
	var strays [][]*yaml.Node
	for pair := range slices.Chunk(node.Content, 2) {
		if slices.Contains(keys, pair[0].Value) {
			mended.Content = append(mended.Content, pair...)
		} else {
			strays = append(strays, pair)
		}
	}
	for _, pair := range strays[:min(len(strays), MaxFaults+1)] {
		key := *pair[0]
		kind, body := in.kindIn(mended)
		if kind != nil && slices.Contains(kind.keys(), key.Value) {
			d.failf(&key, "%s is a field of %s; indent it under that", key.Value, kind.Name)
			if twin, _ := lookup(body, key.Value); twin == nil && (isNull(body) || body.Kind == yaml.MappingNode) {
				body.Kind, body.Content = yaml.MappingNode, append(body.Content, pair...)
			}
			continue
		}
		d.failf(&key, "unknown field %q in a step; %s", key.Value, text.Suggest(key.Value, keys))
		key.Value = meant(mended, key.Value, keys)
		switch guess := in.kind(key.Value); {
		case key.Value == "", guess != nil && (kind != nil || !fits(pair[1], guess)):
		case kind == nil || !slices.Contains([]string{"steps", "use", "with"}, key.Value):
			mended.Content = append(mended.Content, &key, pair[1])
		}
	}
	return draft{node: mended, sound: strays == nil}
}

func (in *loading) kindIn(step *yaml.Node) (kind *Kind, body *yaml.Node) {
	for pair := range slices.Chunk(step.Content, 2) {
		if kind := in.kind(pair[0].Value); kind != nil {
			return kind, pair[1]
		}
	}
	return nil, nil
}

// fits reports whether body has any of the kind's fields.
func fits(body *yaml.Node, kind *Kind) bool {
	return hasAny(body, kind.keys()...)
}
