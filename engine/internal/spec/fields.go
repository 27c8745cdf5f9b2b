package spec

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"sync"

	"github.com/runbook/runbook/engine/internal/eval"
)

// A Kind is a kind of step, as the loader needs to know it.
//
// Its fields are those of the struct that New returns, by their json tags. The
// tag `doc` describes a field, `required:"true"` demands it, `enum` lists its
// values, and on an Expr `sees` names what the step adds to its scope. A type
// may have Parse(string) error, to be written as text; Check(Given) error, to
// judge which fields are there; and Validate() error, to judge their values.
type Kind struct {
	Name, Doc string
	Role      Role
	New       func() any
	// Outputs are what later steps see under the step's id.
	Outputs eval.Names
	// Guards is set if the kind exists to explain bad input, so that the steps
	// after it are not judged before it has had its say.
	Guards bool
}

// A Role is what a kind of step does to the cluster.
type Role int

// The roles.
const (
	Acts    Role = iota // creates, deletes, evicts or upgrades
	Checks              // only looks
	Updates             // edits the targets that it reads
	Runs                // is an action: it runs something, which only the runbook can say how to undo
)

// Given reports how many of the named fields a step has.
type Given func(fields ...string) int

type (
	parser    interface{ Parse(string) error }
	checker   interface{ Check(Given) error }
	validator interface{ Validate() error }
)

// An Expr is a field that holds a bare expression, with the scope of its step.
type Expr struct {
	*eval.Expr
	Scope eval.Scope
}

// IsSet reports whether the field was given.
func (e Expr) IsSet() bool { return e.Expr != nil }

// For evaluates the condition with one more value in sight. One that is not set
// holds.
func (e Expr) For(name string, value any) (bool, error) {
	if !e.IsSet() {
		return true, nil
	}
	return e.Holds(e.Scope.With(name, value))
}

// A Message is text that is filled in only when it is needed, and then with
// what its `sees` tag names.
type Message struct {
	literal  string
	template *eval.Template
}

// In returns the text. A message must not hide the failure that it is about, so
// one that cannot be evaluated says that instead.
func (m Message) In(scope eval.Scope) string {
	if m.template == nil {
		return strings.TrimSpace(m.literal)
	}
	value, err := m.template.Eval(scope)
	if err != nil {
		return fmt.Sprintf("(the message failed: %v)", err)
	}
	return strings.TrimSpace(eval.Text(value))
}

// Objects is a list of whole objects that an earlier step gave.
type Objects []map[string]any

func (o *Objects) take(value any) error {
	list, isList := value.([]any)
	if !isList {
		list = []any{value}
	}
	*o = make(Objects, len(list))
	for i, entry := range list {
		object, _ := entry.(map[string]any)
		if object["apiVersion"] == nil || object["kind"] == nil || object["metadata"] == nil {
			return fmt.Errorf("%s is not an object that a step gave; for names, use resource and names", eval.Describe(entry))
		}
		(*o)[i] = object
	}
	return nil
}

// A Batch is a count or a percentage. The zero Batch is everything at once.
type Batch struct {
	n       int
	percent bool
}

// Parse reads "3" or "25%".
func (b *Batch) Parse(text string) (err error) {
	number, percent := strings.CutSuffix(text, "%")
	b.percent = percent
	if b.n, err = strconv.Atoi(number); err != nil || b.n < 1 || percent && b.n > 100 {
		return fmt.Errorf("%q is not a batch size; give a count from 1, or a percentage such as 25%%", text)
	}
	return nil
}

// IsSet reports whether a size was given.
func (b Batch) IsSet() bool { return b.n > 0 }

// Of returns how many of total go at a time: at least one, and never more than
// the percentage allows beyond that.
func (b Batch) Of(total int) int {
	switch {
	case b.n == 0:
		return max(total, 1)
	case b.percent:
		return max(total*b.n/100, 1)
	}
	return b.n
}

// A field is one key of a struct, with embedded structs flattened.
type field struct {
	reflect.StructField
	key string
}

func (f field) required() bool { return f.Tag.Get("required") != "" }

func (f field) enum() []string {
	return strings.FieldsFunc(f.Tag.Get("enum"), func(r rune) bool { return r == ',' })
}

var fieldCache sync.Map // reflect.Type to []field

func fieldsOf(t reflect.Type) []field {
	if cached, ok := fieldCache.Load(t); ok {
		return cached.([]field)
	}
	var fields []field
	for _, f := range reflect.VisibleFields(t) {
		if key, _, _ := strings.Cut(f.Tag.Get("json"), ","); key != "" && key != "-" {
			fields = append(fields, field{f, key})
		}
	}
	fieldCache.Store(t, fields)
	return fields
}

func keysOf(fields []field) []string {
	keys := make([]string, len(fields))
	for i, f := range fields {
		keys[i] = f.key
	}
	return keys
}

func keysOfType[T any]() []string { return keysOf(fieldsOf(reflect.TypeFor[T]())) }
