// Package corpus runs the examples that follow documented maintenance procedures, to
// their end and into a failure, against small stand-ins for their operators.
package corpus

import (
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// A world is a lab with the nodes n1 to n3, and its administrator.
type world struct {
	*lab.Lab
	drive.User
	t *testing.T
}

func newWorld(t *testing.T) world {
	t.Parallel()
	l := lab.Acquire(t)
	l.AddNodes(t, lab.Nodes("n1", "n2", "n3")...)
	return world{l, drive.Admin(t, l), t}
}

// sub runs a subtest in the same lab.
func (w world) sub(name string, test func(w world)) {
	w.t.Run(name, func(t *testing.T) { test(world{w.Lab, drive.Admin(t, w.Lab), t}) })
}

func (w world) kubectl(args ...string) string {
	w.t.Helper()
	return strings.TrimSpace(w.RunKubectl(w.t, args...))
}

func (w world) equal(what string, got, want any) {
	w.t.Helper()
	if !reflect.DeepEqual(got, want) {
		w.t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

// A call is a runbook with its parameters, as the command line takes them.
type call []string

// example calls a file in examples, with parameters spelt as for --set.
func example(name string, params ...string) call {
	return call{filepath.Join(drive.Root(), "examples", name+".yaml")}.set(params...)
}

func (c call) set(params ...string) call {
	for _, param := range params {
		c = append(slices.Clip(c), "--set", param)
	}
	return c
}

func (c call) plan() []string { return slices.Concat([]string{"plan"}, c) }

func (c call) run(flags ...string) []string { return slices.Concat([]string{"run", "--yes"}, c, flags) }
