package drive

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// A Result is the JSON of a plan or a run. It is declared apart from the engine's
// own types, so that renaming a field there fails a test here.
type Result struct {
	*Output `json:"-"`

	RunID, Outcome, Reason string
	Undone                 bool
	StoppedAt              *Barrier
	Steps                  []Step
	Actions                []Action
	Changes, Reverted      []Change
	Evictions              []Eviction
	Moves                  []Move
	Findings               []Finding
	Warnings               []string
	Outputs                map[string]any
	Remaining              []Leftover
	Plan                   struct {
		Unverified                   int
		Assumed, Unchecked, Warnings []string
		MissingPermissions           []struct{ Verb, Group, Resource, Namespace, Name string }
		Barriers                     []Barrier
		Rollback                     struct {
			Status string
			Notes  []string
		}
	}
}

// A Step is one step of a result.
type Step struct {
	Key, Name, Kind, Status, Message string
	Undo                             bool
}

// An Action is one attempt at a Job, a command or a request.
type Action struct {
	Step, Kind, What, State string
	Object                  Object
}

// A Barrier is a checkpoint or a point of no return.
type Barrier struct{ Step, Kind string }

// An Object names an object.
type Object struct{ Kind, Resource, Namespace, Name string }

func (o Object) String() string {
	return strings.ToLower(o.Kind) + " " + strings.TrimPrefix(o.Namespace+"/"+o.Name, "/")
}

// A Change is what one step did to one object.
type Change struct {
	Step, Op string
	Object   Object
	Fields   []Field
	// HandedBack marks, in a journal, a write of field managers alone.
	HandedBack bool
}

// A Field is one changed value.
type Field struct {
	Path          string
	Before, After json.RawMessage
}

// An Eviction is one pod that went, or would go.
type Eviction struct {
	Step, Namespace, Pod, Node, Workload, Cause string
	Possible                                    bool
}

// A Move is where a workload's pods were, and are or can be.
type Move struct {
	Workload          Object
	From, To          []string
	Possible          bool
	Replaced, Pending int
}

// A Finding is one harm that a plan foresees.
type Finding struct {
	Kind, Step, Cause, Remedy string
	Object                    Object
	Nodes                     []string
	Blocks, Allowed           bool
}

// A Leftover is a change that remains.
type Leftover struct {
	Object               Object
	Field                Field
	Step, Reason, Remedy string
}

// Lines returns one sorted line for each changed field.
func (r *Result) Lines() (lines []string) {
	for _, c := range r.Changes {
		for _, f := range c.Fields {
			lines = append(lines, strings.Join(strings.Fields(fmt.Sprintf("%s %s %s %s: %s -> %s", c.Step, c.Op, c.Object, f.Path, f.Before, f.After)), " "))
		}
	}
	slices.Sort(lines)
	return lines
}

// Finding returns the finding of that kind about that object ("deployment shop/web"),
// and ends the test if there is none.
func (r *Result) Finding(kind, object string) Finding {
	r.t.Helper()
	i := slices.IndexFunc(r.Findings, func(f Finding) bool { return f.Kind == kind && f.Object.String() == object })
	if i < 0 {
		r.t.Fatalf("want a %s finding about %s from %s", kind, object, r.Output)
	}
	return r.Findings[i]
}

// Foretold fails the test unless the plan r had the run's changes, called certain
// only evictions that happened, and called possible all that did.
func (r *Result) Foretold(run *Result) {
	r.t.Helper()
	if planned, made := r.Lines(), run.Lines(); !slices.Equal(planned, made) {
		r.t.Errorf("the plan had\n%s\nbut the run made\n%s", strings.Join(planned, "\n"), strings.Join(made, "\n"))
	}
	samePod := func(a, b Eviction) bool { return a.Namespace == b.Namespace && a.Pod == b.Pod }
	for _, planned := range r.Evictions {
		if !planned.Possible && !slices.ContainsFunc(run.Evictions, func(e Eviction) bool { return samePod(e, planned) }) {
			r.t.Errorf("the plan was certain of the eviction %+v, but the run made only %+v", planned, run.Evictions)
		}
	}
	for _, made := range run.Evictions {
		if !slices.ContainsFunc(r.Evictions, func(e Eviction) bool { return samePod(e, made) || e.Pod == "" && e.Workload == made.Workload }) {
			r.t.Errorf("the run made the eviction %+v, but the plan had only %+v", made, r.Evictions)
		}
	}
}
