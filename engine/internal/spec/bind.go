package spec

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/runbook/runbook/engine/internal/eval"
	"github.com/runbook/runbook/engine/internal/journal"
)

// A File is a parameter file.
type File struct {
	Name string
	Text []byte
}

// Input is where parameters come from. A later one overrides an earlier.
type Input struct {
	Files []File
	// Set holds name=value, where the name may lead into a map: a.b=value.
	Set    []string
	Values map[string]any

	// parts are maps inside a test file. It is nil for any other input.
	parts []*document
}

// An Invocation is a runbook with its parameters.
type Invocation struct {
	Runbook *Runbook
	// Params is plain data, with the defaults filled in.
	Params map[string]any

	input Input
}

// Bind reads the parameters by their declared types, and checks every step that
// depends on nothing else. It fails with Errors.
func (r *Runbook) Bind(input Input) (*Invocation, error) {
	shape, given := r.shape(), map[string]any{}
	var faults Errors
	take := func(doc *document, merge func(dst, src map[string]any)) {
		d := decoder{document: doc, faults: &faults, data: true}
		if d.pairs(doc.root, "the parameters") != nil {
			values, _ := d.values(doc.root, shape, "")
			merge(given, values)
		}
	}
	for _, file := range input.Files {
		doc := &document{name: file.Name, hidden: shape.holdsSecret()}
		faults = append(faults, doc.read(file.Text)...)
		take(doc, maps.Copy)
	}
	for _, part := range input.parts {
		take(part, maps.Copy)
	}
	for _, assignment := range input.Set {
		doc, depth, err := shape.assignment(assignment)
		if err != nil {
			faults = append(faults, &Error{File: doc.name, Message: err.Error()})
			continue
		}
		take(doc, func(dst, src map[string]any) { mergeTo(depth, dst, src) })
	}
	if input.Values != nil {
		take(&document{name: "parameters", root: nodeOf(eval.Plain(input.Values), &yaml.Node{})}, maps.Copy)
	}
	if err := faults.orNil(); err != nil {
		return nil, err
	}
	params := shape.complete(given, func(p *Param) {
		faults = append(faults, &Error{File: r.source.name, Message: strings.TrimSuffix(fmt.Sprintf(
			"parameter %s (%s) is required; give it %s. %s", p.Name, p.Shape, input.wayToGive(p), p.Description), ". ")})
	})
	if err := faults.orNil(); err != nil {
		return nil, err
	}
	invocation := &Invocation{Runbook: r, Params: params.(map[string]any), input: input}
	if err := invocation.preview(); err != nil {
		return nil, err
	}
	return invocation, nil
}

func (input Input) wayToGive(p *Param) string {
	if input.parts != nil {
		return "under params"
	}
	return fmt.Sprintf("with --set %s=… or -f FILE", p.Name)
}

// assignment turns name=value into a document, with the depth of its name.
func (p *Param) assignment(assignment string) (*document, int, error) {
	name, value, found := strings.Cut(assignment, "=")
	doc, nowhere := &document{name: "--set " + name}, &yaml.Node{}
	if !found {
		return doc, 0, errors.New("there is no value; write --set name=value")
	}
	var keys []string
	for rest := strings.TrimSpace(name); rest != "" || keys == nil; {
		key := rest
		rest = ""
		if p.Fields != nil || p.Items != nil && p.Items.Fields != nil {
			key, rest, _ = strings.Cut(key, ".")
		}
		keys, p = append(keys, key), p.part(key)
	}
	doc.root = nodeOf(value, nowhere)
	if p.Type != "string" {
		doc.root.Value = strings.TrimSpace(value)
		if strings.HasPrefix(doc.root.Value, "[") || strings.HasPrefix(doc.root.Value, "{") {
			inline := &document{name: doc.name, hidden: true}
			if faults := inline.read([]byte(value)); len(faults) > 0 {
				return doc, 0, errors.New(faults[0].Message)
			}
			doc.root = inline.root
		}
	}
	for _, key := range slices.Backward(keys) {
		doc.root = &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{nodeOf(key, nowhere), doc.root}}
	}
	return doc, len(keys), nil
}

// mergeTo merges the maps above depth, and replaces the values at it.
func mergeTo(depth int, dst, src map[string]any) {
	for key, value := range src {
		into, wasMap := dst[key].(map[string]any)
		if from, isMap := value.(map[string]any); depth > 1 && wasMap && isMap {
			mergeTo(depth-1, into, from)
		} else {
			dst[key] = value
		}
	}
}

var errGuarded = errors.New("a step ahead checks the input itself")

// preview decodes each step that the parameters alone decide, so that a value
// which no step can take is refused before any cluster is asked.
func (inv *Invocation) preview() error {
	var faults Errors
	secrets := &journal.Secrets{}
	note := func(err error) {
		if found, ok := errors.AsType[Errors](err); ok {
			faults = append(faults, found...)
		}
	}
	_, err := inv.Walk(Walker{preview: true, Secrets: secrets, Visit: func(task *Task) (map[string]any, error) {
		note(task.Err)
		if task.guards || len(faults) >= 20 {
			return nil, errGuarded
		}
		return nil, nil
	}})
	note(err)
	for _, fault := range faults {
		fault.Message = secrets.Mask(fault.Message)
	}
	return faults.orNil()
}
