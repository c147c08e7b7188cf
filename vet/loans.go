package vet

import (
	"go/ast"
	"go/types"
)

// checkLoan reports a loan that is not returned.
func (c *checker) checkLoan(call *ast.CallExpr) {
	if !c.library(call).is("Ref", "Borrow") {
		return
	}
	if d := c.dutyOf(call); d != nil {
		if how := c.leak(d, releases); how != "" {
			release := d.name("loan") + ".Return()"
			var f *fix
			if !c.habitsOf(d.graph.function).closesAtOnce { // That Close might wait for the deferred Return.
				f = c.deferFix(d, release)
			}
			c.report(call, f, "the loan is not returned, which blocks Close for ever: it %s; defer %s", how, release)
		}
	}
}

// checkLoanCopy reports a copy of a loan. To return one, or to store one that is
// not returned here, is a move.
func (c *checker) checkLoanCopy(e ast.Expr) {
	value := c.TypesInfo.Types[e]
	if !value.IsValue() || libraryType(value.Type) != "Loan" || is[*ast.CallExpr](ast.Unparen(e)) || is[*ast.CompositeLit](ast.Unparen(e)) {
		return
	}
	target := c.target(e, 0)
	var isStored bool
	switch parent := c.parent[e].(type) {
	case *ast.AssignStmt, *ast.ValueSpec:
		if isBlank(target) {
			return
		}
		v := c.variable(target)
		isStored = v == nil || !holds(c.around[e].function, v.Pos()) || isResult(v, c.around[e].function)
	case *ast.CompositeLit, *ast.KeyValueExpr:
		isStored = true
	case *ast.CallExpr:
		isStored = c.builtin(parent) == "append"
	case *ast.SendStmt:
		isStored = true
	default:
		return
	}
	if isStored && !c.isReturnedAfter(e) {
		return
	}
	c.report(e, c.pointerFix(e, target), "the loan is copied, and returning both can free the value under another user; use a pointer to it")
}

// isReturnedAfter reports whether the loan e is still returned once it has been stored.
func (c *checker) isReturnedAfter(e ast.Expr) (found bool) {
	g, from := c.find(e)
	p := c.spelled(e)
	if from == nil || !c.closed[p] {
		return false
	}
	if c.deferredClose(e, []place{p}) != nil {
		return true
	}
	search(g, from, struct{}{}, func(s *step, _ *struct{}) []*step {
		for _, call := range s.calls {
			found = found || c.ended(call) == p
		}
		if found || c.changes(g, s, p) {
			return nil
		}
		return s.next
	})
	return found
}

// pointerFix turns "b := a" into "b := &a", if b is used only for its fields and methods.
func (c *checker) pointerFix(e, target ast.Expr) *fix {
	p := place{root: c.variable(target)}
	writes := c.writes[p]
	if len(writes) != 1 || !writes[0].declares || !is[*ast.AssignStmt](c.parent[e]) || !c.TypesInfo.Types[e].Addressable() {
		return nil
	}
	for _, read := range c.reads[p] {
		if !is[*ast.SelectorExpr](c.parent[read]) {
			return nil
		}
	}
	f := c.newFix(e, "Point to "+types.ExprString(e))
	f.surround(c.written(e), "&", "")
	return f
}
