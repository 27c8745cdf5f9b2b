package change

import (
	"bytes"
	"encoding/json"
	"slices"
)

// Equal compares two JSON values. Numbers are equal whatever their Go type.
func Equal(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		if !ok {
			return false
		}
		for key, value := range a {
			if !Equal(value, b[key]) {
				return false
			}
		}
		for key, value := range b {
			if value != nil && a[key] == nil {
				return false
			}
		}
		return true
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, Equal)
	case int64:
		return b == a || b == float64(a)
	case float64:
		whole, ok := b.(int64)
		return b == a || ok && float64(whole) == a
	}
	return a == b
}

// Covers reports whether stored is the value sent, with nothing but defaults added.
func Covers(stored, sent any) bool {
	switch sent := sent.(type) {
	case map[string]any:
		fields, isMap := stored.(map[string]any)
		for key, value := range sent {
			if value != nil && !Covers(fields[key], value) {
				return false
			}
		}
		return isMap
	case []any:
		list, isList := stored.([]any)
		return isList && slices.EqualFunc(list, sent, Covers)
	}
	return Equal(stored, sent)
}

// IsZero reports whether a value is one that Go programs may leave out.
func IsZero(value any) bool {
	return isEmpty(value) || Equal(value, "") || Equal(value, false) || Equal(value, int64(0))
}

// Show writes a value for a message: as JSON, or "absent".
func Show(value any) string {
	if value == nil {
		return "absent"
	}
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err.Error()
	}
	return string(bytes.TrimSpace(b.Bytes()))
}
