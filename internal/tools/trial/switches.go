package main

import (
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

const (
	// dropVariable names the call to leave out, as file:line:column.
	dropVariable = "TRIAL_DROP"
	// reachedMark is printed before the name of a call whenever it is reached, unless another is left out.
	reachedMark = "trial reached "

	switchPackage = "trialswitch"
	switchSource  = `package ` + switchPackage + `

import "os"

var dropped = os.Getenv("` + dropVariable + `")

func Keeps(call string) bool {
	if dropped == "" || dropped == call {
		os.Stderr.WriteString("` + reachedMark + `" + call + "\n")
	}
	return call != dropped
}
`
)

var releaseName = regexp.MustCompile(`^(Close|close|Unmap|unmap|Munmap|Remove|RemoveAll|Wait|free|ZSTD_free\w+)$`)

// addSwitches puts a switch on each release call of a module's root package.
func addSwitches(m module, dir string) error {
	files, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		return err
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err == nil {
			text, err = withSwitches(m.path, filepath.Base(file), text)
		}
		if err == nil {
			err = os.WriteFile(file, text, 0o666)
		}
		if err != nil {
			return err
		}
	}
	dir = filepath.Join(dir, switchPackage)
	return errors.Join(os.Mkdir(dir, 0o777), os.WriteFile(filepath.Join(dir, "switch.go"), []byte(switchSource), 0o666))
}

// withSwitches only inserts text within lines, so a report has the lines of the original.
func withSwitches(modulePath, name string, text []byte) ([]byte, error) {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, name, text, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	type insertion struct {
		at   token.Pos
		text string
	}
	var insertions []insertion
	ast.PreorderStack(file, nil, func(n ast.Node, parents []ast.Node) bool {
		result, ok := releaseResult(n)
		if !ok {
			return true
		}
		before, after := fmt.Sprintf("if %s.Keeps(%q) { ", switchPackage, files.Position(n.Pos())), " }"
		switch parent := parents[len(parents)-1].(type) {
		case *ast.ExprStmt, *ast.DeferStmt, *ast.GoStmt:
			n = parent
		default: // The result is used, so a call that is left out reports success.
			before, after = "func() (trialResult "+result+") { "+before+"trialResult = ", after+"; return }()"
		}
		insertions = append(insertions, insertion{n.Pos(), before}, insertion{n.End(), after})
		return true
	})
	if len(insertions) > 0 {
		insertions = append(insertions, insertion{file.Name.End(), fmt.Sprintf("; import %q", modulePath+"/"+switchPackage)})
	}
	slices.SortFunc(insertions, func(a, b insertion) int { return cmp.Compare(b.at, a.at) })
	for _, i := range insertions {
		text = slices.Insert(text, files.Position(i.at).Offset, []byte(i.text)...)
	}
	return text, nil
}

// releaseResult reports whether a node is a release call, and the type that it returns if it returns one.
func releaseResult(n ast.Node) (string, bool) {
	call, ok := n.(*ast.CallExpr)
	if !ok {
		return "", false
	}
	selector, ok := call.Fun.(*ast.SelectorExpr)
	if !ok || !releaseName.MatchString(selector.Sel.Name) {
		return "", false
	}
	if pkg, ok := selector.X.(*ast.Ident); ok && pkg.Name == "C" {
		return "C.size_t", true
	}
	return "error", true
}
