package effect

import (
	"io"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/runbook/runbook/engine/internal/journal"
)

func TestATailKeepsTheEndInBoundedMemory(t *testing.T) {
	for name, c := range map[string]struct {
		piece string
		times int
		cut   bool
	}{
		"as much as fits":        {"x", maxOutput, false},
		"one byte more":          {"x", maxOutput + 1, true},
		"wide characters":        {"€", maxOutput, true},
		"one huge write":         {strings.Repeat("ab", 5*maxOutput), 1, true},
		"many writes":            {strings.Repeat("ab", 1000), 1000, true},
		"bytes that are no text": {"a\xff", maxOutput, true},
	} {
		var out tail
		for range c.times {
			_, _ = io.WriteString(&out, c.piece)
		}
		text := out.text(nil)
		kept, marked := strings.CutPrefix(text, startCut)
		whole := strings.ToValidUTF8(strings.Repeat(c.piece, c.times), "?")
		if marked != c.cut || len(text) > maxOutput || len(text) < maxOutput-utf8.UTFMax || !utf8.ValidString(text) || !strings.HasSuffix(whole, kept) {
			t.Errorf("%s: got %d bytes that start with %q", name, len(text), text[:40])
		}
		if len(out.held) > 2*tailRoom {
			t.Errorf("%s: %d bytes are held", name, len(out.held))
		}
	}
}

func TestNoCutLeavesPartOfASecret(t *testing.T) {
	const secret = "QRSTUV\nWXYZ"
	var secrets journal.Secrets
	secrets.Add(secret)
	for shift := range 2 * len(secret) {
		var out tail
		_, _ = io.WriteString(&out, strings.Repeat("-", 100)+secret+secret+strings.Repeat("-", maxOutput-len(startCut)-shift))
		for name, shown := range map[string]string{
			"an output":        secrets.Mask(out.text(&secrets)),
			"a long message":   lastWords(&secrets, secret+strings.Repeat("-", 1000-shift)),
			"a tall message":   lastWords(&secrets, secret+strings.Repeat("\n-", shift)),
			"a command's line": showCommand(&secrets, []string{strings.Repeat("-", 120-shift) + secret}),
		} {
			if strings.ContainsAny(shown, "QRSTUVWXYZ") {
				t.Errorf("%s shows %q", name, strings.Trim(shown, "-"))
			}
		}
	}
}
