package text_test

import (
	"strings"
	"testing"

	"github.com/runbook/runbook/engine/internal/text"
)

func TestPhrases(t *testing.T) {
	fields := []string{"id", "name", "names", "timeout"}
	for _, c := range [][2]string{
		{text.Count(1, "pod"), "1 pod"},
		{text.Count(0, "pod"), "0 pods"},
		{text.Fold(strings.Split("abcdef", ""), ","), "a,b,c,d,e,f"},
		{text.Fold(strings.Split("abcdefg", ""), ","), "a,b,c,d,e and 2 more"},
		{text.Suggest("tiemout", fields), `did you mean "timeout"?`},
		{text.Suggest("Names", fields), `did you mean "names"?`},
		{text.Suggest("xy", fields), "use one of id, name, names, timeout"},
		{text.Suggest("a", nil), "there are none to choose from here"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q; want %q", c[0], c[1])
		}
	}
}
