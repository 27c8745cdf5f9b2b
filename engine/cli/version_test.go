package cli

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/runbook/runbook/engine/internal/runner"
)

func TestEveryFormOfTheVersionAgrees(t *testing.T) {
	printed := func(args ...string) string {
		output, err := exec.Command("runbook", args...).Output() // testscript.Main puts it first on the PATH
		if err != nil {
			t.Fatal(err)
		}
		return string(output)
	}
	var v map[string]string
	if err := json.Unmarshal([]byte(printed("version", "-o", "json")), &v); err != nil {
		t.Fatal(err)
	}
	if v["version"] == "" || v["version"] != runner.Version() || v["goVersion"] != runtime.Version() || v["platform"] != runtime.GOOS+"/"+runtime.GOARCH {
		t.Errorf("the JSON is %v", v)
	}
	if got, want := printed("version"), fmt.Sprintf("runbook %s (%s, %s)\n", v["version"], v["goVersion"], v["platform"]); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got, want := printed("--version"), "runbook version "+v["version"]+"\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// The linker says nothing if -X names a variable that does not exist.
func TestTheMakefileSetsTheVariableThatVersionReads(t *testing.T) {
	makefile, err := os.ReadFile("../../Makefile")
	if err != nil {
		t.Fatal(err)
	}
	flag := regexp.MustCompile(`-X (\S+)\.(\w+)=\$\(VERSION\)`).FindStringSubmatch(string(makefile))
	if flag == nil {
		t.Fatal("the Makefile has no -X flag for VERSION")
	}
	path, name := flag[1], flag[2]
	if want := reflect.TypeFor[runner.Options]().PkgPath(); path != want {
		t.Fatalf("-X names the package %s, want %s", path, want)
	}

	declared, read := false, false
	for _, node := range declarationsIn(t, "../internal/runner") {
		switch node := node.(type) {
		case *ast.GenDecl:
			for _, spec := range node.Specs {
				if v, is := spec.(*ast.ValueSpec); is && node.Tok == token.VAR && v.Names[0].Name == name {
					declared = fmt.Sprint(v.Type) == "string" && v.Values == nil
				}
			}
		case *ast.FuncDecl:
			for inner := range ast.Preorder(node) {
				if id, is := inner.(*ast.Ident); is && id.Name == name && node.Name.Name == "Version" {
					read = true
				}
			}
		}
	}
	if !declared || !read {
		t.Errorf("-X names %s; it is a plain string variable: %t; Version reads it: %t", name, declared, read)
	}
}

// declarationsIn returns the top-level declarations of a package, without its tests.
func declarationsIn(t *testing.T, folder string) (all []ast.Decl) {
	t.Helper()
	names, _ := filepath.Glob(filepath.Join(folder, "*.go")) // a valid pattern
	for _, name := range names {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, file.Decls...)
	}
	return all
}
