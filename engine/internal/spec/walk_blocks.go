package spec

import (
	"cmp"
	"errors"
	"maps"
	"time"

	"github.com/runbook/runbook/engine/internal/journal"
)

// A Keeper looks after what a runbook says beside its tasks.
type Keeper interface {
	// Keep is handed a group's measures before they are taken, and a step's undo once it has
	// ended, well or not.
	Keep(Block)
	// Lift is told that a group's steps are over, and undoes its measures.
	Lift(group *Task) error
	// Checkpoint is told that a checkpoint has succeeded.
	Checkpoint(*Task) error
	// Watch takes a runbook's steps under its guards, of which each is one Block.
	Watch(runbook string, guards []Block, steps func() error) error
}

// Heedless is the part of a Keeper that does nothing.
type Heedless struct{}

// Keep implements Keeper.
func (Heedless) Keep(Block) {}

// Lift implements Keeper.
func (Heedless) Lift(*Task) error { return nil }

// Checkpoint implements Keeper.
func (Heedless) Checkpoint(*Task) error { return nil }

// Watch implements Keeper.
func (Heedless) Watch(_ string, _ []Block, steps func() error) error { return steps() }

// A Block is steps with all that they have in sight, to be walked at another time.
type Block struct {
	// Key is the scope of its steps, such as 2.undo. Of is the step that it belongs to.
	Key string
	Of  Task
	// Empty is set if it has no steps.
	Empty bool

	frame    frame
	declared declared
	walk     func(*frame) error
}

// Walk visits the block's steps. It may be called any number of times.
func (b Block) Walk(w Walker) error {
	w.Keeper, w.declared = cmp.Or[Keeper](w.Keeper, Heedless{}), b.declared
	f := b.frame
	f.Walker, f.sources = &w, maps.Clone(f.sources)
	f.scope.Inspect, f.scope.Budget = w.Inspect, &w.budget
	return b.walk(&f)
}

// block sets steps aside. They inherit from the task what concerns findings and doubts,
// and nothing that concerns failing or undoing.
func (f *frame) block(of Task, part string, steps []*Step) Block {
	key := joinPart(of.Key, part)
	b := Block{Key: key, Of: of, Empty: len(steps) == 0, frame: *f, declared: f.declared, walk: func(f *frame) error { return f.steps(steps, key) }}
	b.frame.sources = maps.Clone(f.sources)
	b.frame.inherited = Task{Allow: of.Allow, Deny: of.Deny, Needs: of.Needs, Midway: of.Midway, Loops: of.Loops}
	return b
}

// keepUndo hands a step's undo over, even if a rehearsal has skipped the step on a guess. A
// preview checks it instead.
func (f *frame) keepUndo(s *Step, task Task) error {
	if s.Undo == nil || task.Skipped && f.preview {
		return nil
	}
	b := f.block(task, journal.UndoPart, s.Undo)
	b.frame.sights = f.sights.with(s.layout.Target, sight{scope: f.sight()})
	if f.preview {
		return b.Walk(*f.Walker)
	}
	f.Keeper.Keep(b)
	return nil
}

// underMeasures carries a group out. Its measures stay after a failure, for the rollback.
// After a mere warning the run goes on, so they are lifted.
func (f *frame) underMeasures(s *Step, group Task) error {
	measures := f.block(group, journal.TemporaryPart, s.Temporary)
	f.Keeper.Keep(measures)
	f.inherited = measures.frame.inherited
	f.inherited.Timeout, f.inherited.Warn = group.Timeout, group.Warn
	err := measures.walk(f)
	f.inherited = group
	if err == nil {
		err = f.steps(s.Steps, group.Key)
	}
	if err != nil && !errors.Is(err, ErrWarned) {
		return err
	}
	return cmp.Or(f.Keeper.Lift(&group), err)
}

// GuardPart is the part of a key that marks a guard, as in guard.1.
const GuardPart = "guard"

// guarded takes the runbook's steps under its guards. A preview checks those instead.
func (f *frame) guarded(steps func() error) error {
	if f.preview {
		return cmp.Or(steps(), f.steps(f.runbook.Guards, GuardPart))
	}
	if f.runbook.Guards == nil {
		return steps()
	}
	var guards []Block
	for i, s := range f.runbook.Guards {
		b := f.block(f.inherited, GuardPart, nil)
		b.walk = func(f *frame) error { return f.step(s, join(b.Key, i+1)) }
		guards = append(guards, b)
	}
	return f.Keeper.Watch(f.inherited.Key, guards, steps)
}

// pace fills in how often a guard is asked.
func (d decoder) pace(s *Step, task *Task) {
	const defaultEvery = 10 * time.Second
	if s.pace == nil {
		return
	}
	var pace guardSettings
	d.decode(s.pace, &pace, "a guard")
	task.Every, task.Tolerate = defaultEvery, pace.Tolerate
	if pace.Every != nil {
		task.Every = *pace.Every
	}
}
