package vet

import (
	"go/ast"
	"go/token"
	"slices"
)

// checkDeferInLoop reports a deferred Close that can be reached again before the function returns.
func (c *checker) checkDeferInLoop(call *ast.CallExpr) {
	if !c.library(call).closes() {
		return
	}
	d := c.deferring(call)
	if d == nil || c.around[d].loop == nil {
		return
	}
	p := c.subject(call)
	if p.root != nil && c.ended(call) != p {
		return
	}
	loop := c.around[d].loop
	isMadeInside := p.root != nil && holds(loopBody(loop), p.root.Pos())
	if _, s := c.find(d); s == nil || !s.cyclic || isMadeInside && c.outlives(p, loop) {
		return
	}
	var f *fix
	if isMadeInside {
		f = c.wrapFix(loop, d)
	}
	c.report(d, f, "the deferred %s runs only when the function returns, so each pass of the loop on line %d holds more; "+
		"move the body into a function, or use Scope.Run", c.library(call).name, c.line(loop.Pos()))
}

func loopBody(loop ast.Node) *ast.BlockStmt {
	if loop, ok := loop.(*ast.ForStmt); ok {
		return loop.Body
	}
	return loop.(*ast.RangeStmt).Body
}

// outlives reports whether a resource is stored for use after the loop.
func (c *checker) outlives(p place, loop ast.Stmt) bool {
	reads := c.reads[p]
	return slices.ContainsFunc(reads[:min(len(reads), ownVisits)], func(e ast.Expr) bool {
		target := c.target(c.carry(carrier{expr: e}, false).expr, 0)
		if target == nil || isBlank(target) {
			return false
		}
		root := c.spelled(target).root
		return root == nil || !holds(loop, root.Pos())
	})
}

// wrapFix puts the body of a loop in a function literal. It does so only if
// control leaves the body at its end, it stores no pointer or slice outside, and
// nothing else would end sooner.
func (c *checker) wrapFix(loop ast.Stmt, reported *ast.DeferStmt) *fix {
	g, body := c.graph(c.around[loop].function), loopBody(loop)
	if g.wrapped[loop] || c.habitsOf(g.function).startsGoroutine {
		return nil
	}
	g.wrapped[loop] = true
	ok := true
	ast.Inspect(body, func(n ast.Node) bool {
		if around := c.around[n]; around != nil && around.function == g.function {
			switch n := n.(type) {
			case *ast.ReturnStmt:
				ok = false
			case *ast.DeferStmt:
				ok = ok && (c.library(n.Call).closes() || is[*ast.FuncLit](n.Call.Fun) && n == reported)
			case *ast.BranchStmt:
				ok = ok && (n.Tok == token.FALLTHROUGH || n.Label == nil && around.loop != loop)
			case *ast.AssignStmt:
				ok = ok && !slices.ContainsFunc(n.Lhs, func(target ast.Expr) bool {
					root := c.spelled(target).root
					return isReference(c.TypesInfo.TypeOf(target)) && !isBlank(target) && (root == nil || !holds(loop, root.Pos()))
				})
			}
		}
		return ok
	})
	written := c.written(loop)
	if !ok || written == nil {
		return nil
	}
	f := c.newFix(loop, "Put the loop's body in a function literal")
	f.surround(loopBody(written), "{\nfunc() ", "()\n}")
	return f
}
