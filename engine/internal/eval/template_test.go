package eval_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/runbook/runbook/engine/internal/eval"
)

func fill(text string) (any, error) {
	template, err := eval.CompileTemplate(text, names)
	if err != nil {
		return nil, err
	}
	return template.Eval(scope())
}

var templates = [][2]string{
	{"${{ params.count }}", `3`},
	{"${{params.nodes}}\n", `["b","a"]`},
	{"${{ params.noName }}", `null`},
	{" ${{ params.count }}", `" 3"`},
	{"${{ params.count }}${{ params.on }}", `"3true"`},
	{"[${{ params.noName }}] ${{ params.nodes }} ${{ params.wait }}", `"[] [\"b\",\"a\"] 1m30s"`},
	{"$${{ params.name }} ${{ params.name }}", `"${{ params.name }} web"`},
	{"$${{ never closed", `"${{ never closed"`},
	{"${a} {{ b }} $$", `"${a} {{ b }} $$"`},
	{`${{ {a: {b: 1}} }}`, `{"a":{"b":1}}`},
	{`${{ {a: {b: 1}}}}`, `{"a":{"b":1}}`},
	{`${{ "}}" + '\'}}' + ` + "`\\`" + ` }}`, `"}}'}}\\"`},
	{"${{ params.hostile }}", `"${{ params.name }}: [x"`},
	{"a ${{ params.hostile }}", `"a ${{ params.name }}: [x"`},
	{`${{ "$" }}{{ params.name }}`, `"${{ params.name }}"`},
}

func TestTemplates(t *testing.T) {
	for _, c := range templates {
		value, err := fill(c[0])
		if got, _ := json.Marshal(value); err != nil || string(got) != c[1] {
			t.Errorf("%q = %s, %v; want %s", c[0], got, err, c[1])
		}
	}
}

func TestATemplatesFaultHasItsOffset(t *testing.T) {
	for text, offset := range map[string]int{"a ${{ params.name": 2, "${{ 1 }} é ${{ nope }}": 16, "ab${{ }}": 5} {
		var fault *eval.Error
		if _, err := fill(text); !errors.As(err, &fault) || fault.Offset != offset {
			t.Errorf("%q: got %#v; want offset %d", text, err, offset)
		}
	}
}

func TestAnyTextCanBeEscaped(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{"$", "{", "}}", "${{", "a", " ", `"`})).Draw(t, "parts"), "")
		if got, err := fill(strings.ReplaceAll(text, "${{", "$${{")); err != nil || got != text {
			t.Fatalf("got %q, %v; want %q", got, err, text)
		}
	})
}

func FuzzTemplate(f *testing.F) {
	for _, c := range templates {
		f.Add(c[0])
	}
	f.Add(`${{ let a = params.pools; a | filter(.size > 1) | map(#.name ?? "x") | join(",") }}`)
	f.Add(`${{ params.on ? toleration("k:NoExecute") : date(run.startedAt).Add(params.wait)?.Year() }}`)
	f.Add(`${{ groupBy(1..4, # % 2)[1][:1] in [node.spec.taints[0], nil] }}`)
	f.Fuzz(func(t *testing.T, text string) {
		template, err := eval.CompileTemplate(text, names)
		if err != nil {
			var fault *eval.Error
			if !errors.As(err, &fault) || fault.Offset < 0 || fault.Offset > len(text) {
				t.Fatalf("the fault %#v is not within the text", err)
			}
			return
		}
		first, err := template.Eval(scope())
		second, again := template.Eval(scope())
		if eval.Text(first) != eval.Text(second) || (err == nil) != (again == nil) {
			t.Fatalf("got %v, %v and then %v, %v", first, err, second, again)
		}
		for _, e := range template.Exprs {
			e.Saw(scope())
		}
	})
}
