package spec

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"gopkg.in/yaml.v3"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/text"
)

// A Premise is one entry of a case's `given`: what a step comes to.
type Premise struct {
	// Name is the step as the file names it, and At is where.
	Name  string
	At    Place
	Steps Address
	// During, if not nil, is the step from which on the premise holds of a guard.
	During Address
	Answer
}

// An Answer is what a step meets. Each field is for the kinds that answerKeys has it under.
type Answer struct {
	Fail     bool              `json:"fail" doc:"The step fails once it has done its work. Of a group or a use, the first step in it does."`
	ExitCode *int              `json:"exitCode" doc:"The exit code of a job or an exec; by default 0, and with fail 1."`
	Stdout   string            `json:"stdout" doc:"The log of a job, or the standard output of an exec."`
	Stderr   string            `json:"stderr" doc:"The standard error of an exec."`
	Status   *int              `json:"status" doc:"The status of the answer to an http step; by default 200, and with fail 500."`
	Headers  map[string]string `json:"headers" doc:"The headers of that answer."`
	Body     any               `json:"body" doc:"The body of that answer: text, or a map or a list for JSON."`
	Value    *Sample           `json:"value" doc:"The one value that a metric's query gives."`
	Series   []Series          `json:"series" doc:"The series that a metric's query gives; [] is no data."`
}

// A Series is one of those that a query gives.
type Series struct {
	Labels map[string]string `json:"labels" doc:"Its labels."`
	Value  Sample            `json:"value" required:"true" doc:"Its value."`
}

// A Sample is a metric's value.
type Sample float64

// UnmarshalText reads a number, NaN or Inf.
func (s *Sample) UnmarshalText(text []byte) error {
	value, err := strconv.ParseFloat(string(text), 64)
	if err != nil {
		return fmt.Errorf("%q is no value of a metric; give a number, or NaN", text)
	}
	*s = Sample(value)
	return nil
}

type premiseLayout struct {
	Answer
	During string `json:"during" doc:"On a guard, the step in which it comes to be so. Without this, it is so from the start."`
}

// answerKeys holds what each kind can be given, beside a failure.
var answerKeys = map[string][]string{
	"exec":   {"exitCode", "stdout", "stderr"},
	"http":   {"status", "headers", "body"},
	"job":    {"exitCode", "stdout"},
	"metric": {"value", "series"},
}

func (p *premiseLayout) Check(given Given) error {
	if given("value", "series") > 1 {
		return errors.New("value stands for one series without labels; give value or series, not both")
	}
	return nil
}

func (p *premiseLayout) Validate() error {
	if p.Status != nil && (*p.Status < 200 || *p.Status > 599) {
		return Faultf("status", "%d is not the status of an answer; give one from 200 to 599", *p.Status)
	}
	return nil
}

func (d decoder) premises(node *yaml.Node, r *Runbook) (premises []*Premise) {
	steps := outline(r)
	for _, pair := range d.pairs(node, "given") {
		p := d.premise(pair[0], pair[1], steps)
		if p == nil {
			continue
		}
		if i := slices.IndexFunc(premises, func(q *Premise) bool { return slices.Equal(q.Steps, p.Steps) }); i >= 0 {
			d.failf(pair[0], "%q names the same step; put all that it is given in one entry", premises[i].Name)
		}
		premises = append(premises, p)
	}
	return premises
}

// premise returns nil for an entry that is at fault.
func (d decoder) premise(name, value *yaml.Node, steps []listing) *Premise {
	var layout premiseLayout
	switch d.decode(value, &layout, "what a step is given") {
	case absent:
		d.failf(name, "the step is given nothing; write {fail: true}, or an action's outputs")
		return nil
	case unknown:
		return nil
	}
	found, address, err := locate(name.Value, steps)
	if d.judge(name, err) != known {
		return nil
	}
	p := &Premise{Name: name.Value, At: Place{d.document, name}, Steps: address, Answer: layout.Answer}
	for pair := range slices.Chunk(value.Content, 2) {
		d.judge(pair[0], found.takes(pair[0].Value))
	}
	if found.step().Kind == "metric" && !p.Fail && p.Value == nil && p.Series == nil {
		d.failf(value, "a metric needs value, series or fail: true")
	}
	if layout.During != "" {
		p.During = d.during(d.valueOf(value, "during"), steps)
	}
	return p
}

// takes fails unless the step can be given that key.
func (l listing) takes(key string) error {
	kind := l.step().Kind
	switch keys := answerKeys[kind]; {
	case key == "fail", slices.Contains(keys, key), key == "during" && l.address.has(GuardPart):
		return nil
	case key == "during":
		return fmt.Errorf("during is for a guard, and step %s is none", l)
	case keys == nil:
		return fmt.Errorf("step %s is no job, exec, http or metric, so it can be given only fail: true", l)
	default:
		return fmt.Errorf("step %s has no %s; %s", l, key, text.Suggest(key, keys))
	}
}

func (d decoder) during(name *yaml.Node, steps []listing) Address {
	found, address, err := locate(name.Value, steps)
	if d.judge(name, err) == known && (address.has(GuardPart) || address.has(journal.UndoPart)) {
		d.failf(name, "no guard is asked during step %s; name a step of the way forward", found)
	}
	return address
}
