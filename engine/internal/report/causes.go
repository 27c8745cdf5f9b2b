package report

import (
	"slices"
	"strings"
)

// causes holds the lines that have said what went wrong, so that progress says each once.
type causes map[string]bool

func (c causes) add(message string) {
	for line := range strings.SplitSeq(message, "\n") {
		c[line] = true
	}
}

// news returns the lines of a reason that do more than name the step of a known cause, and adds them.
func (c causes) news(reason string) string {
	lines := slices.DeleteFunc(strings.Split(reason, "\n"), func(line string) bool {
		_, cause, named := strings.Cut(line, " failed: ")
		return c[line] || named && c[cause]
	})
	c.add(reason)
	return strings.Join(lines, "\n")
}
