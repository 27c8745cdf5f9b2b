package change

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/runbook/runbook/engine/internal/yamltext"
)

// A document is a string field that holds YAML settings. Its change is recorded as the two whole
// texts, so that an undo can give the same bytes back. Its parts, the settings in which the
// texts differ, are what counts once somebody else has edited it too.

// ReadDocument returns the settings of the document at path. An absent one has none.
func ReadDocument(object map[string]any, path Path) (map[string]any, error) {
	settings, err := settingsOf(path.Get(object))
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read as YAML: %w", path, err)
	}
	return settings, nil
}

func settingsOf(value any) (map[string]any, error) {
	text, isText := value.(string)
	if !isText && value != nil {
		return nil, errors.New("it is not a string; name a field that holds text, or leave document out")
	}
	return yamltext.Settings(text)
}

// EditDocument has edit change the settings of the document at path, and keeps the rest of its text.
func EditDocument(object map[string]any, path Path, edit func(settings map[string]any) error) error {
	settings, err := ReadDocument(object, path)
	if err != nil {
		return err
	}
	if err := edit(settings); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	was, _ := path.Get(object).(string)
	is, err := yamltext.Rewrite(was, settings)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if is != was && !path.Set(object, is) {
		return fmt.Errorf("%s cannot hold a document; check the path", path)
	}
	return nil
}

// MarkDocuments says of the fields at those paths that they are documents, and returns them all.
func MarkDocuments(fields []Field, documents []Path) []Field {
	for i, f := range fields {
		fields[i].Document = slices.ContainsFunc(documents, func(path Path) bool { return slices.Equal(path, f.Path) })
	}
	return fields
}

// Documents returns the paths of the fields that are documents.
func Documents(fields []Field) (paths []Path) {
	for _, f := range fields {
		if f.Document {
			paths = append(paths, f.Path)
		}
	}
	return paths
}

// Parts returns the fields, with each document replaced by its parts. Their paths go on
// through the document's, as if it were a map.
func Parts(fields []Field) []Field {
	if Documents(fields) == nil {
		return fields
	}
	var all []Field
	for _, f := range fields {
		all = append(all, f.parts()...)
	}
	return all
}

// parts returns a field itself unless it is a document whose texts can be read, and differ in a setting.
func (f Field) parts() []Field {
	if !f.Document {
		return []Field{f}
	}
	before, beforeErr := settingsOf(f.Before)
	after, afterErr := settingsOf(f.After)
	if beforeErr != nil || afterErr != nil || Equal(before, after) {
		return []Field{f}
	}
	var d differ
	d.maps(slices.Clip(f.Path), before, after, 0)
	return d.fields
}

// Open is Parts, and also returns a view of the object in which their paths can be read. A
// document that is no longer YAML there stays whole.
func Open(object map[string]any, fields []Field) (view map[string]any, parts []Field) {
	if Documents(fields) == nil {
		return object, fields
	}
	view = runtime.DeepCopyJSON(object)
	for _, f := range fields {
		inner := f.parts()
		settings, err := settingsOf(f.Path.Get(object))
		if err != nil || slices.Equal(inner[0].Path, f.Path) {
			parts = append(parts, f)
			continue
		}
		f.Path.Set(view, settings)
		parts = append(parts, inner...)
	}
	return view, parts
}

// open is Open for one document with that live text. It reports false if the document stays whole.
func (f Field) open(live any) (view map[string]any, parts []Field, ok bool) {
	holder := f.held()
	view, parts = Open(map[string]any{heldName: live}, []Field{holder})
	return view, parts, len(parts[0].Path) > len(holder.Path)
}

const heldName = "document"

// held returns the field as if it were all that an object has.
func (f Field) held() Field {
	f.Path = Keys(heldName)
	return f
}

// partsUndone reports whether nothing of a document's change is left in the live text.
func (f Field) partsUndone(live any) bool {
	view, parts, ok := f.open(live)
	return ok && !slices.ContainsFunc(parts, func(part Field) bool { return !part.IsUndone(part.Path.Get(view)) })
}

// PartStands reports whether the live text has some of a document's change.
func (f Field) PartStands(live any) bool {
	view, parts, ok := f.open(live)
	return ok && slices.ContainsFunc(parts, func(part Field) bool { return part.same(part.Path.Get(view), part.After) })
}

// undoParts takes the parts out of a text that somebody has edited since. It returns that text,
// and the parts which they have changed too.
func (f Field) undoParts(live any) (text any, conflicts []Field) {
	view, parts, ok := f.open(live)
	if !ok {
		return live, []Field{f}
	}
	for _, part := range Undo(view, parts) {
		part.Path = slices.Concat(f.Path, part.Path[1:])
		conflicts = append(conflicts, part)
	}
	text, ok = f.rewritten(live, view)
	if !ok {
		return live, []Field{f}
	}
	return text, conflicts
}

// rewritten returns the live text with the view's settings. A document that f created goes once it is empty.
func (f Field) rewritten(live any, view map[string]any) (any, bool) {
	was, _ := live.(string)
	settings, _ := view[heldName].(map[string]any)
	text, err := yamltext.Rewrite(was, settings)
	if f.Before == nil && strings.TrimSpace(text) == "" {
		return nil, err == nil
	}
	return text, err == nil
}

// followedBy returns the net effect of two changes to a document. If they come to the same
// settings, they come to nothing.
func (f Field) followedBy(next Field) Field {
	if !Equal(f.After, next.Before) {
		f.Before = f.withoutParts(next.Before)
	}
	f.After = next.After
	before, beforeErr := settingsOf(f.Before)
	after, afterErr := settingsOf(f.After)
	if beforeErr == nil && afterErr == nil && Equal(before, after) {
		f.Before = f.After
	}
	return f
}

// withoutParts returns a text that somebody has edited since, as if their edit had been there
// from the start. Only f's own parts have the values from before f, whoever changed them last.
func (f Field) withoutParts(edited any) any {
	view, parts, ok := f.open(edited)
	if !ok {
		return f.Before
	}
	for _, conflict := range Undo(view, parts) {
		conflict.Path.Set(view, runtime.DeepCopyJSONValue(conflict.Before))
	}
	text, ok := f.rewritten(edited, view)
	if !ok {
		return f.Before
	}
	return text
}
