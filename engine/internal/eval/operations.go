package eval

import (
	"fmt"
	"maps"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/expr-lang/expr/vm/runtime"

	"github.com/runbook/runbook/engine/internal/change"
)

// These are the operations that the rewriter puts in place of expr's own. They
// panic with an error, which expr reports with its place.

// result gives a value as plain data. It is the last operation of every expression.
func (m *meter) result(a ...any) any {
	m.weigh(a[0])
	if number, is := a[0].(float64); is && (math.IsInf(number, 0) || math.IsNaN(number)) {
		panic(fmt.Errorf("%v is not a finite number; look for a division by 0", number))
	}
	return Plain(a[0])
}

func truth(a ...any) any {
	if _, isBool := a[0].(bool); !isBool && a[0] != nil {
		panic(fmt.Errorf("%s is not true or false; compare it with something", Describe(a[0])))
	}
	return a[0] == true
}

// member is a[b], and nil where there is no such thing.
func member(from, key any) any {
	if from == nil || key == nil {
		return nil
	}
	if fields, isMap := from.(map[string]any); isMap {
		return fields[Text(key)]
	}
	list := reflect.ValueOf(from)
	if list.Kind() != reflect.Slice {
		return nil
	}
	if _, isName := key.(string); isName {
		panic(fmt.Errorf("a list has no field %q; pick an element first, or use map()", key))
	}
	i := runtime.ToInt(key)
	if i >= list.Len() || i < -list.Len() {
		return nil
	}
	return list.Index((i + list.Len()) % list.Len()).Interface()
}

// slice is a[b:c], where a bound that is nil is left out.
func slice(a ...any) any {
	if a[0] == nil {
		return nil
	}
	from, to := a[1], a[2]
	if from == nil {
		from = 0
	}
	if to == nil {
		to = runtime.Len(a[0])
	}
	return runtime.Slice(a[0], from, to)
}

// method calls a method of a date or a duration; that of nil gives nil.
func method(a ...any) any {
	if a[0] == nil {
		return nil
	}
	f := reflect.ValueOf(a[0]).MethodByName(Text(a[1]))
	if !f.IsValid() || f.Type().NumOut() == 0 {
		panic(fmt.Errorf("%s has no method %s; only dates and durations have methods", Describe(a[0]), a[1]))
	}
	arguments := make([]reflect.Value, len(a)-2)
	for i, argument := range a[2:] {
		if whole, is := argument.(int64); is {
			argument = int(whole)
		}
		arguments[i] = reflect.ValueOf(argument)
	}
	return f.Call(arguments)[0].Interface()
}

func (m *meter) equal(a, b any) bool {
	if a == nil || b == nil {
		return runtime.IsNil(a) && runtime.IsNil(b)
	}
	switch a.(type) {
	case map[string]any, []any, []string, []int:
		m.weigh(a)
		m.weigh(b)
		return change.Equal(Plain(a), Plain(b))
	}
	m.scan(a)
	return runtime.Equal(a, b)
}

func (m *meter) in(a ...any) any {
	switch among := a[1].(type) {
	case map[string]any:
		_, has := among[Text(a[0])]
		return has && a[0] != nil
	case []any:
		return slices.ContainsFunc(among, func(entry any) bool { return m.equal(a[0], entry) })
	case string:
		panic(fmt.Errorf(`"in" needs a list or a map, not %s; for text, use "contains"`, Describe(among)))
	}
	m.scan(a[1])
	return runtime.In(a[0], a[1])
}

func (m *meter) matches(a ...any) any {
	if a[0] == nil || a[1] == nil {
		return false
	}
	const compileCost = 20 // for each unit of the pattern
	subject, pattern := Text(a[0]), Text(a[1])
	m.charge(length(pattern) * (compileCost + length(subject)))
	return must(regexp.Compile(pattern)).MatchString(subject)
}

// walkMap is keys, values or toPairs.
func walkMap(function string, value any) []any {
	fields, isMap := value.(map[string]any)
	if !isMap && value != nil {
		panic(fmt.Errorf("%s needs a map, not %s", function, Describe(value)))
	}
	picked := []any{}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		switch function {
		case "keys":
			picked = append(picked, key)
		case "values":
			picked = append(picked, fields[key])
		default:
			picked = append(picked, []any{key, fields[key]})
		}
	}
	return picked
}

// withTextKeys turns one of expr's own maps into the only sort that there is here.
func withTextKeys(a ...any) any {
	fields := map[string]any{}
	for key, value := range reflect.ValueOf(a[0]).Seq2() {
		name := Text(key.Interface())
		if _, taken := fields[name]; taken {
			panic(fmt.Errorf("two keys are both %q as text; give the keys one type", name))
		}
		fields[name] = value.Interface()
	}
	return fields
}

// replace and join know their result's size before they build it.
func (m *meter) replace(a ...any) any {
	s, old, replacement, n := Text(a[0]), Text(a[1]), Text(a[2]), -1
	if len(a) > 3 {
		n = runtime.ToInt(a[3])
	}
	m.charge(strings.Count(s, old) * (1 + len(replacement)))
	return strings.Replace(s, old, replacement, n)
}

func (m *meter) join(a ...any) any {
	list, separator := entries(a[0]), ""
	if len(a) > 1 {
		separator = Text(a[1])
	}
	m.charge(len(list) * len(separator))
	parts := make([]string, len(list))
	for i, entry := range list {
		parts[i] = Text(entry)
	}
	return strings.Join(parts, separator)
}
