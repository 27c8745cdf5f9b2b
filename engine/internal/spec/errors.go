package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// An Error is one fault in a file, with its place.
type Error struct {
	File    string `json:"file"`
	Line    int    `json:"line,omitempty"`
	Column  int    `json:"column,omitempty"`
	Message string `json:"message"`
	// Source is the line's text.
	Source string `json:"source,omitempty"`

	cause error
}

func (e *Error) Unwrap() error { return e.cause }

// Brief is the error on one line, without its source.
func (e *Error) Brief() string {
	if e.Line == 0 {
		return e.File + ": " + e.Message
	}
	return fmt.Sprintf("%s:%d:%d: %s", e.File, e.Line, e.Column, e.Message)
}

func (e *Error) Error() string {
	const width = 160
	if e.Source == "" {
		return e.Brief()
	}
	source := []rune(strings.ReplaceAll(e.Source, "\t", " "))
	column := min(max(e.Column-1, 0), len(source))
	from := max(0, min(column-width/2, len(source)-width))
	gutter := fmt.Sprintf("%5d | ", e.Line)
	return fmt.Sprintf("%s\n%s%s\n%*s^", e.Brief(), gutter, string(source[from:min(from+width, len(source))]), len(gutter)+column-from, "")
}

// Errors holds every fault that was found.
type Errors []*Error

func (es Errors) Error() string {
	texts := make([]string, len(es))
	for i, e := range es {
		texts[i] = e.Error()
	}
	return strings.Join(texts, "\n")
}

// orNil returns the faults in order and once each, or nil if there are none.
func (es Errors) orNil() error {
	if len(es) == 0 {
		return nil
	}
	order := func(a, b *Error) int {
		return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line, a.Column-b.Column, cmp.Compare(a.Message, b.Message))
	}
	slices.SortFunc(es, order)
	es = slices.CompactFunc(es, func(a, b *Error) bool { return order(a, b) == 0 })
	if len(es) > MaxFaults {
		return append(es[:MaxFaults], &Error{File: es[MaxFaults].File, Message: fmt.Sprintf("there are more than these %d faults; mend them, and try again", MaxFaults)})
	}
	return es
}

// A FieldError is a fault that a Validate or Check method finds in one field,
// and is reported at that field's place.
type FieldError struct {
	Field string
	Err   error
}

func (e *FieldError) Error() string { return e.Err.Error() }

// Faultf returns a FieldError.
func Faultf(field, format string, args ...any) error {
	return &FieldError{Field: field, Err: fmt.Errorf(format, args...)}
}
