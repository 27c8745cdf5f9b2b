package spec

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/runbook/runbook/engine/internal/eval"
	"github.com/runbook/runbook/engine/internal/placement"
)

// A decoder turns YAML into typed values. The same walk serves twice: at load
// it compiles each template and checks all that is literal, and in a run it
// evaluates each template and checks what comes out.
type decoder struct {
	*document
	code   *code
	faults *Errors

	names eval.Names  // at load: what expressions may see
	scope *eval.Scope // in a run: what they do see
	room  *int        // in a run: how much more the templates may give, by eval.Size
	// target is, at load, the default target that the groups around give.
	target *yaml.Node
	sights sights
	// around is, at load, what the steps around say about undoing.
	around surroundings
	// data is set where text is never a template.
	data bool
}

// An outcome is what became of a value.
type outcome int

const (
	absent  outcome = iota // null, or a template that came out nil
	known                  // decoded
	unknown                // faulty, or not known before the run
)

func (d decoder) failf(node *yaml.Node, format string, args ...any) outcome {
	*d.faults = append(*d.faults, d.errorAt(node, format, args...))
	return unknown
}

// judge reports err, if any, at node or at the field that it names.
func (d decoder) judge(node *yaml.Node, err error) outcome {
	if err == nil {
		return known
	}
	if in, ok := errors.AsType[*FieldError](err); ok {
		if key, _ := lookup(node, in.Field); key != nil {
			node = key
		}
	}
	return d.failf(node, "%v", err)
}

func lookup(mapping *yaml.Node, name string) (key, value *yaml.Node) {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if mapping.Kind == yaml.MappingNode && pair[0].Value == name {
			return pair[0], pair[1]
		}
	}
	return nil, nil
}

// into decodes node into dst. What names the value in messages.
func (d decoder) into(node *yaml.Node, dst reflect.Value, what string) outcome {
	switch target := dst.Addr().Interface().(type) {
	case **yaml.Node:
		*target = node
		if isNull(node) {
			*target = nil
			return absent
		}
		return known
	case *Command:
		return d.command(node, target, what)
	case *any:
		var result outcome
		*target, result = d.dynamic(node, asYAML)
		return result
	}
	if node.Tag == faultyTag {
		return unknown
	}
	if d.isTemplate(node) {
		value, result := d.evaluate(node, what, kindsFor(dst.Type())...)
		if result != known {
			return result
		}
		if objects, wanted := dst.Addr().Interface().(*Objects); wanted {
			return d.judge(node, objects.take(value))
		}
		node, d.data = d.nodeFor(value, node, what), true
		if node.Tag == faultyTag {
			return unknown
		}
	}
	if isNull(node) {
		return absent
	}
	result := d.concrete(node, dst, what)
	if v, validates := dst.Addr().Interface().(validator); validates && result == known {
		return d.judge(node, v.Validate())
	}
	return result
}

func (d decoder) concrete(node *yaml.Node, dst reflect.Value, what string) outcome {
	scalar := node.Kind == yaml.ScalarNode
	switch target := dst.Addr().Interface().(type) {
	case *time.Duration:
		return d.judge(node, parseDuration(node, target, what))
	case *Objects:
		return d.failf(node, "%s must be objects that an earlier step gave, such as ${{ steps.ID.objects }}", what)
	case *placement.Selector:
		var labels placement.Labels
		if scalar {
			return d.judge(node, target.Parse(node.Value))
		} else if result := d.into(node, reflect.ValueOf(&labels).Elem(), what); result != known {
			return result
		} else if len(labels) > 0 && len(labels) < len(node.Content)/2 {
			return d.failf(node, "an entry of %s came out nil, and without it more objects would be picked; give it a value", what)
		}
		return d.judge(node, target.Parse(labels.String()))
	case parser:
		if scalar {
			return d.judge(node, target.Parse(node.Value))
		}
	case encoding.TextUnmarshaler:
		if scalar {
			return d.judge(node, target.UnmarshalText([]byte(node.Value)))
		}
		return d.failf(node, "%s must be a string, not %s", what, describe(node))
	}
	switch kind := dst.Kind(); {
	case kind == reflect.Pointer:
		dst.Set(reflect.New(dst.Type().Elem()))
		return d.into(node, dst.Elem(), what)
	case kind == reflect.Slice:
		return d.list(node, dst, what)
	case kind == reflect.Map && node.Kind == yaml.MappingNode && dst.Type().Elem().Kind() == reflect.Interface:
		fields, result := d.dynamic(node, asYAML)
		dst.Set(reflect.ValueOf(fields).Convert(dst.Type()))
		return result
	case kind == reflect.Map && node.Kind == yaml.MappingNode:
		return d.mapping(node, dst, what)
	case kind == reflect.Struct && node.Kind == yaml.MappingNode && len(fieldsOf(dst.Type())) > 0:
		return d.record(node, dst, what)
	case scalar && setScalar(node.Value, dst):
		return known
	case scalar && soleField(dst.Type()) != "":
		return d.failf(node, "%s must be a map, not %s; write %s: {%s: %s}", what, describe(node), what, soleField(dst.Type()), node.Value)
	}
	return d.failf(node, "%s must be %s, not %s", what, expected(dst.Type()), describe(node))
}

