package effect

import (
	"strings"
	"sync"

	"github.com/runbook/runbook/engine/internal/journal"
)

const (
	// maxOutput is how many bytes of one stream an action gives.
	maxOutput = 64 << 10
	// tailRoom is how many are held. The rest show a secret that the cut would split.
	tailRoom = 2 * maxOutput
	// startCut opens an output that has lost its start.
	startCut = "[earlier output was cut]\n"
)

// A tail holds the end of what is written to it. A command that is cut off may still be
// writing while it is read.
type tail struct {
	mu   sync.Mutex
	held []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.held = append(t.held, p[max(0, len(p)-tailRoom):]...)
	if len(t.held) > 2*tailRoom {
		t.held = append(t.held[:0], t.held[len(t.held)-tailRoom:]...)
	}
	return len(p), nil
}

// text returns at most maxOutput bytes of valid UTF-8, which start with no part of a secret.
func (t *tail) text(secrets *journal.Secrets) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	whole := strings.ToValidUTF8(string(t.held), "?")
	if len(t.held) <= maxOutput {
		return whole
	}
	kept := lastBytes(whole, maxOutput-len(startCut))
	// What is left of a split secret is masked in the whole text, and not in the kept one.
	for masked := secrets.Mask(whole); ; {
		extra := len(withoutCommonEnd(secrets.Mask(kept), masked))
		if extra == 0 || kept == "" {
			return startCut + kept
		}
		kept = lastBytes(kept, max(0, len(kept)-extra))
	}
}

// lastBytes returns the whole characters in the last n bytes of a valid text.
func lastBytes(text string, n int) string {
	return strings.ToValidUTF8(text[max(0, len(text)-n):], "")
}

func withoutCommonEnd(text, other string) string {
	for text != "" && other != "" && text[len(text)-1] == other[len(other)-1] {
		text, other = text[:len(text)-1], other[:len(other)-1]
	}
	return text
}

// lastWords returns the last lines of an output, for a message. It masks before it cuts.
func lastWords(secrets *journal.Secrets, output string) string {
	const lines, bytes = 10, 1000
	whole := strings.TrimSpace(secrets.Mask(output))
	all := strings.Split(lastBytes(whole, bytes), "\n")
	end := strings.Join(all[max(0, len(all)-lines):], "\n")
	if end != whole {
		return "..." + end
	}
	return end
}

// withOutput adds the end of an output to a message, if there is any.
func withOutput(secrets *journal.Secrets, message, name, output string) string {
	if end := lastWords(secrets, output); end != "" {
		return message + "; " + name + ":\n" + end
	}
	return message
}
