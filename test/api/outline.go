package main

import (
	"fmt"
	"go/types"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// An outline is the Go source of all that a package's users can reach.
//
// apidiff compares a type from another package by its name alone. It would miss a
// field that an internal type loses, and object to a move that no user can see.
// An outline therefore declares such types itself, unexported: journal.Step becomes
// journal_Step. apidiff compares those by their content, whatever their names.
type outline struct {
	root         *types.Package
	packages     map[string]*types.Package // by path: all that have been mentioned
	imports      map[string]bool
	declared     map[string]bool
	declarations []string
}

func outlineOf(pkg *types.Package) string {
	o := &outline{root: pkg, packages: map[string]*types.Package{}, imports: map[string]bool{}, declared: map[string]bool{}}
	for _, name := range pkg.Scope().Names() {
		if object := pkg.Scope().Lookup(name); object.Exported() {
			o.declare(object)
		}
	}
	slices.Sort(o.declarations)
	lines := slices.Concat([]string{"package " + pkg.Name()}, slices.Sorted(maps.Keys(o.imports)), slices.Compact(o.declarations))
	return strings.Join(lines, "\n") + "\n"
}

func (o *outline) addf(format string, args ...any) {
	o.declarations = append(o.declarations, fmt.Sprintf(format, args...))
}

// declare adds an object of this module once, and returns its name in the outline.
func (o *outline) declare(object types.Object) string {
	name := object.Name()
	if object.Pkg() != o.root {
		name = path.Base(object.Pkg().Path()) + "_" + name
	}
	if o.declared[name] {
		return name
	}
	o.declared[name] = true
	switch object := object.(type) {
	case *types.Const:
		o.declareConstant(name, object)
	case *types.Var:
		o.addf("var %s %s", name, o.spell(object.Type()))
	case *types.Func:
		o.addf("func %s%s", name, o.signature(object))
	case *types.TypeName:
		o.declareType(name, object)
	}
	return name
}

func (o *outline) declareConstant(name string, constant *types.Const) {
	if basic, ok := constant.Type().(*types.Basic); ok && basic.Info()&types.IsUntyped != 0 {
		o.addf("const %s = %s", name, constant.Val().ExactString())
		return
	}
	o.addf("const %s %s = %s", name, o.spell(constant.Type()), constant.Val().ExactString())
}

func (o *outline) declareType(name string, object *types.TypeName) {
	if object.IsAlias() {
		o.addf("type %s = %s", name, o.spell(types.Unalias(object.Type())))
		return
	}
	if structure, ok := object.Type().Underlying().(*types.Struct); ok {
		o.addf("type %s struct {\n%s}", name, o.fields(structure))
	} else {
		o.addf("type %s %s", name, o.spell(object.Type().Underlying()))
	}
	ofValue := types.NewMethodSet(object.Type())
	for selection := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
		method := selection.Obj()
		if !method.Exported() {
			continue
		}
		receiver := name
		if ofValue.Lookup(method.Pkg(), method.Name()) == nil {
			receiver = "*" + name
		}
		o.addf("func (%s) %s%s", receiver, method.Name(), o.signature(method))
	}
}

// fields keeps the exported fields, and whether the struct can be compared.
func (o *outline) fields(structure *types.Struct) string {
	var lines strings.Builder
	for field := range structure.Fields() {
		switch {
		case field.Embedded():
			// An alias keeps the field's name. Even an unexported one may promote others.
			spelling, pointer := strings.CutPrefix(o.spell(field.Type()), "*")
			if spelling != field.Name() {
				o.addf("type %s = %s", field.Name(), spelling)
			}
			if pointer {
				fmt.Fprintf(&lines, "\t*%s\n", field.Name())
			} else {
				fmt.Fprintf(&lines, "\t%s\n", field.Name())
			}
		case field.Exported():
			fmt.Fprintf(&lines, "\t%s %s\n", field.Name(), o.spell(field.Type()))
		case !types.Comparable(field.Type()):
			lines.WriteString("\t_ func()\n")
		}
	}
	return lines.String()
}

func (o *outline) signature(function types.Object) string {
	return strings.TrimPrefix(o.spell(function.Type()), "func")
}

var qualifiedName = regexp.MustCompile(`«(.+?)»\.(\w+)`)

// spell writes a type as the outline knows it, and declares or imports what it names.
func (o *outline) spell(t types.Type) string {
	marked := types.TypeString(t, func(pkg *types.Package) string {
		o.packages[pkg.Path()] = pkg
		return "«" + pkg.Path() + "»"
	})
	return qualifiedName.ReplaceAllStringFunc(marked, func(match string) string {
		parts := qualifiedName.FindStringSubmatch(match)
		pkg, name := o.packages[parts[1]], parts[2]
		if pkg == o.root || strings.HasPrefix(pkg.Path(), module+"/") && strings.Contains(pkg.Path(), "/internal/") {
			return o.declare(pkg.Scope().Lookup(name))
		}
		alias := importAlias(pkg)
		o.imports[fmt.Sprintf("import %s %q", alias, pkg.Path())] = true
		return alias + "." + name
	})
}

var apiVersion = regexp.MustCompile(`^v\d`)

// importAlias tells apart the packages that are named for a version, as in metav1.
func importAlias(pkg *types.Package) string {
	if apiVersion.MatchString(pkg.Name()) {
		return path.Base(path.Dir(pkg.Path())) + pkg.Name()
	}
	return pkg.Name()
}
