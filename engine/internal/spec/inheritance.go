package spec

import (
	"gopkg.in/yaml.v3"

	"github.com/runbook/runbook/engine/internal/placement"
)

// An Heir is a kind of step that goes by the declared inheritance.
type Heir interface {
	// Inherits hands it the rules, and reports whether any of them concerns it.
	Inherits(placement.Inheritance) bool
}

// declared is the inheritance that a walk has met so far.
type declared struct {
	rules placement.Inheritance
	// by holds the keys of the steps that declared it.
	by []string
}

// checkInheritance checks a step's rules, with the step's own id in sight.
func (s *Step) checkInheritance(d decoder, node *yaml.Node) {
	if s.layout.Inheritance == nil {
		return
	}
	key, _ := lookup(node, "inheritance")
	if s.kind == nil || s.layout.ForEach != nil {
		d.failf(key, "inheritance goes on a step that has a kind and no forEach; move it to the step that reads the defaults")
		return
	}
	d.decode(s.layout.Inheritance, new([]placement.Rule), "inheritance")
}

// declare evaluates the rules of a step that has ended.
func (f *frame) declare(s *Step, task Task) error {
	if s.layout.Inheritance == nil || task.Skipped || f.preview {
		return nil
	}
	var rules []placement.Rule
	f.declared.by = union(f.declared.by, []string{task.Key})
	if err := f.with(func(d decoder) { d.decode(s.layout.Inheritance, &rules, "inheritance") }); err != nil {
		_, err = f.Visit(&Task{Key: join(task.Key, 1), Name: "Work out the inheritance", Err: err, Needs: []string{task.Key}, Warn: task.Warn})
		return err
	}
	f.declared.rules = f.declared.rules.With(rules...)
	return nil
}
