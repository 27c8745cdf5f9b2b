package main

import (
	"go/types"
	"strings"
	"testing"
)

const (
	releasedInternal = `package journal
type Outcome string
const Refused Outcome = "refused"
type Resource struct{ Kind string }
type Handle struct { Resource; Name string; cached int }
func (Handle) String() string
type Result struct { Outcome Outcome; Objects []Handle }
func (*Result) State() Outcome
type Unreached struct{ Field int }
`
	releasedPublic = `package engine
import "` + module + `/engine/internal/journal"
type Result = journal.Result
const Refused = journal.Refused
type Options struct{ RunID string }
func Run(opts Options) (*Result, error)
`
)

func TestOnlyWhatUsersCanSeeCounts(t *testing.T) {
	for _, c := range []struct {
		name, from, to string
		want           string // in a breaking change; empty if there must be none
	}{
		{"an internal package is renamed", "journal", "ledger", ""},
		{"an internal type is renamed", "Handle", "Reference", ""},
		{"a field is added", "RunID string", "RunID, Ticket string", ""},
		{"an unexported field goes", "; cached int", "", ""},
		{"a type that nobody reaches changes", "Field int", "Other string", ""},
		{"a function goes", "func Run(", "func Start(", "Run: removed"},
		{"a function gains a parameter", "opts Options", "id string, opts Options", "Run: changed"},
		{"an aliased type loses a field", "Outcome Outcome; ", "", "journal_Result.Outcome: removed"},
		{"a nested type's field changes its type", "Name string", "Name Outcome", "journal_Handle.Name: changed"},
		{"a promoted field goes", "Kind string", "Type string", "Kind: removed"},
		{"a method goes", "State()", "state()", "State: removed"},
		{"a method needs a pointer", "(Handle) String", "(*Handle) String", "String: removed"},
		{"a constant changes", `"refused"`, `"denied"`, "Refused: value changed"},
		{"a struct can no longer be compared", "cached int", "cached []int", "comparable"},
	} {
		t.Run(c.name, func(t *testing.T) {
			edit := strings.NewReplacer(c.from, c.to).Replace
			if edit(releasedInternal+releasedPublic) == releasedInternal+releasedPublic {
				t.Fatalf("no %q to replace", c.from)
			}
			released := outlineFrom(t, releasedInternal, releasedPublic)
			current := outlineFrom(t, edit(releasedInternal), edit(releasedPublic))
			breaks, err := breakingChanges(released, current, nil)
			if err != nil {
				t.Fatalf("%v in:\n%s", err, current)
			}
			got := strings.Join(breaks, "\n")
			if !strings.Contains(got, c.want) || c.want == "" && got != "" {
				t.Errorf("the breaking changes are %q, want %q", got, c.want)
			}
		})
	}
}

type onlyImport struct{ pkg *types.Package }

func (i onlyImport) Import(string) (*types.Package, error) { return i.pkg, nil }

func outlineFrom(t *testing.T, internal, public string) string {
	t.Helper()
	imported, err := typeCheck(module+"/engine/internal/"+strings.Fields(internal)[1], internal, nil)
	if err != nil {
		t.Fatal(err)
	}
	pkg, err := typeCheck(module+"/engine", public, onlyImport{imported})
	if err != nil {
		t.Fatal(err)
	}
	return outlineOf(pkg)
}
