//go:build unix

package snapshot

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/test/capped"
)

// doubling returns anchors that each stand for the one before, twice.
func doubling(first, next string) string {
	text := "a0: &a0 " + first + "\n"
	for i := range 40 {
		text += fmt.Sprintf("a%d: &a%[1]d "+next+"\n", i+1, i)
	}
	return text
}

// padding is items of the given size in all.
func padding(size int) string {
	return strings.Repeat("- {apiVersion: v1, kind: Secret, data: {a: "+strings.Repeat("x", 1<<16)+"}}\n", size>>16)
}

const (
	anchoredItem = "kind: List\nitems:\n- &node {apiVersion: v1, kind: Node, metadata: {name: a}}\n"
	aliasItem    = "- {<<: *node, metadata: {name: b}}\n"
)

func TestPastALimitComesARefusal_Full(t *testing.T) {
	const nesting, aliases, size = "values nest more than 200 deep", "aliases expand to more than 32 MiB", "what starts here is larger than the limit of 16 MiB"
	// Each file is its head, its body so many times, and its tail.
	for name, c := range map[string]struct {
		head, body string
		times      int
		tail, want string
	}{
		"nesting":                  {"a: 1\nb: ", "[", 300, strings.Repeat("]", 300), "line 2: " + nesting},
		"unclosed nesting":         {"a: 1\nb: ", "[", 1 << 20, "", "line 2: " + nesting},
		"unclosed nesting in JSON": {`{"items":` + "\n[", "[", 1 << 20, "", "line 2: " + nesting},
		"alias of itself":          {head: "a: &a [*a]", want: nesting},
		"merge of itself":          {head: "a: &a {<<: *a}", want: nesting},
		"aliases":                  {head: doubling("[x]", "[*a%[2]d, *a%[2]d]"), want: aliases},
		"merge keys":               {head: doubling("{x: 1}", "{<<: [*a%[2]d, *a%[2]d]}"), want: aliases},
		"aliases of text":          {"a: &a " + strings.Repeat("x", 1<<20) + "\nb: [", "*a,", 100_000, "]", aliases},
		"aliases of a key":         {"a: &a {? " + strings.Repeat("x", 1<<20) + ": 1}\nb: [", "*a,", 100_000, "]", aliases},
		"aliases over many items":  {"items:\n", "- {apiVersion: v1, kind: Secret, a: &a " + strings.Repeat("x", 1000) + ", b: [" + strings.Repeat("*a,", 1000) + "]}\n", 100, "", aliases},
		"a line":                   {"a: 1\nb: ", "x", MaxItemSize, "", "line 2: " + size},
		"an item":                  {anchoredItem + "- a:\n", "  - x\n", MaxItemSize / 6, "", "line 4: " + size},
		"a document":               {"a:\n", "- x\n", MaxItemSize / 4, "", "line 1: " + size},
		"an item in JSON":          {"[null,\n{\"a\":[", "1,\n", MaxItemSize / 3, "1]}]", "line 2: " + size},
		"a document in JSON":       {"\n{", `"a":"` + strings.Repeat("x", 1<<20) + `",`, 17, `"b":1}`, "line 2: " + size},
		"white space in JSON":      {"[", " ", MaxItemSize, "]", size},
		"items":                    {"[", "null,", MaxItems, "null]", "more than the limit of 2000000 objects"},
		"shared anchors":           {anchoredItem, padding(1 << 20), MaxUnsplit >> 20, aliasItem, "over 16 MiB, the anchor must be in the same item"},
		"a tab in a large file":    {anchoredItem + "\ta: b\n", padding(1 << 20), MaxUnsplit>>20 + 1, "", "line 4, item 1: the line is indented with a tab"},
	} {
		t.Run(name, func(t *testing.T) {
			capped.Run(t, func() {
				if _, err := Load(file(t, c.head+strings.Repeat(c.body, c.times)+c.tail)); err == nil || !strings.Contains(err.Error(), c.want) {
					t.Errorf("got %.500v; want %q", err, c.want)
				}
			})
		})
	}
}

func TestATooLargeFileIsRefusedUnread(t *testing.T) {
	capped.Run(t, func() {
		path := file(t, "")
		must(0, os.Truncate(path, MaxFileSize+1)) // takes no room
		if _, err := Load(path); !errors.Is(err, errFileSize) {
			t.Errorf("a file: %v", err)
		}
		if _, err := io.ReadAll(&boundedReader{strings.NewReader("12345"), 4}); !errors.Is(err, errFileSize) {
			t.Errorf("a pipe: %v", err)
		}
	})
}

func TestWithinTheLimitsAFileIsRead(t *testing.T) {
	const nodes = `{"apiVersion":"v1","kind":"Node","metadata":{"name":"a"}},{"apiVersion":"v1","kind":"Node","metadata":{"name":"b"}}`
	for name, text := range map[string]func() string{
		"shared anchors": func() string { return anchoredItem + padding(MaxUnsplit-1<<16) + aliasItem },
		"large items in JSON": func() string {
			return `{"kind":"List","items":[` + strings.Repeat(`{"apiVersion":"v1","kind":"Secret","a":"`+strings.Repeat("x", MaxItemSize-100)+`"},`, 2) + nodes + "]}"
		},
	} {
		t.Run(name, func(t *testing.T) {
			capped.Run(t, func() {
				if got := names(t, must(Load(file(t, text()))), cluster.Query{Resource: cluster.Nodes}); got != "a b" {
					t.Errorf("nodes = %q", got)
				}
			})
		})
	}
}
