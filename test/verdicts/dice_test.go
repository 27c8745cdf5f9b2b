package verdicts

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
)

// tree is an object in a manifest or a runbook.
type tree = map[string]any

// dice draw a scenario. Each part has its own, so that a change to how one part
// is drawn leaves the others as they were.
type dice struct{ *rand.Rand }

type part uint64

const (
	clusterPart part = iota
	runbookPart
	eventPart
	detailPart
	procedurePart
	poolPart
	openShiftPart
)

func diceFor(seed int, p part) dice {
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], uint64(seed))
	binary.LittleEndian.PutUint64(key[8:], uint64(p))
	return dice{rand.New(rand.NewChaCha8(key))}
}

func (d dice) percent(chance int) bool { return d.IntN(100) < chance }

func (d dice) between(low, high int) int { return low + d.IntN(high-low+1) }

func oneOf[T any](d dice, options ...T) T { return options[d.IntN(len(options))] }

// someOf draws between one and most of the options, in their order.
func someOf[T any](d dice, most int, options []T) (some []T) {
	picked := d.Perm(len(options))[:d.between(1, min(most, len(options)))]
	slices.Sort(picked)
	for _, i := range picked {
		some = append(some, options[i])
	}
	return some
}

// A choice is an option with a weight.
type choice[T any] struct {
	weight int
	option T
}

func weighted[T any](d dice, choices []choice[T]) T {
	var options []T
	for _, c := range choices {
		options = append(options, slices.Repeat([]T{c.option}, c.weight)...)
	}
	return oneOf(d, options...)
}
