package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"

	"golang.org/x/exp/apidiff"
)

// breakingChanges returns apidiff's incompatible changes between two outlines.
func breakingChanges(released, current string, imports types.Importer) ([]string, error) {
	before, err := typeCheck("released", released, imports)
	if err != nil {
		return nil, err
	}
	after, err := typeCheck("current", current, imports)
	if err != nil {
		return nil, err
	}
	var breaks []string
	for _, change := range apidiff.Changes(before, after).Changes {
		if !change.Compatible {
			breaks = append(breaks, change.Message)
		}
	}
	return breaks, nil
}

func typeCheck(path, source string, imports types.Importer) (*types.Package, error) {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, path, source, 0)
	if err != nil {
		return nil, err
	}
	config := types.Config{Importer: imports, IgnoreFuncBodies: true}
	return config.Check(path, files, []*ast.File{file}, nil)
}
