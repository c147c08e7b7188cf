package vet

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"
	"unicode"
)

var allocators = []string{"CString", "CBytes", "malloc", "calloc"}

// checkCMemory reports C memory that is neither freed nor handed on.
func (c *checker) checkCMemory(call *ast.CallExpr) {
	name := c.cCalls[call].name
	if !slices.Contains(allocators, name) {
		return
	}
	d := c.dutyOf(call)
	if d == nil {
		return
	}
	enough := mayKeep
	if c.isOnlyLentToC(d) {
		enough = releases
	}
	how := c.leak(d, enough)
	if how == "" {
		return
	}
	pointer := d.name("p")
	if d.holder == nil && name == "CString" || d.holder != nil && d.holder.Type() != types.Typ[types.UnsafePointer] {
		pointer = "unsafe.Pointer(" + pointer + ")"
	}
	if d.holder != nil && is[*types.Slice](d.holder.Type().Underlying()) {
		pointer = "unsafe.Pointer(unsafe.SliceData(" + d.holder.Name() + "))"
	}
	c.report(call, c.freeFix(d, pointer), "the result of C.%s is neither freed nor handed on: it %s; defer C.free(%s)", name, how, pointer)
}

// isOnlyLentToC reports whether the function shows that C does not take the memory:
// it frees it in the block that made it. A free in a branch may be that of a hand-over that failed.
func (c *checker) isOnlyLentToC(d *duty) bool {
	if d.holder == nil || len(d.summary.releases) == 0 {
		return false
	}
	last := d.summary.releases[len(d.summary.releases)-1]
	return c.parent[c.statement(last)] == c.parent[c.statement(d.call)]
}

// freeFix defers the free, and removes the frees that this would repeat.
func (c *checker) freeFix(d *duty, pointer string) *fix {
	if d.holder == nil {
		return c.hoistFix(d)
	}
	// The variable must hold the start of the block, and nothing may use it once the function has returned.
	if d.summary.most == mayKeep || len(d.fate.variables) > 1 || c.unconverted(d.value.expr) != d.call || !isReference(d.holder.Type()) {
		return nil
	}
	f := c.deferFix(d, "C.free("+pointer+")")
	if f == nil {
		return nil
	}
	for _, m := range d.fate.mentions {
		s := c.statement(m.expr)
		if c.around[s].function != d.graph.function || is[*ast.GoStmt](s) || m.effect == mayKeep && !c.isOnlyLentToC(d) {
			return nil
		}
		if m.effect == releases {
			if !is[*ast.ExprStmt](s) && !is[*ast.DeferStmt](s) {
				return nil
			}
			f.remove(c.written(s))
		}
	}
	f.needFree()
	if strings.HasPrefix(pointer, "unsafe.") {
		f.needImport("unsafe")
	}
	return f
}

// hoistFix gives a variable to memory that is passed straight to a function.
func (c *checker) hoistFix(d *duty) *fix {
	user, ok := c.parent[d.value.expr].(*ast.CallExpr)
	s := c.outerStatement(d.call)
	if !ok || d.step.cyclic || is[*ast.GoStmt](s) || c.source(s).hasGoto || !c.canMoveBefore(d.call, s) {
		return nil
	}
	// A result such as that of strchr would dangle.
	if t := c.TypesInfo.TypeOf(user); types.Identical(t, c.TypesInfo.TypeOf(d.call)) {
		return nil
	}
	f := c.newFix(s, "Keep it in a variable, and defer C.free")
	statement, call := c.written(s), c.written(d.call)
	if statement == nil || call == nil {
		return nil
	}
	name := "cmem"
	if v := c.variable(c.arguments(d.call)[0]); v != nil {
		letters := []rune(v.Name())
		name = "c" + string(unicode.ToUpper(letters[0])) + string(letters[1:])
	}
	name = f.source.freshName(name)
	pointer := name
	if c.cCalls[d.call].name == "CString" {
		pointer = "unsafe.Pointer(" + name + ")"
		f.needImport("unsafe")
	}
	f.needFree()
	f.surround(statement, fmt.Sprintf("%s := %s\ndefer C.free(%s)\n", name, f.source.text(call), pointer), "")
	f.replace(call.Pos(), call.End(), name)
	return f
}

// canMoveBefore reports whether call means the same if it is evaluated just before s.
func (c *checker) canMoveBefore(call *ast.CallExpr, s ast.Stmt) bool {
	for n := ast.Node(call); n != s; n = c.parent[n] {
		if binary, ok := n.(*ast.BinaryExpr); ok && (binary.Op == token.LAND || binary.Op == token.LOR) {
			return false
		}
	}
	ok := !is[*ast.CaseClause](s) && !is[*ast.CommClause](s)
	for _, arg := range c.arguments(call) {
		ast.Inspect(arg, func(n ast.Node) bool {
			switch n := n.(type) {
			case *ast.CallExpr:
				ok = ok && (c.TypesInfo.Types[n.Fun].IsType() || c.builtin(n) == "len")
			case *ast.UnaryExpr:
				ok = ok && n.Op != token.ARROW
			}
			return ok
		})
	}
	switch s := s.(type) {
	case *ast.IfStmt:
		return ok && (s.Init == nil || holds(s.Init, call.Pos()))
	case *ast.SwitchStmt:
		return ok && s.Init == nil
	case *ast.ForStmt:
		return false
	}
	return ok
}
