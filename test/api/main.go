// Command api fails if the module's public packages have lost or changed anything
// that a release offered. Run it from the module's top folder.
//
//	go run ./test/api                 compare with every release in testdata
//	go run ./test/api -record v1.1.0  add this checkout as a release
package main

import (
	"errors"
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const (
	module   = "github.com/runbook/runbook"
	releases = "test/api/testdata"
)

var publicPackages = []string{"engine", "engine/cli", "runbooks"}

func main() {
	release := flag.String("record", "", "record the API as that of this `release`")
	flag.Parse()
	if err := run(*release); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(release string) error {
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", openExportData)
	var errs []error
	for _, dir := range publicPackages {
		pkg, err := compiled.Import(module + "/" + dir)
		if err != nil {
			return err
		}
		file := strings.ReplaceAll(dir, "/", "-") + ".txt"
		if release != "" {
			errs = append(errs, record(filepath.Join(releases, release, file), pkg))
		} else {
			errs = append(errs, check(filepath.Join(releases, "*", file), pkg, compiled))
		}
	}
	return errors.Join(errs...)
}

// openExportData has the go command compile a package.
func openExportData(path string) (io.ReadCloser, error) {
	list := exec.Command("go", "list", "-export", "-f", "{{.Export}}", path)
	list.Stderr = os.Stderr
	file, err := list.Output()
	if err != nil {
		return nil, err
	}
	return os.Open(strings.TrimSpace(string(file)))
}

func record(file string, pkg *types.Package) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	return os.WriteFile(file, []byte(outlineOf(pkg)), 0o644)
}

// check compares a package with each recorded outline that matches a pattern.
func check(pattern string, pkg *types.Package, imports types.Importer) error {
	files, err := filepath.Glob(pattern)
	if err != nil || len(files) == 0 {
		return fmt.Errorf("no file matches %s; run this from the module's top folder", pattern)
	}
	var errs []error
	for _, file := range files {
		released, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		breaks, err := breakingChanges(string(released), outlineOf(pkg), imports)
		if err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		if len(breaks) > 0 {
			errs = append(errs, fmt.Errorf("%s no longer offers what %s records; put these back:\n  %s", pkg.Path(), file, strings.Join(breaks, "\n  ")))
		}
	}
	return errors.Join(errs...)
}
