package yamltext

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// Rewrite returns the text changed so that its Settings are those wanted. It touches only the
// lines of the entries that differ, adds keys at the end of their map, and loses no comment.
//
// It mends the first difference, and reads the text again. What that did to other settings,
// through an anchor, is then one more difference; and no text is returned that was not read.
func Rewrite(text string, wanted map[string]any) (string, error) {
	body, marked := strings.CutPrefix(text, byteOrderMark)
	root, err := settingsRoot(body)
	if err != nil {
		return "", err
	}
	seen := map[string]bool{}
	for root == nil && len(wanted) > 0 || root != nil && !same(valueOf(root), wanted) {
		seen[body] = true
		p := newPage(body)
		mended := p.mendRoot(root, wanted)
		body = p.with(mended)
		root, err = settingsRoot(body)
		if err != nil || seen[body] || len(seen) > maxSplices {
			return "", fmt.Errorf("line %d cannot be changed without changing other settings; write out the anchors there, or change it by hand", mended.from+1)
		}
	}
	if marked {
		body = byteOrderMark + body
	}
	return body, nil
}

const maxSplices = 2000

// A slot is an entry of a map or an item of a list that has whole lines to itself.
type slot struct {
	// key is nil for an item.
	key, value *yaml.Node
	// from and to are its lines, counted from 0, without the comments and blank lines after it.
	from, to int
	indent   int
}

func (p page) mendRoot(root *yaml.Node, wanted map[string]any) splice {
	if root == nil {
		return p.begin(wanted)
	}
	end := p.documentEnd(root.Line)
	slots := p.slots(root, end)
	if slots != nil && keepsMerged(root, wanted) {
		return p.mendMap(root, slots, wanted)
	}
	return p.replaceRoot(root, end, wanted)
}

// mend returns the next change to a slot whose value is not the one wanted.
func (p page) mend(s slot, wanted any) splice {
	slots := p.slots(s.value, s.to)
	fields, _ := wanted.(map[string]any)
	list, _ := wanted.([]any)
	switch {
	case slots == nil:
	case s.value.Kind == yaml.SequenceNode && len(list) > 0:
		return p.mendList(slots, list)
	case s.value.Kind == yaml.MappingNode && len(fields) > 0 && keepsMerged(s.value, fields):
		// An item's first key is on the line of its dash, and cannot go or change by itself.
		first := slots[0]
		value, stays := fields[first.key.Value]
		if first.from > s.from || stays && same(valueOf(first.value), value) {
			return p.mendMap(s.value, slots, fields)
		}
	}
	return p.replace(s, wanted)
}

// keepsMerged reports whether all that a map takes from others may stay, since it cannot drop a part of that.
func keepsMerged(mapping *yaml.Node, wanted map[string]any) bool {
	for key := range mergedInto(mapping) {
		if _, stays := wanted[key]; !stays {
			return false
		}
	}
	return true
}

// mendMap adds before it removes, so that the map is never left without a line.
func (p page) mendMap(mapping *yaml.Node, slots []slot, wanted map[string]any) splice {
	var surplus []slot
	for _, s := range slots {
		switch value, stays := wanted[s.key.Value]; {
		case isMerge(s.key):
		case !stays:
			surplus = append(surplus, s)
		case !same(valueOf(s.value), value):
			return p.mend(s, value)
		}
	}
	if added := lacking(mapping, wanted); len(added) > 0 {
		last := slots[len(slots)-1]
		return splice{last.to, last.to, indented(encode(nodeOf(added)), last.indent)}
	}
	return p.remove(surplus[0])
}

// lacking returns the wanted fields that a map has no key for, and does not take from others.
func lacking(mapping *yaml.Node, wanted map[string]any) map[string]any {
	added := maps.Clone(wanted)
	for key, value := range mergedInto(mapping) {
		if same(value, wanted[key]) {
			delete(added, key)
		}
	}
	for pair := range slices.Chunk(mapping.Content, 2) {
		delete(added, pair[0].Value)
	}
	return added
}

func (p page) mendList(slots []slot, wanted []any) splice {
	for i, s := range slots {
		item := valueOf(s.value)
		switch {
		case i == len(wanted):
			return p.remove(s)
		case same(item, wanted[i]):
		case slices.ContainsFunc(slots[i+1:], func(later slot) bool { return same(valueOf(later.value), wanted[i]) }):
			return p.remove(s)
		case slices.ContainsFunc(wanted[i+1:], func(later any) bool { return same(item, later) }):
			at := s.from
			if i > 0 {
				at = slots[i-1].to // the comments in between are about s
			}
			return splice{at, at, indented(encode(nodeOf(wanted[i:i+1])), s.indent)}
		default:
			return p.mend(s, wanted[i])
		}
	}
	last := slots[len(slots)-1]
	return splice{last.to, last.to, indented(encode(nodeOf(wanted[len(slots):])), last.indent)}
}
