package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	rawhtml "github.com/yuin/goldmark/renderer/html"
	"golang.org/x/net/html"
	"gopkg.in/yaml.v3"
	"pgregory.net/rapid"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/schedule"
)

// hostile tries every way out of a line, a cell, a code span, a fence and a tag.
const hostile = "1. \x1b[2J\x1b]0;title\a\u009b\u202e\u2066\u2028\x00\xff\r| \\| ` ``` *a* _b_ ~~c~~ [d](e) https://example.com www.example.com " +
	"&amp; </pre></title><script>\" onx=\"\nFORGED\n\n```\n# heading\n- item\n\\"

// eachString gives each string inside v, one at a time, another value while visit runs.
func eachString(v reflect.Value, path, value string, visit func(path string)) {
	switch v.Kind() {
	case reflect.String:
		old := v.String()
		v.SetString(value)
		visit(path)
		v.SetString(old)
	case reflect.Pointer:
		eachString(v.Elem(), path, value, visit)
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Type().Field(i); field.IsExported() {
				eachString(v.Field(i), path+"."+field.Name, value, visit)
			}
		}
	case reflect.Slice:
		if v.Len() > 0 {
			eachString(v.Index(0), path+"[0]", value, visit)
		}
		if v.Len() > 1 {
			eachString(v.Index(v.Len()-1), path+"[last]", value, visit)
		}
	case reflect.Interface, reflect.Map:
		old := reflect.New(v.Type()).Elem()
		old.Set(v)
		for i, dynamic := range []any{value, object{value: value}, object{value: []any{value, object{value: 1}}}, map[string][]string{"infra": {value}}} {
			if reflect.TypeOf(dynamic).AssignableTo(v.Type()) {
				v.Set(reflect.ValueOf(dynamic))
				visit(fmt.Sprint(path, "#", i))
			}
		}
		v.Set(old)
	}
}

// crowded has something in every list, so that eachString reaches every field.
func crowded() *journal.Result {
	r, plan := conflictedRun(), refusedPlan()
	r.Plan, r.Findings, r.Moves, r.Evictions, r.Outputs = plan.Plan, plan.Findings, plan.Moves, plan.Evictions, succeededRun().Outputs
	r.Changes = append(r.Changes, otherWritesPlan().Changes[4])
	r.Changes[0].Object.Name, r.Steps[0].Status, r.Actors[0].Allowed = "", journal.Warned, []string{"budget"}
	return r
}

// crowdedRunAndPlan covers the words of both.
func crowdedRunAndPlan() []*journal.Result {
	run, plan := crowded(), crowded()
	run.Rehearsal, run.Undone = false, true
	plan.Rehearsal, plan.Undone = true, false
	unknown := stoppedRun()
	unknown.Undone, unknown.StoppedAt, unknown.Actions = false, nil, unknown.Actions[:1]
	return append([]*journal.Result{run, plan, stoppedRun(), unknown}, peopled()...)
}

// peopled has what people say to a run and a plan, and little else.
func peopled() []*journal.Result {
	full := reviewedRun()
	counted, unchecked := *full.Review, *reviewedRun().Review
	counted.Plan, counted.Steps, counted.Changes = nil, counted.Steps[1:3], counted.Changes[:1]
	unchecked = journal.Review{Signoffs: unchecked.Signoffs}
	return []*journal.Result{
		{Review: &counted, Steps: []journal.Step{full.Steps[1], full.Steps[4]}, Changes: full.Changes[2:3], Interventions: full.Interventions, Actors: full.Actors},
		{Review: &unchecked, Claim: new(journal.ClaimOf("shop"))},
		{Rehearsal: true, Approvals: approvedPlan().Approvals, Plan: &journal.Plan{Claim: new(journal.ClaimOf("shop"))}},
	}
}

var ownEscapes = regexp.MustCompile(`\x1b\[(\d*m)|\r\x1b\[\d*A\x1b\[0?J`)

