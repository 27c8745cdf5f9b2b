package yamltext

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestJSONEscapesCountOnlyInDoubleQuotes(t *testing.T) {
	const text = "# \"\\/\n--- \né: \"a\u2028b\"\n" + `json: {"a\/b": "\/\\/\"\ud83d\ude42"}
anchored: &a "x\/
  \/y"
single: '"\/"'
plain: s/\/a"\/"/
block: |
  {"a": "\/\ud83d\ude42"}
`
	roots, fault := Parse(text)
	if fault != nil {
		t.Fatal(fault)
	}
	var got map[string]any
	if err := roots[0].Decode(&got); err != nil {
		t.Fatal(err)
	}
	want := map[string]any{
		"é": "a\u2028b", "json": map[string]any{"a/b": `/\/"🙂`}, "anchored": "x/ /y",
		"single": `"\/"`, "plain": `s/\/a"\/"/`, "block": `{"a": "\/\ud83d\ude42"}` + "\n",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAFaultHasItsOwnLine(t *testing.T) {
	for name, c := range map[string]struct {
		text string
		line int
		want string
	}{
		"after an escape":    {"a: \"\\/\"\nb:\n  c: 1\n\td: 2\ne: 3\n", 4, "a tab"},
		"with CR alone":      {"a:\r  b: 1\r\tc: 2\r", 3, "a tab"},
		"a comment as in Go": {"// Mine.\n{\"a\": 1}\n", 1, "such a comment"},
		"in Latin-1":         {"a: 1\nb: caf\xe9 noir\nc: 2\n", 2, "save the file as UTF-8"},
		"an unknown escape":  {"a: 1\nb: \"\\d\"\n", 2, "unknown escape"},
		"in a large text":    {"a:\n" + strings.Repeat("  - "+strings.Repeat("x", 1000)+"\n", 10_000) + "\t- y\nb: 1\n", 10_002, "a tab"},
	} {
		if _, fault := Parse(c.text); fault == nil || fault.Line != c.line || !strings.Contains(fault.Message, c.want) {
			t.Errorf("%s: got %+v, want %q on line %d", name, fault, c.want, c.line)
		}
	}
}
