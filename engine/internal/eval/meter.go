package eval

import (
	"fmt"

	"github.com/expr-lang/expr/ast"
)

const (
	// MaxCost is how much work one evaluation may do. Looking at one value, or at
	// bytesPerUnit of text, costs 1, and a round of a predicate costs stepCost.
	MaxCost      = 50_000_000
	bytesPerUnit = 4
	stepCost     = 10

	// meterName cannot be written in an expression.
	meterName = "the meter"
)

// A meter stops an evaluation that would take too much time or memory.
type meter struct{ left int }

func metered(cost func(*meter, any), node ast.Node) ast.Node {
	return call(func(a ...any) any {
		cost(a[0].(*meter), a[1])
		return a[1]
	}, &ast.IdentifierNode{Value: meterName}, node)
}

func (m *meter) charge(cost int) {
	if m.left -= cost; m.left < 0 {
		panic(fmt.Errorf("the expression costs more than the limit of %d operations; narrow its lists, or split it", MaxCost))
	}
}

func (m *meter) step(any) { m.charge(stepCost) }

// scan charges for going over a value once.
func (m *meter) scan(value any) { m.charge(length(value)) }

// square charges for comparing each element of a list with every other.
func (m *meter) square(value any) { m.charge(length(value) * length(value) / 4) }

// weigh charges for all that a value holds, so that a small value cannot stand
// for a huge one by holding the same thing many times.
func (m *meter) weigh(value any) {
	m.scan(value)
	switch value := value.(type) {
	case []any:
		for _, inner := range value {
			m.weigh(inner)
		}
	case map[string]any:
		for _, inner := range value {
			m.weigh(inner)
		}
	}
}

func length(value any) int {
	switch value := value.(type) {
	case string:
		return 1 + len(value)/bytesPerUnit
	case []any:
		return 1 + len(value)
	case []string:
		return 1 + len(value)
	case []int:
		return 1 + len(value)
	}
	return 1
}
