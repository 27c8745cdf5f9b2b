package report

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/runbook/runbook/engine/internal/journal"
)

// loops holds the keys of a run's loops. A journal of an earlier release names none.
type loops map[string]bool

func loopsOf(steps []journal.Step) loops {
	all := loops{}
	for _, s := range steps {
		all.learn(s)
	}
	return all
}

func (l loops) learn(s journal.Step) {
	for _, key := range s.Loops {
		l[key] = true
	}
}

// anyRound gives "4.*.2" for "4.17.2", which is the same for that step in each round.
func (l loops) anyRound(key string) string {
	parts := strings.Split(key, ".")
	blurred := slices.Clone(parts)
	for i := 1; i < len(parts); i++ {
		if l[strings.Join(parts[:i], ".")] {
			blurred[i] = "*"
		}
	}
	return strings.Join(blurred, ".")
}

var namedStep = regexp.MustCompile(`\bstep (\d+(?:\.\w+)*)(?: \([^()]*\))?`)

// likeness is the same for sentences that differ only in the rounds that they speak of.
func (l loops) likeness(sentence string) string {
	return namedStep.ReplaceAllStringFunc(sentence, func(step string) string {
		return "step " + l.anyRound(namedStep.FindStringSubmatch(step)[1])
	})
}

// keyOf returns the key of one step, or that of alike ones in any round.
func (l loops) keyOf(first string, n int) string {
	if n == 1 {
		return first
	}
	return l.anyRound(first)
}

// grouped gathers the items that have the same likeness, in the order of their first.
func grouped[T any, K comparable](items []T, likeness func(T) K) (groups [][]T) {
	at := map[K]int{}
	for _, item := range items {
		key := likeness(item)
		if _, seen := at[key]; !seen {
			at[key], groups = len(groups), append(groups, nil)
		}
		groups[at[key]] = append(groups[at[key]], item)
	}
	return groups
}

// distinct returns each different word that the items give.
func distinct[T any](items []T, wordOf func(T) string) []string {
	var words tally
	for _, item := range items {
		if word := wordOf(item); word != "" {
			words.add(word)
		}
	}
	return words.names
}

// commonName gives "Drain … gently" for "Drain a gently" and "Drain b gently".
func commonName(names []string) string {
	if len(names) <= 1 {
		return strings.Join(names, "")
	}
	first := strings.Fields(names[0])
	head, tail, shortest := len(first), len(first), len(first)
	for _, name := range names[1:] {
		words := strings.Fields(name)
		shortest = min(shortest, len(words))
		for head > 0 && (head > len(words) || !slices.Equal(first[:head], words[:head])) {
			head--
		}
		for tail > 0 && (tail > len(words) || !slices.Equal(first[len(first)-tail:], words[len(words)-tail:])) {
			tail--
		}
	}
	tail = min(tail, shortest-head)
	if head+tail == 0 {
		return names[0] + ", …"
	}
	return strings.Join(slices.Concat(first[:head], []string{"…"}, first[len(first)-tail:]), " ")
}

// times is empty for one.
func times(n int) string {
	if n == 1 {
		return ""
	}
	return fmt.Sprint("×", n)
}