func checkInert(t *testing.T, where, output string) {
	t.Helper()
	text := ownEscapes.ReplaceAllString(output, "")
	if !utf8.ValidString(text) || strings.ContainsAny(text, "\x1b\a\r\x00\u009b\u202e\u2066\u2028") {
		t.Errorf("%s: a control character got through:\n%q", where, text)
	}
}

func checkTerminal(t *testing.T, where, output string) {
	t.Helper()
	checkInert(t, where, output)
	if strings.Contains(ownEscapes.ReplaceAllString(output, ""), "\nFORGED") {
		t.Errorf("%s: the text began a line of its own:\n%s", where, output)
	}
}

func TestTextStaysTextOnATerminal(t *testing.T) {
	style := Style{Color: true}
	formats := map[string]format{
		"summary": summaryIn(style), "text": textIn(style), "log": replayed(asLog), "JSON": func(w io.Writer, r *journal.Result) error { return JSON(w, r) },
		"live": replayed(func(w io.Writer) Progress { return NewLive(w, style) }),
	}
	for _, r := range crowdedRunAndPlan() {
		eachString(reflect.ValueOf(r), "Result", hostile, func(path string) {
			for name, f := range formats {
				checkTerminal(t, name+" of "+path, show(t, f, r))
			}
		})
	}
	folding := rollingPlan(4)
	eachString(reflect.ValueOf(folding), "Result", hostile, func(path string) {
		checkTerminal(t, "the briefest summary of "+path, layOut(briefViewOf(folding, brevities()[2], Flags{}), style).String())
	})
	rest := &struct {
		Runs                      []journal.Summary
		Object                    cluster.Ref
		Pod, Node, Notice, Suffix string
		Notes                     []string
		Groups                    []schedule.Group
	}{Runs: someRuns(), Object: deployment("web"), Notes: []string{"a"}, Groups: someGroups()}
	eachString(reflect.ValueOf(rest), "", hostile, func(path string) {
		checkTerminal(t, path, show(t, func(w io.Writer, r *journal.Result) error {
			for _, progress := range []Progress{NewLive(w, style), asLog(w)} {
				progress.Update(Wait{StepKey: "1", Ready: 0, Total: 1, Waiting: rest.Notes})
				progress.Record(recordsOf(r)[1])
				progress.Update(Wait{StepKey: "1", Ready: 0, Total: 1, Waiting: rest.Notes})
				progress.Notice(rest.Notice)
				progress.Close()
			}
			return errors.Join(Summary(w, r, style, Flags{Reach: rest.Suffix}), History(w, rest.Runs, style), Why(w, rest.Object, rest.Pod, rest.Node, rest.Notes, rest.Groups, style))
		}, succeededRun()))
	})
}

// markupOf lists a page's elements with their attributes' names, and its text.
// It leaves out line breaks and what only styles a piece of a line.
func markupOf(page string) (elements []string, text string) {
	for tokens := html.NewTokenizer(strings.NewReader(page)); tokens.Next() != html.ErrorToken; {
		switch token := tokens.Token(); {
		case token.Type == html.TextToken:
			text += token.Data
		case token.Type != html.EndTagToken && !slices.Contains([]string{"br", "code", "span"}, token.Data):
			for _, attribute := range token.Attr {
				token.Data += " " + attribute.Key
			}
			elements = append(elements, token.Data)
		}
	}
	return elements, text
}

func fromMarkdown(t *testing.T, source string) string {
	t.Helper()
	var page strings.Builder
	if err := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(rawhtml.WithUnsafe())).Convert([]byte(source), &page); err != nil {
		t.Fatal(err)
	}
	return page.String()
}

