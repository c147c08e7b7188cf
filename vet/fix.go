package vet

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/tools/go/analysis"
)

// A fix is a set of edits to the user's file. If any one cannot be made, none is offered.
type fix struct {
	analysis.SuggestedFix
	source *source
	lookUp func(name string) types.Object
	failed bool
}

// newFix starts a fix whose new code will stand at n.
func (c *checker) newFix(n ast.Node, message string) *fix {
	f := &fix{source: c.source(n), lookUp: func(name string) types.Object {
		_, object := c.TypesInfo.Scopes[c.around[n].file].LookupParent(name, token.NoPos)
		// A local of that name anywhere in the file might be in the way.
		if local := c.declared[declaration{c.around[n].file, name}]; local != nil && !is[*types.PkgName](local) {
			return local
		}
		return object
	}}
	f.Message, f.failed = message, f.source.file == nil
	return f
}

func (f *fix) replace(pos, end token.Pos, text string) {
	f.TextEdits = append(f.TextEdits, analysis.TextEdit{Pos: pos, End: end, NewText: []byte(text)})
}

func (f *fix) surround(n ast.Node, before, after string) {
	if n == nil {
		f.failed = true
		return
	}
	if before != "" {
		f.replace(n.Pos(), n.Pos(), before)
	}
	if after != "" {
		f.replace(n.End(), n.End(), after)
	}
}

// remove deletes a statement of a file that imports C, with its line if it has that to itself.
func (f *fix) remove(n ast.Node) {
	if n == nil {
		f.failed = true
		return
	}
	pos, end := n.Pos(), n.End()
	start := f.source.tokens.LineStart(f.source.tokens.PositionFor(pos, false).Line)
	if content := f.source.content; content[f.source.tokens.Offset(end)] == '\n' &&
		strings.TrimSpace(string(content[f.source.tokens.Offset(start):f.source.tokens.Offset(pos)])) == "" {
		pos, end = start, end+1
	}
	f.replace(pos, end, "")
}

// needImport makes a standard package available under its own name.
func (f *fix) needImport(path string) {
	if object := f.lookUp(path); object != nil {
		imported, ok := object.(*types.PkgName)
		f.failed = f.failed || !ok || imported.Imported().Path() != path
		return
	}
	if f.failed {
		return
	}
	pos, text := f.source.file.Name.End(), "\n\nimport "+strconv.Quote(path)
	for _, decl := range f.source.file.Decls {
		if decl, ok := decl.(*ast.GenDecl); ok && decl.Tok == token.IMPORT {
			if decl.Lparen.IsValid() && decl != f.source.importC {
				f.replace(decl.Lparen+1, decl.Lparen+1, "\n"+strconv.Quote(path)+";")
				return
			}
			pos = decl.End()
		}
	}
	f.replace(pos, pos, text)
}

// needFree makes C.free available.
func (f *fix) needFree() {
	s := f.source
	switch {
	case s.callsFree || strings.Contains(s.preamble, "<stdlib.h>"):
	case s.importC == nil || s.importC.Lparen.IsValid():
		f.failed = true
	default:
		f.surround(s.importC, "// #include <stdlib.h>\n", "")
	}
}

// deferFix defers the release of a resource, once it is known to exist. It offers
// nothing in a loop, beside a goroutine, or where some path hands the resource on.
func (c *checker) deferFix(d *duty, release string) *fix {
	if d.holder == nil || d.step.cyclic || d.summary.most == handsOn || d.summary.inResult || len(c.writes[place{root: d.holder}]) > 1 {
		return nil
	}
	if c.habitsOf(d.graph.function).startsGoroutine {
		return nil
	}
	// What a scope holds may be the very thing that the function returns.
	if isScope(d.holder.Type()) && c.returnsReference(d.graph.function) {
		return nil
	}
	s := c.statement(d.call)
	list := c.siblings(s)
	if list == nil || types.IsInterface(d.holder.Type()) {
		return nil
	}
	i, _ := slices.BinarySearchFunc(list, s.Pos(), func(s ast.Stmt, pos token.Pos) int { return int(s.Pos() - pos) })
	anchor := s
	if d.err != nil && i+1 < len(list) {
		if check, ok := list[i+1].(*ast.IfStmt); ok && check.Init == nil && check.Else == nil && !c.canBe(true, check.Cond, d, true) {
			anchor, i = check, i+1
		}
	}
	f := c.newFix(s, "Defer "+release)
	written := c.written(anchor)
	if written == nil {
		return nil
	}
	// The new line goes after any comment, unless more code follows on the same line.
	tokens, end := f.source.tokens, written.End()
	line := c.line(anchor.End())
	if c.line(c.parent[s].End()) > line && (i+1 == len(list) || c.line(list[i+1].Pos()) > line) {
		end = tokens.LineStart(tokens.PositionFor(end, false).Line+1) - 1
	}
	f.replace(end, end, "\ndefer "+release)
	return f
}

func (c *checker) returnsReference(function ast.Node) bool {
	signature, _ := partsOf(function)
	return signature.Results != nil && slices.ContainsFunc(signature.Results.List, func(result *ast.Field) bool {
		t := c.TypesInfo.TypeOf(result.Type)
		return !isError(t) && !is[*types.Basic](t.Underlying())
	})
}