// setScalar goes by the text as typed, so that 010 and 1.10 stay what they are.
func setScalar(text string, dst reflect.Value) bool {
	switch {
	case dst.Kind() == reflect.String:
		dst.SetString(text)
		return true
	case dst.Kind() == reflect.Bool:
		word := strings.ToLower(text)
		dst.SetBool(word == "true" || word == "yes" || word == "on")
		return dst.Bool() || word == "false" || word == "no" || word == "off"
	case dst.CanInt():
		n, err := strconv.ParseInt(text, 10, dst.Type().Bits())
		dst.SetInt(n)
		return err == nil
	}
	return false
}

func parseDuration(node *yaml.Node, dst *time.Duration, what string) (err error) {
	if *dst, err = time.ParseDuration(node.Value); err == nil && *dst >= 0 {
		return nil
	}
	if _, err := strconv.ParseUint(node.Value, 10, 64); err == nil {
		return fmt.Errorf("%s %s has no unit; write %ss for seconds or %sm for minutes", what, node.Value, node.Value, node.Value)
	}
	return fmt.Errorf("%s must be a duration such as 90s, 10m or 1h30m, not %s", what, describe(node))
}

// list takes a single value as a list of one. An element that comes out nil is
// left out, and one that comes out a list is spliced in.
func (d decoder) list(node *yaml.Node, dst reflect.Value, what string) outcome {
	elements, result := node.Content, known
	if node.Kind != yaml.SequenceNode {
		elements = []*yaml.Node{node}
	}
	dst.Set(reflect.MakeSlice(dst.Type(), 0, len(elements)))
	for _, element := range elements {
		if d.isTemplate(element) {
			part := reflect.New(dst.Type()).Elem()
			result = max(result, d.into(element, part, what))
			dst.Set(reflect.AppendSlice(dst, part))
			continue
		}
		value := reflect.New(dst.Type().Elem()).Elem()
		decoded := d.into(element, value, "an entry of "+what)
		result = max(result, decoded)
		if decoded == absent && !d.data {
			result = d.failf(element, "an entry of %s is empty; fill it in or remove it", what)
		} else if decoded != absent {
			dst.Set(reflect.Append(dst, value))
		}
	}
	return result
}

func (d decoder) mapping(node *yaml.Node, dst reflect.Value, what string) outcome {
	result := known
	dst.Set(reflect.MakeMap(dst.Type()))
	for pair := range slices.Chunk(node.Content, 2) {
		key, keyed := d.key(pair[0])
		value := reflect.New(dst.Type().Elem()).Elem()
		decoded := known
		// `infra:` is the empty value, and so is the null that tools write for it.
		if !isNull(pair[1]) || value.Kind() != reflect.String || pair[1].Style == fromValue {
			decoded = d.into(pair[1], value, what+"."+key)
		}
		result = max(result, keyed, decoded)
		if keyed == known && decoded != absent {
			dst.SetMapIndex(reflect.ValueOf(key), value)
		}
	}
	return result
}

func (d decoder) key(node *yaml.Node) (string, outcome) {
	if !d.isTemplate(node) {
		return node.Value, known
	}
	value, result := d.evaluate(node, "a key", eval.String, eval.Int)
	return eval.Text(value), result
}
