package vet_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/tools/go/analysis"

	"github.com/tenure/tenure/vet"
)

const library = "github.com/tenure/tenure/"

// In a shape, each part is written out once for each branch, with its number for #.
var shapes = []struct {
	name     string
	parts    []string
	findings int // It is the number for each branch, or -1 where the budget may run out.
}{
	{"branches", []string{"if n == # { s := lifecycle.NewScope(``); if n > # { return }; s.Close() }"}, 1},
	{"leaks", []string{"s# := lifecycle.NewScope(``); if n == # { s#.Path() }"}, 1},
	{"loans", []string{"l#, err := r.Borrow(); if err != nil { return }; defer l#.Return()"}, 0},
	{"defers", []string{"for range n { defer m.Close() }"}, 1},
	{"escapes", []string{"m.Use(func(b []byte) error { kept = b; return nil })"}, 1},
	{"long lives", []string{"s# := lifecycle.NewScope(``)", "if n == # { n++ }", "s#.Close()"}, 0},
	{"one variable", []string{"if n == # { kept = m.Bytes() }", "if n == # { m.Close() }", "kept[#] = 0"}, -1},
}

// Allocations stand for work here, since unlike time they do not depend on the machine's load.
func TestCostGrowsNoFasterThanTheFunction(t *testing.T) {
	if testing.Short() {
		t.Skip("it analyses functions of thousands of lines")
	}
	var imports importer
	for _, result := range analysed(t) {
		imports = append(imports, result.Pass.Pkg.Imports()...)
	}
	const small, large = 300, 1200
	for _, shape := range shapes {
		t.Run(shape.name, func(t *testing.T) {
			few, _ := analyse(t, imports, shape.parts, small)
			many, findings := analyse(t, imports, shape.parts, large)
			if ratio := float64(many) / float64(few); ratio > 1.5*large/small {
				t.Errorf("a function %d times as long takes %.1f times the bytes", large/small, ratio)
			}
			if shape.findings >= 0 && findings != shape.findings*large {
				t.Errorf("there are %d findings, want %d", findings, shape.findings*large)
			}
		})
	}
}

func analyse(t *testing.T, imports importer, parts []string, branches int) (allocated uint64, findings int) {
	t.Helper()
	var text strings.Builder
	text.WriteString(`package long
import ("` + library + `lifecycle"; "` + library + `mmap")
func long(n int, r *lifecycle.Ref[int], m *mmap.Mapping, kept []byte) {
`)
	for _, part := range parts {
		for i := range branches {
			fmt.Fprintln(&text, strings.ReplaceAll(part, "#", fmt.Sprint(i)))
		}
	}
	text.WriteString("}\n")
	pass := typeCheck(t, imports, text.String())
	pass.Report = func(analysis.Diagnostic) { findings++ }

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	if _, err := vet.Analyzer.Run(pass); err != nil {
		t.Fatal(err)
	}
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc, findings
}

type importer []*types.Package

func (all importer) Import(path string) (*types.Package, error) {
	for _, p := range all {
		if p.Path() == path {
			return p, nil
		}
	}
	return nil, fmt.Errorf("%s is not loaded", path)
}

// typeCheck spares the test the compiler, which takes far longer over such a function.
func typeCheck(t *testing.T, imports importer, text string) *analysis.Pass {
	t.Helper()
	pass := &analysis.Pass{Fset: token.NewFileSet(), TypesInfo: &types.Info{
		Types:      map[ast.Expr]types.TypeAndValue{},
		Defs:       map[*ast.Ident]types.Object{},
		Uses:       map[*ast.Ident]types.Object{},
		Selections: map[*ast.SelectorExpr]*types.Selection{},
		Scopes:     map[ast.Node]*types.Scope{},
	}}
	file, err := parser.ParseFile(pass.Fset, "long.go", text, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	pass.Files = []*ast.File{file}
	if pass.Pkg, err = (&types.Config{Importer: imports}).Check("long", pass.Fset, pass.Files, pass.TypesInfo); err != nil {
		t.Fatal(err)
	}
	return pass
}
