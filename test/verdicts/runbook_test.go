package verdicts

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

// A runbook is a drawn built-in with its parameters, or drawn steps, together with what it asks for.
type runbook struct {
	builtIn string
	params  tree
	steps   []tree
	install installer
	procedure

	asked  []edit
	claims []claim
	// mayLose is set if the user allows the finding "unmanaged".
	mayLose bool
	// doomed is set if it deploys an image that will not start, which no plan can know.
	doomed bool
	// maintained holds the nodes that it runs a Job on, which no rollback goes back past.
	maintained []string
}

// An installer adds what a built-in works on.
type installer func(*testing.T, *lab.Lab)

// An author draws a runbook for a cluster.
type author struct {
	dice
	cluster
	runbook
	// taken holds the apps that a step has been drawn for. Each gets one, so that no claim outdates another.
	taken []string
}

func drawRunbook(d dice, c cluster) runbook {
	a := &author{dice: d, cluster: c}
	a.mayLose = d.percent(15)
	if d.percent(40) {
		weighted(d, builtIns)(a)
		return a.runbook
	}
	for wanted := d.between(1, 4); len(a.steps) < wanted; {
		weighted(d, phrases)(a)
	}
	return a.runbook
}

func (a *author) step(kind string, fields tree) {
	a.steps = append(a.steps, tree{"name": fmt.Sprintf("%s %d", kind, len(a.steps)+1), kind: fields})
}

func (a *author) ask(edits ...edit) { a.asked = append(a.asked, edits...) }

func (a *author) claim(c claim) { a.claims = append(a.claims, c) }

func (a *author) askOfNodes(nodes []string, field, value string) {
	for _, node := range nodes {
		a.ask(set(nodeNamed(node), field, value))
	}
}

func (a *author) dropFromNodes(nodes []string, prefix string) {
	for _, node := range nodes {
		a.ask(drop(nodeNamed(node), prefix))
	}
}

func (a *author) someNodes(most int) []string { return someOf(a.dice, most, a.nodeNames()) }

// take draws an app of one of the kinds, among those that no step has yet.
func (a *author) take(kinds ...string) (app, bool) {
	free := slices.DeleteFunc(slices.Clone(a.apps), func(candidate app) bool {
		return !slices.Contains(kinds, candidate.Kind) || slices.Contains(a.taken, candidate.Name)
	})
	if len(free) == 0 {
		return app{}, false
	}
	chosen := oneOf(a.dice, free...)
	a.taken = append(a.taken, chosen.Name)
	return chosen, true
}

// arguments are what plan and run are given.
func (r runbook) arguments(t *testing.T, backend string) []string {
	file := drive.Runbook(t, fmt.Sprintf("params: {backend: {type: string}}\nguards: %s\nsteps: %s", asJSON(r.guards), asJSON(r.steps)))
	for name, text := range r.files {
		must(t, os.WriteFile(filepath.Join(filepath.Dir(file), name), []byte(text), 0o600))
	}
	arguments := []string{file, "--set", "backend=" + backend}
	if r.builtIn != "" {
		arguments = []string{r.builtIn, "--values", drive.File(t, "params.json", asJSON(r.params))}
	}
	if r.mayLose {
		arguments = append(arguments, "--allow", "unmanaged")
	}
	return arguments
}

func (r runbook) String() string {
	var text strings.Builder
	if r.builtIn != "" {
		fmt.Fprintf(&text, "  %s %s\n", r.builtIn, asJSON(r.params))
	}
	for _, step := range slices.Concat(r.guards, r.steps) {
		fmt.Fprintf(&text, "  %s\n", asJSON(step))
	}
	if r.mayLose {
		text.WriteString("  with --allow unmanaged\n")
	}
	return text.String()
}