func TestTextStaysTextInDocuments_Full(t *testing.T) {
	pages := func(value string) map[string]string {
		pages := map[string]string{}
		for i, r := range crowdedRunAndPlan() {
			eachString(reflect.ValueOf(r), fmt.Sprint("result ", i), value, func(path string) {
				source := show(t, asMarkdown, r)
				checkInert(t, "Markdown source of "+path, source)
				pages["Markdown of "+path], pages["HTML of "+path] = fromMarkdown(t, source), show(t, asHTML, r)
			})
		}
		return pages
	}
	harmless, attacked := pages("1.\n"+strings.Repeat("harmless\n", 6)+"x"), pages(hostile)
	for _, where := range slices.Sorted(maps.Keys(attacked)) {
		checkInert(t, where, attacked[where])
		want, plainText := markupOf(harmless[where])
		got, text := markupOf(attacked[where])
		if !slices.Equal(want, got) {
			t.Errorf("%s: the text changed the markup (-harmless +hostile):\n%s", where, cmp.Diff(want, got))
		}
		shortened := strings.HasSuffix(where, ".Fingerprint")
		if intact := "` ``` *a* _b_ ~~c~~ [d"; strings.Contains(plainText, "harmless") && !shortened && !strings.Contains(text, intact) {
			t.Errorf("%s: the text does not read as it was written", where)
		}
	}
}

func TestEscapedMarkdownReadsAsWritten(t *testing.T) {
	pieces := append(strings.Split("\\ ` * _ [ ] ( ) < > | ~ & # ! - + = : . 1 a www. :// &lt; @ $", " "), " ")
	rapid.Check(t, func(rt *rapid.T) {
		text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 8).Draw(rt, "text"), "")
		want := strings.TrimSpace(text)
		for _, source := range []string{escape(text), "- " + escape(text), "# " + escape(text), "| " + code(text) + " |\n|-|"} {
			if _, got := markupOf(fromMarkdown(t, source)); strings.TrimSpace(got) != want {
				rt.Fatalf("%q reads as %q, want %q", source, got, want)
			}
		}
	})
}

func TestClean(t *testing.T) {
	for text, want := range map[string]string{
		"näme 名前 \ufffd\n\tnext": "näme 名前 \ufffd\n\tnext",
		"a\r\nb\rc":              "a\nb\\x0dc",
		"\x1b[31m\x7f\xff":       `\x1b[31m\x7f\xff`,
		"\u009b\u202e\U000e0041": `\u009b\u202e\U000e0041`,
	} {
		if got := Clean(text); got != want {
			t.Errorf("Clean(%q) = %q, want %q", text, got, want)
		}
	}
}

func jsonValues(depth int) *rapid.Generator[any] {
	pieces := []string{"", " ", "\n", "\t", "a", "on", "no", "null", "1", "1e3", "0x1", "1:30", ": ", "#", "- ", "<<", "'", `"`, `\`, "\x1b", "\u202e", "\u0085", "\r", "\U000e0041"}
	texts := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 4), func(p []string) string { return strings.Join(p, "") })
	choices := []*rapid.Generator[any]{texts.AsAny(), rapid.SampledFrom([]any{nil, true, 0.0, -1.5, 2000000.0})}
	if depth > 0 {
		inner := jsonValues(depth - 1)
		choices = append(choices, rapid.SliceOfN(inner, 0, 3).AsAny(), rapid.MapOfN(texts, inner, 0, 3).AsAny())
	}
	return rapid.OneOf(choices...)
}

func TestOutputsAndJSONReadBackAsTheSameValue(t *testing.T) {
	values := jsonValues(3)
	rapid.Check(t, func(rt *rapid.T) {
		value := object{"value": values.Draw(rt, "value")}
		want, _ := json.Marshal(value)
		var document strings.Builder
		if err := JSON(&document, value); err != nil {
			rt.Fatal(err)
		}
		for text, decode := range map[string]func([]byte, any) error{
			strings.Join(yamlLines(value), "\n") + "\n": yaml.Unmarshal, document.String(): json.Unmarshal,
		} {
			var read any
			err := decode([]byte(text), &read)
			if got, _ := json.Marshal(read); err != nil || string(got) != string(want) || !isClean(text) {
				rt.Fatalf("%q reads as %s (%v), want %s", text, got, err, want)
			}
		}
	})
}
