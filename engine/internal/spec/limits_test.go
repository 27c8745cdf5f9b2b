//go:build unix

package spec_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/test/capped"
)

// chain repeats text n times, with THIS counting from 1 and LAST from 0.
func chain(n int, text string) string {
	var b strings.Builder
	for i := range n {
		b.WriteString(strings.ReplaceAll(strings.ReplaceAll(text, "THIS", fmt.Sprint(i+1)), "LAST", fmt.Sprint(i)))
	}
	return b.String()
}

func TestPastALimitComesARefusal_Full(t *testing.T) {
	const oneStep = "\nsteps: [{name: a, " + nothing + "}]"
	expression := func(source string) string { return "vars:\n  a: |\n    ${{ " + source + " }}" + oneStep }
	const cost = "costs more than the limit"
	for name, c := range map[string]struct{ body, want string }{
		"file size":          {strings.Repeat("#", spec.MaxFileSize), "larger than the limit"},
		"nesting":            {"vars: " + strings.Repeat("[", 200) + strings.Repeat("]", 200), "levels of nesting"},
		"unclosed nesting":   {"vars: " + strings.Repeat("[", 500_000), "levels of nesting"},
		"alias of itself":    {"vars: &a [*a]", "levels of nesting"},
		"aliases":            {"vars:\n  a0: &a0 [x]\n" + chain(40, "  aTHIS: &aTHIS [*aLAST, *aLAST]\n"), "aliases expanded"},
		"merge keys":         {"vars:\n  a0: &a0 {x: 1}\n" + chain(40, "  aTHIS: &aTHIS {<<: [*aLAST, *aLAST]}\n"), "aliases expanded"},
		"aliases of text":    {"vars:\n  a: &a " + strings.Repeat("${{ 1 }}", 50_000) + "\n  b: [" + strings.Repeat("*a,", 100_000) + "]", "aliases expanded"},
		"names":              {"vars:\n" + chain(50_000, "  aTHIS: 1\n") + oneStep, "more vars than the limit"},
		"steps":              {"steps: [&a {name: a, " + nothing + "}" + strings.Repeat(",*a", 20_000) + "]", "limit of 10000 steps"},
		"faults":             {"vars: {a: [" + strings.Repeat("'${{ x }}',", 80_000) + "]}" + oneStep, "more than these 100 faults"},
		"use cycle":          {"steps: [{name: a, use: ping}]", "builtin:ping > builtin:pong > builtin:ping"},
		"use depth":          {"steps: [{name: a, use: deep30}]", "limit of 16 deep"},
		"use breadth":        {"steps: [{name: a, use: wide12}]", "limit of 10000 steps"},
		"forEach":            {"steps: [{name: a, forEach: 0..100000, " + nothing + "}]", "forEach has 100001 elements"},
		"nested loops":       {"steps: [{name: a, forEach: 1..9999, steps: [{name: b, forEach: 1..9999, cordon: {all: true}}]}]", "limit of 100000 steps"},
		"empty loops":        {"steps: [{name: a, forEach: 1..9999, steps: [{name: b, forEach: 1..9999, steps: [{name: c, forEach: [], " + nothing + "}]}]}]", "limit of 100000 steps"},
		"costly loops":       {"steps: [{name: a, forEach: 1..9999, onFailure: warn, steps: [{name: b, forEach: '(1..1000000)[:0]', " + nothing + "}]}]", "together cost more"},
		"lists in vars":      {"vars:\n  a0: [x]\n" + chain(60, "  aTHIS: ['${{ vars.aLAST }}', '${{ vars.aLAST }}']\n") + oneStep, "limit of 200 MB"},
		"text in vars":       {"vars:\n  a0: x\n" + chain(60, "  aTHIS: ${{ vars.aLAST }}${{ vars.aLAST }}\n") + oneStep, "text comes to more than the limit"},
		"many large vars":    {"vars:\n" + chain(900, "  aTHIS: ${{ repeat('abcd', 1000000) }}\n") + oneStep, "limit of 200 MB"},
		"a large field":      {"steps: [{name: a, cordon: {names: '${{ 1..1000000 }}'}}]", "names comes to more than the limit"},
		"long expression":    {expression(strings.Repeat("1+", 10_000) + "1"), "longer than"},
		"range":              {expression("1..10000000000"), cost},
		"empty predicates":   {expression("let l = 1..9999; all(l, all(l, all(l, true)))"), cost},
		"sums in a loop":     {expression("let l = 1..999999; all(l, sum(l) > 0)"), cost},
		"equality in a loop": {expression("let l = 1..999999; all(l, l == l)"), cost},
		"doubling":           {expression("toJSON(reduce(1..99, [#acc, #acc], 0))"), cost},
		"doubling by concat": {expression("reduce(1..99, concat(#acc, #acc), [1])"), cost},
		"doubling text":      {expression("reduce(1..99, #acc + #acc, 'a')"), cost},
		"replace":            {expression("let s = repeat('a', 100000); replace(s, 'a', s)"), cost},
		"join":               {expression("join(1..100000, repeat('a', 100000))"), cost},
		"uniq":               {expression("uniq(1..999999)"), cost},
		"matches":            {expression("repeat('a', 999999) matches repeat('a?', 9999)"), cost},
	} {
		t.Run(name, func(t *testing.T) {
			capped.Run(t, func() {
				builtins := map[string]string{"ping": "steps: [{name: a, use: pong}]", "pong": "steps: [{name: a, use: ping}]", "deep0": oneStep, "wide0": oneStep}
				for i := range 30 {
					builtins[fmt.Sprint("deep", i+1)] = fmt.Sprintf("steps: [{name: a, use: deep%d}]", i)
					builtins[fmt.Sprint("wide", i+1)] = fmt.Sprintf("steps: [&a {name: a, use: wide%d}, *a, *a, *a]", i)
				}
				r, err := loader(builtins).Parse("test.yaml", []byte(header+c.body))
				if err == nil {
					_, err = r.Bind(spec.Input{})
				}
				if err == nil || !strings.Contains(err.Error(), c.want) {
					t.Errorf("got %.500v; want %q", err, c.want)
				}
			})
		})
	}
}

