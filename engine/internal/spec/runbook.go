// Package spec turns YAML into a typed runbook: it reads files as people save
// them, reports every fault with its place, binds parameters, and walks the
// steps in order. It is handed the kinds of step, and carries none of them out.
package spec

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/runbook/runbook/engine/internal/eval"
)

// A Runbook is a file that has passed every check that needs no parameters.
type Runbook struct {
	Name, Description string
	Params            []*Param
	Steps, Guards     []*Step
	// Outputs names the values that it gives at its end.
	Outputs []string
	// Sources holds its text, under Root, and that of all that it uses.
	Root    string
	Sources map[string]string
	// Sensitive lists the sources that have secrets written into them.
	Sensitive []string

	source        decoder
	vars, outputs *yaml.Node
	outputTypes   eval.Names
	size          int // its steps, with those that it uses
}

// Digest identifies the runbook's text and that of all that it uses, wherever
// the files lie and whatever the first is called.
func (r *Runbook) Digest() string {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q\n", r.Sources[r.Root])
	for _, name := range slices.Sorted(maps.Keys(r.Sources)) {
		if name != r.Root {
			fmt.Fprintf(hash, "%q %q\n", name, r.Sources[name])
		}
	}
	return fmt.Sprintf("sha256:%x", hash.Sum(nil))
}

// shape is that of all the parameters together.
func (r *Runbook) shape() *Param {
	all := &Param{Shape: Shape{Type: "map", Fields: map[string]*Param{}}}
	for _, p := range r.Params {
		all.Fields[p.Name] = p
	}
	return all
}

// A Step is one entry of `steps`, as it is written.
type Step struct {
	Name, ID, Kind, When, ForEach, Use string
	// Steps are those of a group, or of the runbook that it uses.
	Steps []*Step
	// Temporary holds a group's measures. Undo is nil unless the step says how it is undone.
	Temporary, Undo                                []*Step
	Irreversible, Checkpoint, ReadOnly, Repeatable bool

	pace     *yaml.Node // the keys of guardSettings, on a guard
	layout   stepLayout
	settings *yaml.Node // the keys of stepSettings
	body     *yaml.Node
	kind     *Kind
	used     *Runbook
	// reads holds the ids of the earlier steps that it reads, usesRun whether it
	// reads `run`, and inherits whether it calls effective. None of them counts the
	// steps inside it.
	reads    []string
	usesRun  bool
	inherits bool
	// whenReadsVars is set if `when` needs one of the step's own vars.
	whenReadsVars bool
}

// isFinal reports whether the step, or one inside it, is a point of no return.
func (s *Step) isFinal() bool { return s.Irreversible || slices.ContainsFunc(s.Steps, (*Step).isFinal) }

// The structs below are the file's layout, for the decoder and the schema.

type fileLayout struct {
	APIVersion string     `json:"apiVersion" enum:"runbook/v1" required:"true" doc:"The format's version, runbook/v1."`
	Kind       string     `json:"kind" enum:"Runbook" required:"true" doc:"The word Runbook."`
	Metadata   metadata   `json:"metadata" required:"true" doc:"The runbook's name and description."`
	Params     *yaml.Node `json:"params" doc:"The parameters, by name."`
	Vars       *yaml.Node `json:"vars" doc:"Named values, evaluated in order before the first step."`
	Guards     *yaml.Node `json:"guards" doc:"Checks that must hold before the first write, and are asked again until the end. One that fails stops the step under way, and the run rolls back."`
	Steps      *yaml.Node `json:"steps" required:"true" doc:"The steps, in order."`
	Outputs    *yaml.Node `json:"outputs" doc:"Named values to print at the end."`
}

type metadata struct {
	Name        string `json:"name" required:"true" doc:"What the runbook is called in the history."`
	Description string `json:"description" doc:"What it does."`
}

// stepLayout is what is fixed at load, and stepSettings what may be a template.
type stepLayout struct {
	Name         *yaml.Node `json:"name" required:"true" doc:"What the step does, for people."`
	ID           string     `json:"id" doc:"The name under which later steps see its outputs, as steps.ID."`
	When         *yaml.Node `json:"when" doc:"An expression; the step is skipped unless it holds. It is evaluated once, before any forEach."`
	ForEach      *yaml.Node `json:"forEach" doc:"An expression or a list; the step is carried out for each element. A map gives {key, value} in key order."`
	As           string     `json:"as" doc:"The name of the element, in place of item."`
	Batch        *yaml.Node `json:"batch" doc:"With forEach, makes each element a list of that many: a count, or a percentage, which rounds down to at least one."`
	Vars         *yaml.Node `json:"vars" doc:"Named values for this step and those inside it, evaluated in order. With forEach they are evaluated for each round, and see its element."`
	Steps        *yaml.Node `json:"steps" doc:"A group of steps, in place of a kind."`
	Target       *yaml.Node `json:"target" doc:"On a group, the default target of its steps."`
	Use          string     `json:"use" doc:"Another runbook to carry out, in place of a kind: a built-in, or a file relative to this one."`
	With         *yaml.Node `json:"with" doc:"The parameters of the runbook that is used."`
	Temporary    *yaml.Node `json:"temporary" doc:"On a group, measures to take first. They are undone once its steps have succeeded or been undone, and taken again around a later rollback of those steps."`
	Undo         *yaml.Node `json:"undo" doc:"Steps that undo this one, in place of the automatic undo. They see its outputs, and also run if it failed half way. With [], a rollback leaves what it did."`
	Checkpoint   bool       `json:"checkpoint" doc:"Once the step has succeeded, or on a loop each round, an automatic rollback goes back no further, and exits 4. resume goes on from there."`
	ReadOnly     bool       `json:"readOnly" doc:"The action changes nothing, so it needs no undo and may be run again."`
	Repeatable   bool       `json:"repeatable" doc:"The action may run again if a crash left its outcome unknown."`
	Irreversible bool       `json:"irreversible" doc:"A point of no return. Once it has started, a rollback undoes only later steps, and exits 4."`
	Inheritance  *yaml.Node `json:"inheritance" doc:"Declares, for the rest of the run, which defaults an operator gives to its objects. It is evaluated once the step has ended, and sees the step's own id."`
}

type stepSettings struct {
	Timeout   *time.Duration `json:"timeout" doc:"How long the step may take. On a group, how long each of its steps may."`
	OnFailure string         `json:"onFailure" enum:"fail,warn" doc:"With warn, a failure is reported and the run goes on: after the step, or on a group after that round."`
	Allow     []string       `json:"allow" enum:"pending,budget,unmanaged,volumes,reboot,stranded,drift,data,unhealthy,irreversible,rollback" doc:"Kinds of finding that do not block here."`
	Deny      []string       `json:"deny" enum:"pending,budget,unmanaged,volumes,reboot,stranded,drift,data,irreversible,rollback" doc:"Kinds of finding that block here, though they usually warn."`
}

func (s *stepSettings) Validate() error {
	if s.Timeout != nil && *s.Timeout == 0 {
		return Faultf("timeout", "a timeout of 0 would fail the step at once; give it some time, or leave it out")
	}
	return nil
}

// guardSettings are the keys that a guard has beyond those of a step.
type guardSettings struct {
	Every    *time.Duration `json:"every" doc:"How often to ask; by default every 10s."`
	Tolerate time.Duration  `json:"tolerate" doc:"How long the guard may be false or unknown; by default not at all."`
}

func (g *guardSettings) Validate() error {
	if g.Every != nil && *g.Every < MinEvery {
		return Faultf("every", "every must be at least %s, or the guard would itself be a load", MinEvery)
	}
	return nil
}
