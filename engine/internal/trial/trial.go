// Package trial runs the cases of a test file. It owns what the steps of a case are given, the
// comparison with what it expects, and how the verdicts look. Package spec reads the file, and
// package runner carries each run out as it would on a cluster.
package trial

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/runbook/runbook/engine/internal/journal"
	"github.com/runbook/runbook/engine/internal/plan"
	"github.com/runbook/runbook/engine/internal/runner"
	"github.com/runbook/runbook/engine/internal/snapshot"
	"github.com/runbook/runbook/engine/internal/spec"
	"github.com/runbook/runbook/engine/internal/txn"
)

// RunID is the id of every run that a test makes, so that a case can know it.
const RunID = "test"

// A Report says what came of some test files.
type Report struct {
	// Passed is set if every file could be read, and every case has passed.
	Passed bool   `json:"passed"`
	Files  []File `json:"files"`
}

// A File says what came of one test file.
type File struct {
	File    string `json:"file"`
	Runbook string `json:"runbook,omitempty"`
	// Errors are faults in the file, its runbook or its snapshots. With any, no case is run.
	Errors spec.Errors `json:"errors,omitempty"`
	Cases  []Case      `json:"cases"`
}

// A Case says what came of one case.
type Case struct {
	Name     string    `json:"name"`
	Line     int       `json:"line"`
	Passed   bool      `json:"passed"`
	Failures []Failure `json:"failures,omitempty"`
	// Unverified counts the steps whose results neither the snapshot nor the case gives. They count as passed.
	Unverified int     `json:"unverified"`
	Seconds    float64 `json:"seconds"`
	// Result is the run's.
	Result *journal.Result `json:"result"`
}

// A Failure is one way in which a run was not as its case says.
type Failure struct {
	Line     int    `json:"line"`
	Expected string `json:"expected"`
	Happened string `json:"happened"`
}

// Run runs the test files at those paths, and those in the folders among them. It fails if a
// folder has none, or if the context ends.
func Run(ctx context.Context, paths ...string) (*Report, error) {
	files, err := filesAt(paths)
	if err != nil {
		return nil, err
	}
	report, snapshots := &Report{Passed: true}, shelf{}
	for _, path := range files {
		file := runFile(ctx, path, snapshots)
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		report.Passed = report.Passed && file.Errors == nil && file.failed() == 0
		report.Files = append(report.Files, file)
	}
	return report, nil
}

func filesAt(paths []string) (files []string, _ error) {
	if len(paths) == 0 {
		return nil, errors.New("there is nothing to test; name a test file, or a folder of them")
	}
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			files = append(files, path) // reading it says what is wrong
			continue
		}
		found, err := filesIn(path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		files = append(files, found...)
	}
	return files, nil
}

// filesIn returns the visible test files below a folder.
func filesIn(folder string) (files []string, _ error) {
	err := fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil, name == ".":
			return err
		case strings.HasPrefix(entry.Name(), ".") && entry.IsDir():
			return fs.SkipDir
		case strings.HasPrefix(entry.Name(), "."), entry.IsDir():
		case strings.HasSuffix(name, ".test.yaml"), strings.HasSuffix(name, ".test.yml"):
			files = append(files, filepath.Join(folder, name))
		}
		return nil
	})
	if err == nil && files == nil {
		err = errors.New("the folder has no test file; their names end in .test.yaml")
	}
	return files, err
}

// Load reads a test file, its runbook and its snapshots. It fails with spec.Errors.
func Load(path string) (*spec.Suite, error) { return load(path, shelf{}) }

func load(path string, snapshots shelf) (*spec.Suite, error) {
	suite, err := runner.Loader.LoadSuite(path)
	if err != nil {
		return nil, err
	}
	for _, c := range suite.Cases {
		if err := snapshots.load(c.Snapshot); err != nil {
			return nil, spec.Errors{c.SnapshotAt.Errorf("%v", err)}
		}
	}
	return suite, nil
}

// A shelf holds the snapshots that have been read, by their paths. No run changes one.
type shelf map[string]*snapshot.Snapshot

func (s shelf) get(paths []string) *snapshot.Snapshot { return s[fmt.Sprintf("%q", paths)] }

func (s shelf) load(paths []string) (err error) {
	if s.get(paths) == nil {
		s[fmt.Sprintf("%q", paths)], err = snapshot.Load(paths[0], paths[1:]...)
	}
	return err
}

func runFile(ctx context.Context, path string, snapshots shelf) File {
	file := File{File: path, Cases: []Case{}}
	suite, err := load(path, snapshots)
	if err != nil {
		file.Errors, _ = errors.AsType[spec.Errors](err)
		return file
	}
	file.Runbook = suite.Runbook.Name
	for _, c := range suite.Cases {
		verdict, err := runCase(ctx, c, snapshots.get(c.Snapshot))
		if err != nil {
			file.Errors, file.Cases = spec.Errors{c.At.Errorf("the case cannot be run: %v", err)}, []Case{}
			break
		}
		file.Cases = append(file.Cases, verdict)
	}
	return file
}

func runCase(ctx context.Context, c *spec.Case, on *snapshot.Snapshot) (Case, error) {
	began, d := time.Now(), newDirector(c.Given)
	options := runner.Options{RunID: RunID, Namespace: c.Namespace, Allow: c.Allow}
	result, err := runner.Try(ctx, on, c.Invocation, options, func(u *plan.Understudy) txn.World {
		d.Understudy = u
		return d
	})
	if err != nil {
		return Case{}, err
	}
	failures, err := compare(c, result)
	failures = slices.Concat(d.unused(result), failures)
	return Case{
		Name: c.Name, Line: c.At.Line(), Passed: len(failures) == 0, Failures: failures,
		Unverified: unverified(result), Seconds: time.Since(began).Seconds(), Result: result,
	}, err
}

func unverified(result *journal.Result) (n int) {
	for _, step := range result.Steps {
		if step.Status == journal.Unverified {
			n++
		}
	}
	return n
}

func (f File) failed() (n int) {
	for _, c := range f.Cases {
		if !c.Passed {
			n++
		}
	}
	return n
}
