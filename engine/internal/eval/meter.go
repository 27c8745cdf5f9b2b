package eval

import (
	"fmt"
	"math"

	"github.com/expr-lang/expr/ast"
)

const (
	// MaxCost is how much work one evaluation may do. Going over a list's element,
	// or over bytesPerUnit of text, costs 1, and a round of a predicate stepCost.
	MaxCost = 50_000_000
	// MaxTotalCost is how much the evaluations that share a Budget may do together.
	MaxTotalCost = 10 * MaxCost
	// MaxSize is the greatest Size that a value may have.
	MaxSize = MaxCost * bytesPerUnit

	bytesPerUnit = 4
	stepCost     = 10
	valueCost    = 4

	// These names cannot be written in an expression.
	meterName       = "the meter"
	inheritanceName = "the inheritance"
)

var (
	errCost  = fmt.Errorf("the expression costs more than the limit of %d operations; narrow its lists, or split it", MaxCost)
	errTotal = fmt.Errorf("the runbook's expressions together cost more than the limit of %d operations; narrow its loops, or give one step many targets", MaxTotalCost)
)

// A Budget adds up the cost of many evaluations, which fail once it passes
// MaxTotalCost. It is not safe for concurrent use.
type Budget struct{ spent int }

// IsSpent reports whether the limit is passed.
func (b *Budget) IsSpent() bool { return b != nil && b.spent > MaxTotalCost }

// Size estimates the bytes that an evaluation's result takes, counting what it
// holds twice twice.
func Size(result any) int {
	m := meter{left: math.MaxInt}
	m.weigh(result)
	return (math.MaxInt - m.left) * bytesPerUnit
}

// A meter stops an evaluation that would take too much time or memory. Its
// methods panic, which is how an evaluation fails.
type meter struct{ left int }

// metered charges for a node's value.
func metered(cost func(*meter, any), node ast.Node) ast.Node {
	return meteredCall(func(m *meter, a ...any) any {
		cost(m, a[0])
		return a[0]
	}, node)
}

// meteredCall calls a function that charges for its own work.
func meteredCall(function func(m *meter, args ...any) any, arguments ...ast.Node) ast.Node {
	return call(func(a ...any) any { return function(a[0].(*meter), a[1:]...) },
		append([]ast.Node{&ast.IdentifierNode{Value: meterName}}, arguments...)...)
}

func (m *meter) charge(cost int) {
	m.left -= cost
	if m.left < 0 {
		panic(errCost)
	}
}

func (m *meter) step(any) { m.charge(stepCost) }

// scan charges for going over a value once.
func (m *meter) scan(value any) { m.charge(length(value)) }

// read charges for going over a value if it is text.
func (m *meter) read(value any) {
	if _, isText := value.(string); isText {
		m.scan(value)
	}
}

// square charges for comparing each element of a list with every other.
func (m *meter) square(value any) { m.charge(length(value) * length(value) / 4) }

// weigh charges for all that a value holds, so that a small value cannot stand
// for a huge one by holding the same thing many times.
func (m *meter) weigh(value any) {
	m.charge(valueCost)
	switch value := value.(type) {
	case string:
		m.scan(value)
	case []int:
		m.charge(len(value) * valueCost)
	case []string:
		for _, inner := range value {
			m.charge(valueCost + len(inner)/bytesPerUnit)
		}
	case []any:
		for _, inner := range value {
			m.weigh(inner)
		}
	case map[string]any:
		for key, inner := range value {
			m.charge(len(key) / bytesPerUnit)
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
	case map[string]any:
		return 1 + len(value)*stepCost
	}
	return 1
}
