package spec

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"reflect"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/runbook/runbook/engine/internal/eval"
	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/text"
)

// A Suite is a test file that has passed every check that needs no snapshot.
type Suite struct {
	Runbook *Runbook
	Cases   []*Case
}

// A Case is one run to try, and what must come of it.
type Case struct {
	Name string
	// At is where it is written.
	At         Place
	Invocation *Invocation
	// Snapshot holds the paths of the cluster's files, and SnapshotAt is where they are named.
	Snapshot   []string
	SnapshotAt Place
	Namespace  string
	Allow      []string
	Given      []*Premise
	// Outcome is "" if any will do.
	Outcome   journal.Outcome
	OutcomeAt Place
	That      []Claim
}

// A Claim is an expression that must hold of `result`.
type Claim struct {
	*eval.Expr
	At Place
}

// A Place is a spot in a file.
type Place struct {
	document *document
	node     *yaml.Node
}

// Line returns the number of its line.
func (p Place) Line() int { return p.node.Line }

// Errorf returns a fault there.
func (p Place) Errorf(format string, args ...any) *Error {
	return p.document.errorAt(p.node, format, args...)
}

// The structs below are a test file's layout, for the decoder and the schema.

type suiteLayout struct {
	APIVersion string `json:"apiVersion" enum:"runbook/v1" required:"true" doc:"The format's version, runbook/v1."`
	Kind       string `json:"kind" enum:"Test" required:"true" doc:"The word Test."`
	Runbook    string `json:"runbook" required:"true" doc:"The runbook to test: a built-in, or a path from this file."`
	setting
	Cases *yaml.Node `json:"cases" required:"true" doc:"The runs to try, each on a new copy of the snapshot."`
}

// A setting is what a file says for all of its cases, or a case for itself.
type setting struct {
	Snapshot  []string   `json:"snapshot" doc:"The cluster: a file or a folder, as a path from this file. Of a list of them, an object in a later one replaces that in an earlier. A case's replaces the file's."`
	Namespace string     `json:"namespace" doc:"Where targets are that name no namespace, as with -n."`
	Params    *yaml.Node `json:"params" doc:"The runbook's parameters. Each that a case gives replaces the file's."`
}

type caseLayout struct {
	Name string `json:"name" required:"true" doc:"What the case shows, for people."`
	setting
	Allow  []string     `json:"allow" doc:"Kinds of finding that do not block, as with --allow."`
	Given  *yaml.Node   `json:"given" doc:"By a step's id, name or key: a failure, or what its action gives."`
	Expect expectLayout `json:"expect" doc:"What must come of the run. Without it, the run must succeed."`
}

func (c *caseLayout) Validate() error {
	for _, kind := range c.Allow {
		if !slices.Contains(journal.FindingKinds, kind) {
			return Faultf("allow", "%q is not a kind of finding; %s", kind, text.Suggest(kind, journal.FindingKinds))
		}
	}
	return nil
}

type expectLayout struct {
	Outcome string     `json:"outcome" enum:"succeeded,refused,rolled-back,needs-attention" doc:"How the run ends."`
	That    *yaml.Node `json:"that" doc:"An expression, or a list of them, that must hold. It sees result, which is what run -o json prints."`
}

// IsSuite reports whether a file says that it is a test.
func IsSuite(path string) bool {
	doc, _ := openDocument(path)
	if doc == nil {
		return false
	}
	_, kind := lookup(doc.root, "kind")
	return kind != nil && kind.Value == "Test"
}

// openDocument returns nil if the file has no document that can be read.
func openDocument(path string) (*document, Errors) {
	data, err := readFile(path)
	if err != nil {
		return nil, Errors{{File: path, Message: err.Error()}}
	}
	doc := &document{name: path}
	faults := doc.read(data)
	if doc.root != nil {
		return doc, faults
	}
	if len(faults) == 0 {
		faults = Errors{{File: path, Message: "the file is empty; `runbook test --help` shows a test to start from"}}
	}
	return nil, faults
}

