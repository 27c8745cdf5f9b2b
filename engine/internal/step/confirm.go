package step

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/runbook/runbook/engine/internal/change"
	"github.com/runbook/runbook/engine/internal/cluster"
	"github.com/runbook/runbook/engine/internal/text"
)

// Confirm reads objects for later steps.
type Confirm struct {
	Target
	Count   *Count        `json:"count" doc:"How many objects there must be: a number, \">=2\", or {min, max}."`
	Fields  []change.Path `json:"fields" doc:"Fields that the served schema must have."`
	Restore []change.Path `json:"restore" doc:"Fields that an operator will change on the run's behalf; undo puts today's values back."`
}

// A Count is a range of numbers.
type Count struct {
	Min int  `json:"min" doc:"The fewest that there may be."`
	Max *int `json:"max" doc:"The most that there may be."`
}

// Parse reads "2", ">=2" or "<=2".
func (c *Count) Parse(s string) error {
	number := strings.TrimLeft(s, "<>= ")
	n, err := strconv.ParseUint(number, 10, 31)
	switch relation := strings.TrimSpace(strings.TrimSuffix(s, number)); {
	case err == nil && relation == "":
		c.Min, c.Max = int(n), new(int(n))
	case err == nil && relation == ">=":
		c.Min = int(n)
	case err == nil && relation == "<=":
		c.Max = new(int(n))
	default:
		return fmt.Errorf(`%q is not a count; write 2, ">=2", "<=2" or {min: 1, max: 2}`, s)
	}
	return nil
}

func (c Count) String() string {
	switch {
	case c.Max == nil:
		return fmt.Sprintf("at least %d", c.Min)
	case *c.Max == c.Min:
		return strconv.Itoa(c.Min)
	}
	return fmt.Sprintf("%d to %d", c.Min, *c.Max)
}

// Run implements Action.
func (c *Confirm) Run(ctx context.Context, r Runner) (Outputs, error) {
	c.Optional = c.Optional || c.Count != nil && c.Count.Min == 0
	objects, err := c.find(ctx, r)
	if err != nil {
		return nil, err
	}
	outputs := Outputs{"objects": plain(objects)}
	if n := len(objects); c.Count != nil && (n < c.Count.Min || c.Count.Max != nil && n > *c.Count.Max) {
		return outputs, unmet("found %s [%s], but there must be %s", text.Count(n, "object"), text.Fold(sortedNames(objects), ", "), c.Count)
	}
	for _, object := range objects {
		var fields []change.Field
		for _, path := range c.Restore {
			fields = append(fields, change.Field{Path: path, Before: path.Get(object.Object.Object)})
		}
		if fields != nil {
			r.Restores(object.ref, fields)
		}
	}
	checked := map[cluster.Resource]bool{}
	for _, object := range objects {
		if resource := object.ref.Resource; c.Fields != nil && !checked[resource] && err == nil {
			checked[resource], err = true, c.checkFields(ctx, r, resource)
		}
	}
	return outputs, err
}

func (c *Confirm) checkFields(ctx context.Context, r Runner, resource cluster.Resource) error {
	schema, err := r.Schema(ctx, resource)
	if err != nil {
		return err
	}
	if schema == nil {
		return fmt.Errorf("the schema of %s is %w", resource.Name(), cluster.ErrUnknowable)
	}
	for _, path := range c.Fields {
		if err := schema.Check(path.Names()); err != nil {
			return unmet("%s, as served at %s, cannot have %s (%w); a newer version of its operator may be needed", resource.Name(), resource.Version, path, err)
		}
	}
	return nil
}
