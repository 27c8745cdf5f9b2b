package yamltext_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/runbook/runbook/engine/internal/yamltext"
)

func TestRewrite(t *testing.T) {
	for name, c := range map[string]struct{ text, wanted, want string }{
		"a key goes to the end of its map": {
			"# top\nz:\n    keep: '1'   # why\n\n# about a\na: 010\n", `{z: {keep: "1", new: {k: ""}}, a: 8}`,
			"# top\nz:\n    keep: '1'   # why\n    new:\n      k: \"\"\n\n# about a\na: 010\n"},
		"nothing to do":          {"a:   1 # c", `{a: 1}`, "a:   1 # c"},
		"no text":                {"", `{a: {b: 1}}`, "a:\n  b: 1\n"},
		"only comments":          {"# one\n\n# two", `{a: 1}`, "# one\n\n# two\na: 1\n"},
		"a null":                 {"--- # c\nnull\n", `{a: 1}`, "# c\na: 1\n"},
		"no last line end":       {"a: 1", `{a: 1, b: 2}`, "a: 1\nb: 2\n"},
		"a mark and CRLF":        {"\uFEFFa: 1\r\n", `{a: 1, b: {c: 2}}`, "\uFEFFa: 1\r\nb:\r\n  c: 2\r\n"},
		"markers":                {"---\na: 1\n...\n", `{a: 1, b: 2}`, "---\na: 1\nb: 2\n...\n"},
		"a value keeps its note": {"a: 1 # note\nb: 2\n", `{a: 3, b: 2}`, "a: 3 # note\nb: 2\n"},
		"an empty key is filled": {"a: # note\nb: {}\n", `{a: {x: 1}, b: {x: 1}}`, "a: # note\n  x: 1\nb:\n  x: 1\n"},
		"a removed key's comments stay": {
			"a: # one\n  # two\n  b: 1 # three\nc: 2\n", `{c: 2}`, "# one\n  # two\n# three\nc: 2\n"},
		"the last key goes": {"# c\na: 1\n", `{}`, "# c\n"},
		"a list at its key's indent": {
			"l:\n- k: a\n  v: b\n# end\nm: 1\n", `{l: [{k: a, v: b}, {k: c}], m: 1}`, "l:\n- k: a\n  v: b\n- k: c\n# end\nm: 1\n"},
		"an item goes, and one comes": {
			"l:\n  - a\n  # about b\n  - b\n  - c\n", `{l: [a, new, b]}`, "l:\n  - a\n  - new\n  # about b\n  - b\n"},
		"an item's first key": {"l:\n- k: a\n  v: b\n", `{l: [{v: b}]}`, "l:\n- v: b\n"},
		"braces stay":         {"a: {z: 1, b: 'x'} # c\n", `{a: {z: 1, b: x, c: [2]}}`, "a: {z: 1, b: 'x', c: [2]} # c\n"},
		"JSON stays":          {`{"z": 1, "a": null}`, `{z: 1, a: null, b: {c: "on"}}`, `{"z": 1, "a": null, "b": {"c": "on"}}` + "\n"},
		"a string that ends like a comment": {
			"a:\n  s: |\n    x\n    # y\n", `{a: {s: "x\n# y\n", t: 1}}`, "a:\n  s: |\n    x\n    # y\n  t: 1\n"},
		"text stays text": {"", `{a: "yes", b: "1.10", c: "", d: "null", "on": "x\ny"}`,
			"a: \"yes\"\nb: \"1.10\"\nc: \"\"\nd: \"null\"\n\"on\": \"x\\ny\"\n"},
		"an alias does not follow its anchor": {
			"a: &s\n  x: 1\nb: *s\n", `{a: {x: 1, z: 2}, b: {x: 1}}`, "a: &s\n  x: 1\n  z: 2\nb:\n  x: 1\n"},
		"an alias is written out in its anchor's order and spelling": {
			"a: &s\n  z: &n 0x1F\n  w: y\nb: *s\nc: *n\n", `{a: {z: 31, w: y}, b: {z: 31, w: y, k: 1}, c: 31}`,
			"a: &s\n  z: &n 0x1F\n  w: y\nb:\n  z: 0x1F\n  w: y\n  k: 1\nc: *n\n"},
		"an anchor does not follow its alias": {
			"a: &s\n  x: 1\nb: *s\n", `{a: {x: 1}, b: {x: 2}}`, "a: &s\n  x: 1\nb:\n  x: 2\n"},
		"a merged key is overridden": {
			"a: &s {x: 1}\nb:\n  <<: *s\n", `{a: {x: 1}, b: {x: 2}}`, "a: &s {x: 1}\nb:\n  <<: *s\n  x: 2\n"},
		"a merge does not follow its anchor": {
			"a: &s\n  x: 1\nb:\n  <<: *s\n  k: v\n", `{a: {x: 1, z: 2}, b: {x: 1, k: v}}`, "a: &s\n  x: 1\n  z: 2\nb:\n  k: v\n  x: 1\n"},
	} {
		wanted, err := yamltext.Settings(c.wanted)
		if err != nil {
			t.Fatal(err)
		}
		got, err := yamltext.Rewrite(c.text, wanted)
		if err != nil || got != c.want {
			t.Errorf("%s: %v\n%s", name, err, cmp.Diff(c.want, got))
		}
	}
}

func TestRewriteRefusesWithTheLine(t *testing.T) {
	for text, want := range map[string]string{
		"a: 1\nb: [\nc: 2\n":        "line ",
		"a: 1\n\tb: 2\n":            "line 2: ",
		"a: 1\nb: 2\na: 3\n":        `line 3: the key "a" is already on line 1`,
		"a: 1\n---\nb: 2\n":         "line 3: a second document",
		"# c\n- a\n":                "line 2: this is not a map",
		"a: &a [*a]\n":              "line 1: with its aliases expanded",
		"k: 1\na: &s 1\nkept: *s\n": "line 2 cannot be changed",
	} {
		_, err := yamltext.Rewrite(text, map[string]any{"k": 1, "kept": 1})
		if err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: want an error that starts with %q, got %v", text, want, err)
		}
	}
}
