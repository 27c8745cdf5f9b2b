package eval

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/runbook/runbook/engine/internal/change"
)

// Plain returns value as JSON data: maps, lists, strings, bools, int64 and
// float64. What is plain already is shared, not copied.
func Plain(value any) any {
	result, _ := plain(value)
	return result
}

func plain(value any) (result any, converted bool) {
	switch value := value.(type) {
	case nil, string, bool, int64, float64:
		return value, false
	case time.Duration:
		return value.String(), true
	case time.Time:
		return value.Format(time.RFC3339), true
	case []any:
		for i, entry := range value {
			if entry, differs := plain(entry); differs {
				if !converted {
					value, converted = slices.Clone(value), true
				}
				value[i] = entry
			}
		}
		return value, converted
	case map[string]any:
		for key, entry := range value {
			if entry, differs := plain(entry); differs {
				if !converted {
					value, converted = maps.Clone(value), true
				}
				value[key] = entry
			}
		}
		return value, converted
	}
	return reflected(reflect.ValueOf(value)), true
}

func reflected(v reflect.Value) any {
	switch {
	case v.CanInt():
		return v.Int()
	case v.CanUint():
		return int64(v.Uint())
	case v.CanFloat():
		return v.Float()
	case v.Kind() == reflect.Slice, v.Kind() == reflect.Array:
		list := make([]any, v.Len())
		for i := range list {
			list[i] = Plain(v.Index(i).Interface())
		}
		return list
	case v.Kind() == reflect.Map:
		fields := make(map[string]any, v.Len())
		for key, entry := range v.Seq2() {
			fields[Text(key.Interface())] = Plain(entry.Interface())
		}
		return fields
	}
	return fmt.Sprint(v.Interface())
}

// Text returns a value as it reads inside a string: nil as nothing, and a list
// or a map as JSON.
func Text(value any) string {
	switch value := Plain(value).(type) {
	case nil:
		return ""
	case string:
		return value
	default:
		return change.Show(value)
	}
}
