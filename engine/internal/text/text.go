// Package text phrases what every message has in common: counts, long lists
// and suggestions. It knows nothing of clusters or runbooks.
package text

import (
	"fmt"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
)

// Count gives "1 pod" or "3 pods".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Few is how many items a line usually names.
const Few = 5

// Fold joins the first few items and counts the rest.
func Fold(items []string, separator string) string { return FoldAfter(Few, items, separator) }

// FoldAfter is Fold for any number of items. It never counts a single one.
func FoldAfter(shown int, items []string, separator string) string {
	if len(items) <= shown+1 {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], separator), len(items)-shown)
}

// Nearest returns the candidate that word most likely misspells, or "".
func Nearest(word string, candidates []string) string {
	if len(word) > 256 {
		return ""
	}
	best, least := "", max(2, len(word)/3)+1
	for _, candidate := range candidates {
		distance := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(candidate))
		// Of two that are as near, one that only goes on from word is the likelier.
		completes := distance == least && best != "" && strings.HasPrefix(candidate, word)
		if (distance < least || completes) && distance < len(candidate) {
			best, least = candidate, distance
		}
	}
	return best
}

// Suggest says what to write in place of word: the nearest candidate, or all.
func Suggest(word string, candidates []string) string {
	if nearest := Nearest(word, candidates); nearest != "" {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	if len(candidates) == 0 {
		return "there are none to choose from here"
	}
	if len(candidates) > 30 {
		return "use one of " + Fold(candidates, ", ")
	}
	return "use one of " + strings.Join(candidates, ", ")
}

// OptionalDuration writes a duration for a record, and zero as nothing.
func OptionalDuration(d time.Duration) string {
	if d == 0 {
		return ""
	}
	return d.String()
}

// ParseDuration reads what OptionalDuration wrote.
func ParseDuration(text string) time.Duration {
	d, _ := time.ParseDuration(text) // nothing is zero
	return d
}

// Shorten cuts a text to that many characters, and marks the cut.
func Shorten(text string, most int) string {
	if characters := []rune(text); len(characters) > most {
		return string(characters[:most-1]) + "…"
	}
	return text
}
