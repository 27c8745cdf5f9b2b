package spec

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/text"
)

// An Address is a step's key in parts, in which anyRound may stand for the round of a loop.
type Address []string

const anyRound = "*"

func (a Address) String() string { return strings.Join(a, ".") }

func (a Address) has(part string) bool { return slices.Contains(a, part) }

// Covers reports whether a key is that of the step, or of one inside it. Its undo and the guards
// of a runbook that it uses are not inside it.
func (a Address) Covers(key string) bool {
	parts := Address(strings.Split(key, "."))
	if len(parts) < len(a) {
		return false
	}
	inside := parts[len(a):]
	matches := slices.EqualFunc(a, parts[:len(a)], func(want, part string) bool { return want == part || want == anyRound })
	return matches && !inside.has(journal.UndoPart) && !inside.has(GuardPart)
}

// Precision is greater for a step inside another, and for one round than for all.
func (a Address) Precision() []int {
	return []int{len(a), -strings.Count(a.String(), anyRound)}
}

// A listing is a step as it is written, with the way to it.
type listing struct {
	address Address
	// path holds the steps around it, and then itself.
	path []waypoint
	// borrowed is set inside a runbook that is used.
	borrowed bool
}

// A waypoint is a step, and for a loop the index of its round in an address.
type waypoint struct {
	*Step
	round int
}

func (l listing) step() *Step { return l.path[len(l.path)-1].Step }

func (l listing) String() string { return fmt.Sprintf("%s (%s)", l.address, l.step().Name) }

// outline lists every step and guard of a runbook, and of those that it uses.
func outline(r *Runbook) []listing {
	return slices.Concat(listing{}.inner(r.Guards, GuardPart), listing{}.inner(r.Steps))
}

// inner lists steps that are inside this one, under those parts of a key, and all that is inside them.
func (l listing) inner(steps []*Step, parts ...string) (all []listing) {
	for i, s := range steps {
		in, at := l, waypoint{Step: s}
		in.address = slices.Concat(l.address, parts, Address{strconv.Itoa(i + 1)})
		if s.layout.ForEach != nil {
			in.address, at.round = append(in.address, anyRound), len(in.address)
		}
		in.path = append(slices.Clone(l.path), at)
		all = slices.Concat(all, []listing{in}, in.inner(s.Temporary, journal.TemporaryPart), in.inner(s.Undo, journal.UndoPart))
		if s.used != nil {
			in.borrowed = true
			all = append(all, in.inner(s.used.Guards, GuardPart)...)
		}
		all = append(all, in.inner(s.Steps)...)
	}
	return all
}

// A match is a step that a name stands for, with the rounds that the name picks.
type match struct {
	listing
	picked Address
	// rank is least for the match that is meant.
	rank int
}

// locate finds the one step that a name stands for. The name is a key, or ids and names with " > "
// between them, each of a step somewhere inside the one before. After a loop's, [2] picks a round.
func locate(name string, steps []listing) (listing, Address, error) {
	var matches []match
	for _, l := range steps {
		if m, matched := l.match(name); matched {
			matches = append(matches, m)
		}
	}
	if matches == nil {
		return listing{}, nil, noSuchStep(name, steps)
	}
	best := slices.MinFunc(matches, func(a, b match) int { return a.rank - b.rank })
	var rivals []string
	for _, m := range matches {
		if m.rank == best.rank {
			rivals = append(rivals, m.String())
		}
	}
	if len(rivals) > 1 {
		return listing{}, nil, fmt.Errorf("%q stands for the steps %s; give its key, or put a step around it first, as in \"OUTER > %s\"", name, text.Fold(rivals, ", "), name)
	}
	return best.listing, best.picked, nil
}

// The ranks of a match.
const (
	byKeyOrID = iota
	byName
	inUsedRunbook
)

const nesting = " > "

func (l listing) match(name string) (match, bool) {
	m := match{listing: l}
	m.picked = l.byKey(name)
	if m.picked != nil {
		return m, true
	}
	m.picked = l.byPath([]string{name}) // a name may itself hold " > "
	if m.picked == nil {
		m.picked = l.byPath(strings.Split(name, nesting))
	}
	if name != l.step().ID {
		m.rank = byName
	}
	if l.borrowed {
		m.rank += inUsedRunbook
	}
	return m, m.picked != nil
}

var (
	roundNumber = regexp.MustCompile(`^[1-9][0-9]*$`)
	roundSuffix = regexp.MustCompile(`^(.*\S)\s*\[([1-9][0-9]*)\]$`)
)

// byKey returns the address that a key picks, or nil if it is not this step's.
func (l listing) byKey(key string) Address {
	parts := Address(strings.Split(key, "."))
	if l.step().layout.ForEach != nil && len(parts) == len(l.address)-1 {
		parts = append(parts, anyRound)
	}
	fits := func(own, part string) bool { return own == part || own == anyRound && roundNumber.MatchString(part) }
	if !slices.EqualFunc(l.address, parts, fits) {
		return nil
	}
	return parts
}

// byPath returns the address that those names pick, or nil unless they lead to this step.
func (l listing) byPath(names []string) Address {
	picked := slices.Clone(l.address)
	for i, at := range slices.Backward(l.path) {
		round, named := at.answersTo(strings.TrimSpace(names[len(names)-1]))
		if !named && i == len(l.path)-1 {
			return nil
		}
		if !named {
			continue
		}
		if round != "" {
			picked[at.round] = round
		}
		names = names[:len(names)-1]
		if len(names) == 0 {
			return picked
		}
	}
	return nil
}

// answersTo reports whether a name is the step's, and returns the round that it picks, if any.
func (w waypoint) answersTo(name string) (round string, _ bool) {
	is := func(name string) bool { return name != "" && (name == w.ID || name == w.Name) }
	if parts := roundSuffix.FindStringSubmatch(name); parts != nil && w.layout.ForEach != nil && is(parts[1]) {
		return parts[2], true
	}
	return "", is(name)
}

// noSuchStep says which part of a name is at fault.
func noSuchStep(name string, steps []listing) error {
	var known []string
	for _, l := range steps {
		known = append(known, l.step().Name, l.step().ID)
	}
	known = slices.DeleteFunc(union(known), func(name string) bool { return name == "" })
	for part := range strings.SplitSeq(name, nesting) {
		part = strings.TrimSpace(part)
		if slices.ContainsFunc(steps, func(l listing) bool { return l.byPath([]string{part}) != nil }) {
			continue
		}
		if parts := roundSuffix.FindStringSubmatch(part); parts != nil && slices.Contains(known, parts[1]) {
			return fmt.Errorf("the step %q has no forEach; put [%s] after the loop's name, as in \"LOOP[%[2]s] > %[1]s\"", parts[1], parts[2])
		}
		if nearest := text.Nearest(part, known); nearest != "" {
			return fmt.Errorf("no step has the id, name or key %q; did you mean %q?", part, nearest)
		}
		return fmt.Errorf("no step has the id, name or key %q; a name is given as the runbook has it, with any ${{ }}", part)
	}
	return fmt.Errorf("the steps of %q are not inside each other; name the outermost first", name)
}