func TestPastALimitAParameterFileIsRefused_Full(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"file size":        {"text: " + strings.Repeat("a", spec.MaxFileSize), "larger than the limit of 1 MiB"},
		"nesting":          {"text: " + strings.Repeat("[", 200) + strings.Repeat("]", 200), "levels of nesting"},
		"unclosed nesting": {"text: " + strings.Repeat("[", 500_000), "levels of nesting"},
		"alias of itself":  {"text: &a [*a]", "levels of nesting"},
		"aliases":          {"a0: &a0 [x]\n" + chain(40, "aTHIS: &aTHIS [*aLAST, *aLAST]\n"), "aliases expanded"},
		"merge keys":       {"a0: &a0 {x: 1}\n" + chain(40, "aTHIS: &aTHIS {<<: [*aLAST, *aLAST]}\n"), "aliases expanded"},
		"faults":           {chain(80_000, "aTHIS: 1\n"), "more than these 100 faults"},
	} {
		t.Run(name, func(t *testing.T) {
			capped.Run(t, func() {
				_, err := must(parse(everyType))(t).Bind(spec.Input{Files: file(c.text)})
				if err == nil || !strings.Contains(err.Error(), c.want) {
					t.Errorf("got %.500v; want %q", err, c.want)
				}
			})
		})
	}
}

func TestTheLimitsLeaveRoomForTheLargestCluster(t *testing.T) {
	r := must(parse(`params: {nodes: {type: list, items: string}}
steps:
  - {name: all, when: "len(uniq(params.nodes)) == 5000", cordon: {names: "${{ params.nodes }}"}}
  - {name: each, forEach: params.nodes, cordon: {name: "${{ item }}"}}`))(t)
	wantEqual(t, len(must(walk(r, "nodes="+chain(5000, "ip-10-0-THIS.eu-central-1.compute.internal,")))(t).tasks), 5001)
}
