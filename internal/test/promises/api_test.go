package promises

import (
	"flag"
	"fmt"
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var add = flag.Bool("add", false, "record additions in docs/api.txt")

const apiFile = "../../../docs/api.txt"

func TestExportedAPIIsAsRecorded(t *testing.T) {
	text, err := os.ReadFile(apiFile)
	require.NoError(t, err)
	recorded, now := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' }), exportedAPI(t)
	without := func(list, other []string) []string {
		return slices.DeleteFunc(slices.Clone(list), func(line string) bool { return slices.Contains(other, line) })
	}
	require.Empty(t, without(recorded, now), "these have been released, and must keep working")
	if *add {
		require.NoError(t, os.WriteFile(apiFile, []byte(strings.Join(now, "\n")+"\n"), 0o666))
		return
	}
	assert.Empty(t, without(now, recorded), "these are new; if they are meant to stay for good, run go test ./internal/test/promises -add")
}

// exportedAPI returns a line for each exported thing in every public package.
func exportedAPI(t *testing.T) (lines []string) {
	context := build.Default
	context.GOOS, context.CgoEnabled = "linux", true
	require.NoError(t, filepath.WalkDir("../../..", func(dir string, entry os.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		if name := entry.Name(); name != ".." && (name[0] == '.' || slices.Contains([]string{"internal", "examples", "testdata"}, name)) {
			return filepath.SkipDir
		}
		pkg, _ := context.ImportDir(dir, 0) // a directory without Go files has none
		for _, name := range slices.Concat(pkg.GoFiles, pkg.CgoFiles) {
			file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(dir, name), nil, 0)
			require.NoError(t, err)
			for _, decl := range file.Decls {
				for _, line := range describe(decl) {
					lines = append(lines, filepath.ToSlash(dir[len("../../../"):])+": "+line)
				}
			}
		}
		return nil
	}))
	slices.Sort(lines)
	return slices.Compact(lines)
}

// signature leaves out the names of parameters, which may change.
func signature(node ast.Expr) string {
	ast.Inspect(node, func(n ast.Node) bool {
		if fn, ok := n.(*ast.FuncType); ok {
			for _, list := range []*ast.FieldList{fn.Params, fn.Results} {
				if list != nil {
					list.List = unnamed(list.List)
				}
			}
		}
		return true
	})
	return types.ExprString(node)
}

func unnamed(fields []*ast.Field) (list []*ast.Field) {
	for _, f := range fields {
		for range max(len(f.Names), 1) {
			list = append(list, &ast.Field{Type: f.Type})
		}
	}
	return list
}

func typeParameters(list *ast.FieldList) string {
	if list == nil {
		return ""
	}
	return "[" + strings.Trim(strings.TrimPrefix(types.ExprString(&ast.FuncType{Params: list}), "func"), "()") + "]"
}

func describe(decl ast.Decl) (lines []string) {
	if fn, ok := decl.(*ast.FuncDecl); ok {
		receiver := ""
		if fn.Recv != nil {
			receiver = "(" + types.ExprString(fn.Recv.List[0].Type) + ") "
		}
		if !fn.Name.IsExported() || receiver != "" && !token.IsExported(strings.TrimLeft(receiver, "(*")) {
			return nil
		}
		return []string{"func " + receiver + fn.Name.Name + typeParameters(fn.Type.TypeParams) + strings.TrimPrefix(signature(fn.Type), "func")}
	}
	group, constant := decl.(*ast.GenDecl), ""
	for i, spec := range group.Specs {
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			if spec.Name.IsExported() {
				lines = append(lines, describeType(spec)...)
			}
		case *ast.ValueSpec:
			if group.Tok == token.CONST && len(spec.Values) > 0 {
				if constant = " = " + types.ExprString(spec.Values[0]); spec.Type != nil {
					constant = " " + types.ExprString(spec.Type) + constant
				}
			}
			if spec.Names[0].IsExported() {
				lines = append(lines, fmt.Sprint(group.Tok, " ", spec.Names[0], strings.ReplaceAll(constant, "iota", fmt.Sprint(i))))
			}
		}
	}
	return lines
}

func describeType(spec *ast.TypeSpec) []string {
	head := "type " + spec.Name.Name + typeParameters(spec.TypeParams)
	st, ok := spec.Type.(*ast.StructType)
	if !ok { // an interface is one line, since a new method would break its implementers
		return []string{head + " " + signature(spec.Type)}
	}
	lines := []string{head + " struct"}
	for _, f := range st.Fields.List {
		text := signature(f.Type)
		if f.Tag != nil {
			text += " " + f.Tag.Value
		}
		if len(f.Names) == 0 && token.IsExported(strings.TrimLeft(text, "*")) {
			lines = append(lines, head+" struct, embedded "+text)
		}
		for _, name := range f.Names {
			if name.IsExported() {
				lines = append(lines, head+" struct, "+name.Name+" "+text)
			}
		}
	}
	return lines
}
