package change

import (
	"bytes"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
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

// Covers reports whether a server that was sent the value sent may store it as
// stored: with defaults added, empty values dropped and quantities respelt.
func Covers(stored, sent any) bool {
	switch sent := sent.(type) {
	case nil:
		return true
	case map[string]any:
		fields, _ := stored.(map[string]any)
		for key, value := range sent {
			if !Covers(fields[key], value) {
				return false
			}
		}
		return true
	case []any:
		list, _ := stored.([]any)
		return slices.EqualFunc(list, sent, Covers)
	}
	if stored == nil {
		return sent == "" || sent == false || sent == int64(0)
	}
	return Equal(stored, sent) || sameQuantity(stored, sent)
}

func sameQuantity(stored, sent any) bool {
	text, _ := stored.(string)
	var parsed resource.Quantity
	return parsed.UnmarshalJSON([]byte(Show(sent))) == nil && parsed.String() == text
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