// LoadSuite reads a test file and its runbook, and binds the parameters of each case.
func (l Loader) LoadSuite(path string) (*Suite, error) {
	doc, faults := openDocument(path)
	if doc == nil {
		return nil, faults
	}
	d := decoder{document: doc, faults: &faults, code: newCode(), data: true, names: eval.Names{"result": jsonType(reflect.TypeFor[journal.Result]())}}
	if _, kind := lookup(doc.root, "kind"); kind != nil && kind.Value == "Runbook" {
		return nil, Errors{d.errorAt(kind, "this file holds a Runbook, not a Test; name a file that has cases for it, as `runbook test --help` shows")}
	}
	var file suiteLayout
	if d.decode(doc.root, &file, "a test") != known {
		return nil, faults.orNil()
	}
	suite := &Suite{Runbook: l.tested(d, file.Runbook)}
	if suite.Runbook != nil {
		d.names["result"].Fields["outputs"] = suite.Runbook.printedOutputs()
	}
	if file.Cases.Kind != yaml.SequenceNode || len(file.Cases.Content) == 0 {
		d.failf(file.Cases, "cases must be a list of at least one case, each with a name")
		return nil, faults.orNil()
	}
	for _, node := range file.Cases.Content {
		c := d.testCase(node, file.setting, suite.Runbook)
		if c == nil {
			continue
		}
		if slices.ContainsFunc(suite.Cases, func(other *Case) bool { return other.Name == c.Name }) {
			d.failf(node, "an earlier case is called %q too; give each a name of its own", c.Name)
		}
		suite.Cases = append(suite.Cases, c)
	}
	if err := faults.orNil(); err != nil {
		return nil, err
	}
	return suite, nil
}

// printedOutputs returns the type of a result's outputs. JSON may give a value another type than it had.
func (r *Runbook) printedOutputs() eval.Type {
	names := eval.Names{}
	for _, name := range r.Outputs {
		names[name] = eval.Type{}
	}
	return eval.Record(names)
}

// tested loads the runbook that a test names, or notes why it cannot.
func (l Loader) tested(d decoder, ref string) *Runbook {
	_, notBuiltin := fs.Stat(l.FS, ref+".yaml")
	if notBuiltin != nil && isFile(ref) {
		ref = d.beside(ref)
	}
	runbook, err := l.Load(ref)
	d.adopt(d.valueOf(d.root, "runbook"), err, func(fault *Error) bool { return fault.Line > 0 })
	return runbook
}

// adopt notes the faults of another file. Those that do not stand alone are put at the node.
func (d decoder) adopt(node *yaml.Node, err error, standsAlone func(*Error) bool) {
	faults, _ := errors.AsType[Errors](err)
	for _, fault := range faults {
		if !standsAlone(fault) {
			fault = d.errorAt(node, "%s", fault.Brief())
		}
		*d.faults = append(*d.faults, fault)
	}
}

// beside returns the path of a file that this one names.
func (d *document) beside(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(d.name), filepath.FromSlash(path))
}

// valueOf returns the value of a key or, without one, the map itself.
func (d *document) valueOf(mapping *yaml.Node, key string) *yaml.Node {
	_, value := lookup(mapping, key)
	return cmp.Or(value, mapping)
}

// testCase returns nil for a case that cannot be read. Without a runbook it checks what it can.
func (d decoder) testCase(node *yaml.Node, shared setting, r *Runbook) *Case {
	var layout caseLayout
	switch d.decode(node, &layout, "a case") {
	case absent:
		d.failf(node, "a case is empty; fill it in or remove it")
		return nil
	case unknown:
		return nil
	}
	c := &Case{
		Name: layout.Name, At: Place{d.document, node}, Namespace: cmp.Or(layout.Namespace, shared.Namespace), Allow: layout.Allow,
		Outcome: journal.Outcome(layout.Expect.Outcome), OutcomeAt: Place{d.document, d.valueOf(d.valueOf(node, "expect"), "outcome")},
		That: d.claims(layout.Expect.That),
	}
	if c.Outcome == "" && len(c.That) == 0 {
		c.Outcome = journal.Succeeded
	}
	paths, namedIn := layout.Snapshot, node
	if len(paths) == 0 {
		paths, namedIn = shared.Snapshot, d.root
	}
	c.SnapshotAt = Place{d.document, d.valueOf(namedIn, "snapshot")}
	if len(paths) == 0 {
		d.failf(node, "the case has no snapshot; name one here, or at the top of the file")
	}
	for _, path := range paths {
		c.Snapshot = append(c.Snapshot, d.beside(path))
	}
	if r != nil {
		c.Invocation = d.bind(node, r, shared.Params, layout.Params)
		c.Given = d.premises(layout.Given, r)
	}
	return c
}

// bind gives the runbook the parameters of a case. Later ones win.
func (d decoder) bind(testCase *yaml.Node, r *Runbook, params ...*yaml.Node) *Invocation {
	input := Input{parts: []*document{}}
	for _, node := range params {
		part := *d.document
		part.root, part.hidden = node, r.shape().holdsSecret()
		input.parts = append(input.parts, &part)
	}
	invocation, err := r.Bind(input)
	d.adopt(testCase, err, func(fault *Error) bool { return fault.File == d.name })
	return invocation
}

func (d decoder) claims(node *yaml.Node) (claims []Claim) {
	if node == nil {
		return nil
	}
	each := node.Content
	if node.Kind != yaml.SequenceNode {
		each = []*yaml.Node{node}
	}
	for _, source := range each {
		claims = append(claims, Claim{d.bare(source, "that", eval.Bool), Place{d.document, source}})
	}
	return claims
}
