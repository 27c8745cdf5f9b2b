// Command reference writes docs/reference.md from the types that define the
// format, and the prose in reference.md.tmpl. Run it from the project's root.
// With -check it writes nothing, and fails if the file is stale.
package main

import (
	"bytes"
	"flag"
	"fmt"
	"os"
)

func main() {
	check := flag.Bool("check", false, "fail if the file is stale, instead of writing it")
	flag.Parse()
	do := write
	if *check {
		do = compare
	}
	if err := do("docs/reference.md"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func write(path string) error {
	page, err := render()
	if err != nil {
		return err
	}
	return os.WriteFile(path, page, 0o644)
}

func compare(path string) error {
	page, err := render()
	if err != nil {
		return err
	}
	if written, err := os.ReadFile(path); err != nil || !bytes.Equal(written, page) {
		return fmt.Errorf("%s is stale or missing; run `go run ./engine/internal/reference` in the project's root", path)
	}
	return nil
}
